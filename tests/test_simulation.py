"""The simulation module, and the proof by simulation that the correction does its job."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from catalog import DESIGNS
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from drinference import drplm
from drinference.errors import DRInferenceWarning, OptionError
from drinference.simulation import Draw, draw_sample, simulate, sparse_learners

QUICK = {"learners": "ols", "repeats": 1, "tests": False}


def by_method(study):
    return study.table.set_index("method")


def randomised(rng, n, spread=1.0):
    x = rng.normal(size=(n, 1))
    return Draw(x, rng.normal(size=n), np.zeros(n), x[:, 0], spread * rng.normal(size=n))


def test_the_correction_covers_where_standard_dml_does_not():
    """The outcome learner blurs the true shape, and the treatment learner misses it altogether."""
    learners = (KNeighborsRegressor(300), "ols")
    study = {"methods": ["dr", "published", "dml", "oracle"], "repeats": 1, "tests": False}
    table = by_method(simulate("sigmoid", 1000, learners=learners, reps=30, **study))
    assert table.loc["dml", "coverage"] < 0.6
    assert table.loc["published", "coverage"] > 0.8
    assert abs(table.loc["published", "bias"]) < table.loc["dml", "bias"] / 3
    # On half of the rows, 300 neighbours blur twice as much.
    assert abs(table.loc["dr", "bias"]) < table.loc["dml", "bias"] / 2


def test_a_replication_is_the_fit_that_drplm_gives():
    pairs = [("auto", "auto"), ("auto", "ols"), ("ols", "auto")]
    labels = np.arange(300) % 5
    study = simulate("curved", 300, learners=pairs, methods=["dr", "dml"], reps=1, folds=labels)
    rng = np.random.default_rng([0, 300, 0])
    draw, seed = DESIGNS["curved"](rng, 300), int(rng.integers(2**31))
    assert np.array_equal(draw.x, draw_sample("curved", 300).x)
    assert len(study.replications) == 6
    for row in study.replications.itertuples():
        outcome, treatment = row.learner.split(" / ")
        learners = {"outcome_learner": outcome, "treatment_learner": treatment}
        fit = drplm(
            draw.formula,
            draw.frame(),
            method=row.method,
            folds=labels,
            random_state=seed,
            **learners,
        )
        assert row.error == pytest.approx(fit.params["a"] - 1)
        assert row.length == pytest.approx(np.ptp(fit.conf_int().loc["a"]))
        assert row.rejects_truth == (fit.score_test(1).pvalue < 0.05)
        assert row.rejects_false == (fit.score_test(1 - 3 / 300**0.5).pvalue < 0.05)


def test_learners_and_methods_share_their_fits():
    class Counting(RegressorMixin, BaseEstimator):
        fits = 0

        def fit(self, x, y):
            type(self).fits += 1
            self.model_ = LinearRegression().fit(x, y)
            return self

        def predict(self, x):
            return self.model_.predict(x)

    learner = Counting()
    simulate("linear", 200, learners=learner, methods="dr", reps=1, repeats=1, tests=False)
    alone, Counting.fits = Counting.fits, 0
    in_turn = [learner, (learner, "ols"), ("ols", learner)]
    simulate("linear", 200, learners=in_turn, methods="dr", reps=1, repeats=1, tests=False)
    assert Counting.fits == alone > 0


def test_numbers_depend_on_the_seed_and_not_on_the_workers_or_the_rest_of_the_study():
    def errors(n=100, **keywords):
        rows = simulate("linear", n, reps=4, **QUICK | keywords).replications
        return rows.query("n == 100 and learner == 'ols'")["error"].tolist()

    assert errors() == errors(n_jobs=2) == errors([60, 100], learners=["gam", "ols"])
    assert errors() != errors(seed=1)


def test_the_table_summarises_the_replications():
    study = simulate(
        randomised, 100, settings={"spread": 2}, methods="oracle", reps=300, alternative=4
    )
    row, errors = study.table.iloc[0], study.replications["error"]
    assert row["bias"] == pytest.approx(errors.mean())
    assert row["root_n_bias_se"] == pytest.approx(10 * errors.std() / 300**0.5)
    # The standard error is 2 / √100, and the alternative lies two of them from the truth.
    expected = {"rmse": 0.2, "length": 0.784, "coverage": 0.95, "size": 0.05, "power": 0.516}
    for name, value in expected.items():
        assert row[name] == pytest.approx(value, abs=3 * row[f"{name}_se"] + 0.01)
    assert row["rmse_se"] == pytest.approx(0.2 / 600**0.5, rel=0.25)
    assert "coverage" in repr(study)


def test_ols_and_a_rival_see_the_same_samples():
    def rival(data):
        fit = sm.OLS(data["y"], sm.add_constant(data.drop(columns="y"))).fit(cov_type="HC0")
        return fit.params["a"], fit.bse["a"]

    study = simulate("curved", 200, methods="ols", rivals={"statsmodels": rival}, reps=3)
    table = by_method(study)
    assert table.loc["ols", "bias"] == pytest.approx(table.loc["statsmodels", "bias"])
    assert table.loc["ols", "length"] == pytest.approx(table.loc["statsmodels", "length"], rel=0.01)


def test_failures_are_counted_and_reported():
    def fragile(rng, n):
        draw = randomised(rng, n)
        return replace(draw, a=np.ones(n)) if draw.noise[0] > 0 else draw

    broken = sum(np.ptp(draw_sample(fragile, 50, replication=i).a) == 0 for i in range(10))
    rivals = {"hopeless": lambda data: (np.nan, 1.0)}
    with pytest.warns(DRInferenceWarning, match=f"{broken + 10} of 20 estimates failed"):
        study = simulate(fragile, 50, methods="dr", rivals=rivals, reps=10, **QUICK)
    assert 0 < broken < 10
    assert study.table[["reps", "failed"]].to_numpy().tolist() == [[10 - broken, broken], [0, 10]]
    assert study.failures.query("method == 'dr'")["reason"].str.startswith("Identification").all()


def test_a_study_in_which_everything_fails_still_has_a_table():
    with pytest.warns(DRInferenceWarning, match="ZeroDivisionError"):
        study = simulate("linear", 50, methods=[], rivals={"bad": lambda data: 1 / 0}, reps=2)
    assert study.table[["reps", "failed"]].to_numpy().tolist() == [[0, 2]]


@pytest.mark.parametrize("name", DESIGNS)
def test_each_design_states_its_own_truth(name):
    """The oracle is right only if g and the noise are what the design says they are."""
    # The correlations below need many independent treatments, and a trial has one a cluster.
    draw = draw_sample(
        DESIGNS[name], 2000, settings={"count": 1000} if name == "cluster_trial" else None
    )
    count = draw.a.size // 2000
    effect = np.linspace(1, -2, count) if count > 1 else 0.5
    rows = simulate(DESIGNS[name], 2000, methods="oracle", effect=effect, reps=2).replications
    assert len(rows) == 2 * count
    assert (abs(rows["error"]) < 4 * rows["std_error"]).all()
    surprise = (draw.a - draw.g).reshape(2000, -1)
    for column in surprise.T:
        assert abs(np.corrcoef(column, draw.m, rowvar=False)[0, 1]) < 0.15


@pytest.mark.parametrize("confounding", ["interaction", "sigmoid"])
def test_extensions_take_the_confounding_of_the_experiments(confounding):
    settings = {"confounding": confounding}
    draw = draw_sample("weights", 5000, settings=settings)
    x0, x1 = draw.x.T
    m = x0 * (2 * x1 - 1) if confounding == "interaction" else 3 / (1 + np.exp(10 - 20 * x0)) + x1
    assert draw.m == pytest.approx(m)


def test_the_weights_are_informative():
    draw = draw_sample("weights", 20_000)
    score = (draw.a - draw.g) * draw.noise
    assert score.mean() > 0.05
    assert abs(np.average(score, weights=draw.columns["weight"])) < 0.015


def test_the_grouped_designs_have_the_structure_they_name():
    sizes = np.bincount(draw_sample("clusters", 1000).columns["cluster"])
    assert len(sizes) == 50 and sizes.min() > 0 and sizes.max() > 5 * sizes.min()
    within = draw_sample("cluster_controls", 200).frame().groupby("cluster").nunique().max()
    assert within[["x0", "x1", "x2"]].tolist() == [1, 1, 10]
    panel = draw_sample("two_way_panel", 1000).frame()
    assert not panel.duplicated(["unit", "period"]).any()
    assert {1, 7} <= set(panel["unit"].value_counts())


def test_with_an_instrument_coverage_is_that_of_the_default_interval():
    keywords = {"folds": 1, "alpha": 0.5, "methods": "dml"}
    study = simulate("instrument", 300, reps=6, **keywords, **QUICK)
    for row in study.replications.itertuples():
        draw = draw_sample("instrument", 300, replication=row.replication)
        fit = drplm(
            draw.formula, draw.frame(), learner="ols", method="dml", folds=1, **draw.keywords
        )
        low, high = fit.conf_int(0.5).loc["a"]
        assert row.covered == (low <= 1 <= high)
    assert study.table["length"].isna().all()


def test_the_settings_change_smoothness_and_sparsity():
    jump = draw_sample("interaction", 100, settings={"smoothness": 0})
    assert set(jump.m) == {-2, 2}
    steep, gentle = (draw_sample("sigmoid", 100, settings={"smoothness": s}) for s in (0.1, 10))
    assert steep.m.std() > 2 * gentle.m.std()
    draw = draw_sample("sparse", 50, settings={"p": 3, "sparsity": 1, "treatment_scale": 0.2})
    assert draw.g == pytest.approx(draw.x @ [0.2, 0.1, 0.2 / 3])


def test_the_learners_of_experiment_3_are_spoiled_as_described():
    draw = draw_sample("sparse", 1024, settings={"p": 20})
    predictions = {
        name: treatment.fit(draw.x[:512], draw.a[:512]).predict(draw.x[512:])
        for name, (_, treatment) in sparse_learners().items()
    }
    noise = predictions["post-lasso"] - predictions["noisy"]
    assert [noise.mean(), noise.std()] == pytest.approx([1.5, 0.5], abs=0.07)
    errors = {name: np.std(draw.g[512:] - values) for name, values in predictions.items()}
    assert errors["post-lasso"] < 0.3 < 0.8 < errors["nine columns hidden"]
    assert np.ptp(predictions["constant"]) == 0


def test_the_plot_draws_each_method_against_n():
    study = simulate("linear", [80, 40], reps=3, **QUICK)
    ax = study.plot("rmse", Figure().subplots())
    assert ax.get_legend_handles_labels()[1] == ["dr", "dml", "oracle"]
    expected = study.table.query("method == 'dr'").sort_values("n")["rmse"]
    assert ax.containers[0][0].get_ydata().tolist() == expected.tolist()
    with pytest.raises(OptionError, match="tests=True"):
        study.plot("power")


def test_progress_is_shown_on_request(capsys):
    simulate("linear", 50, methods="oracle", reps=3, progress=True)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"design": "lineal"}, "design must be"),
        ({"methods": ["dr", "iv"]}, "methods must be"),
        ({"methods": "dr", "tests": ["dml"]}, "tests must be"),
        ({"methods": []}, "nothing to simulate"),
        ({"learners": "forrest"}, "forrest"),
        ({"learners": ("ols", "ols", "ols")}, "outcome, treatment"),
        ({"learners": [LinearRegression(), LinearRegression()]}, "same name"),
        ({"rivals": {"dr": pd.DataFrame.mean}}, "method's name"),
        ({"n": 0}, "whole numbers"),
        ({"alpha": 5}, "alpha"),
        ({"design": "panel", "settings": {"confounding": "steps"}}, "confounding must be"),
    ],
)
def test_a_mistake_in_the_call_is_an_error_and_not_a_count_of_failures(keywords, message):
    with pytest.raises(OptionError, match=message):
        simulate(**{"design": "linear", "n": 50, "reps": 2} | keywords)
