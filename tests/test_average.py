"""Average effects."""

import pickle

import causaldata
import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from doubleml import DoubleMLData, DoubleMLIRM
from matplotlib import pyplot
from numpy.testing import assert_allclose
from ordinary import fit
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from drinference import IdentificationError, OptionError, datasets, drplm
from drinference.correction import Groups, calibrate
from drinference.simulation import draw_sample

matplotlib.use("agg")


def sample(seed=0, n=1500, steep=1.0):
    """The effect is 1 + x: 1 on average, and more on the treated."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, n))
    a = 1 * (rng.random(n) < expit(steep * x - 0.5))
    df = pd.DataFrame({"x": x, "z": z, "a": a, "g": np.arange(n) % 60, "w": 1 + 2 * (x > 0)})
    return df.assign(y=a * (1 + x) + x + z**2 + noise)


@pytest.mark.parametrize(("estimand", "score"), [("ate", "ATE"), ("att", "ATTE")])
def test_standard_dml_is_doublemls(estimand, score):
    df, labels = sample(steep=0.7), np.arange(1500) % 5
    outcome, treatment = LinearRegression(), LogisticRegression()
    ours = drplm(
        "y ~ a | x + z",
        df,
        estimand=estimand,
        method="dml",
        folds=labels,
        outcome_learner=outcome,
        treatment_learner=treatment,
    )
    theirs = DoubleMLIRM(DoubleMLData(df, "y", "a", ["x", "z"]), outcome, treatment, score=score)
    theirs.set_sample_splitting(
        [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(5)]
    )
    theirs.fit()
    assert ours.params["a"] == pytest.approx(theirs.coef[0], rel=1e-6)
    assert ours.bse["a"] == pytest.approx(theirs.se[0] * (1500 / 1499) ** 0.5, rel=1e-6)


def test_the_classical_twin_is_aipw_with_weights_and_clusters():
    df = sample(steep=0.7)
    res = fit("y ~ a | x + z", df, estimand="ate", weights="w", cluster="g")
    g = smf.glm("a ~ x + z", df, family=sm.families.Binomial(), var_weights=df.w).fit().predict()
    q = [smf.wls("y ~ x + z", arm, weights=arm.w).fit().predict(df) for _, arm in df.groupby("a")]
    rows = q[1] - q[0] + df.a * (df.y - q[1]) / g - (1 - df.a) * (df.y - q[0]) / (1 - g)
    theta = np.average(rows, weights=df.w)
    sums = (df.w * (rows - theta)).groupby(df.g).sum() / df.w.sum()
    assert (res.params["a"], res.bse["a"]) == pytest.approx((theta, (sums @ sums * 60 / 59) ** 0.5))
    assert drplm("y ~ a | x + z", df, estimand="ate", weights="w").compare().estimate[
        "aipw"
    ] == pytest.approx(theta)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "cluster": "g"},
        {"outcome_learner": "ols"},
        {"treatment_learner": "ols"},
        {"learner": ["gam", "lasso"], "repeats": 1},
        {"learner": "boosting", "repeats": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_each_estimand_is_its_own_average(estimand, options):
    df = sample(n=4000)
    res = drplm("y ~ a | x + s(z)", df, estimand=estimand, **options)
    weights = (df.w if "weights" in options else 1 + 0 * df.w) * (df.a if estimand == "att" else 1)
    truth = np.average(1 + df.x, weights=weights)
    assert abs(res.params["a"] - truth) < 2.5 * res.bse["a"] < 0.2
    assert_allclose(res.conf_int(method="score"), res.conf_int(), atol=0.1 * res.bse["a"])


@pytest.mark.parametrize("name", ["average_effect", "effect_on_treated"])
@pytest.mark.parametrize("options", [{}, {"outcome_learner": "ols"}, {"treatment_learner": "ols"}])
def test_little_bias_is_left_beside_the_oracle(name, options):
    gaps = []
    for number in range(8):
        draw = draw_sample(name, 1000, replication=number)
        res, (z, e, v) = (
            drplm(draw.formula, draw.frame(), **draw.keywords, **options),
            draw.influence(1),
        )
        gaps.append((res.params["a"] - 1 - z @ e / (z @ v)) / res.bse["a"])
    assert abs(np.mean(gaps)) < 0.45


def test_calibration_balances_and_mends_what_either_index_shows():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (1, 20_000))
    arm, groups = rng.random(x.shape) < expit(x), Groups.of(0 * x.astype(int), np.ones(20_000))
    # The weights are wrong and so is Q, but the outcome's residual is a function of the index.
    alpha, y = arm / expit(x / 3), x**3 + rng.normal(size=x.shape)
    tilted, shift = calibrate(alpha, y - x, x, x, np.ones(20_000), groups, None)
    assert tilted.mean() == pytest.approx(1)
    assert np.mean(tilted * (y - x - shift)) == pytest.approx(0, abs=1e-9)
    assert abs(np.mean(x + shift - x**3)) < 0.04 < 0.3 < abs(np.mean(alpha * (y - x) + x - x**3))


def test_several_arms():
    df = sample(n=3000).assign(arm=lambda f: np.where(f.a, np.where(f.index % 2, "b", "c"), "a"))
    res = drplm("y ~ arm | x + z", df.assign(y=df.y + (df.arm == "c")), estimand="ate")
    assert (abs(res.params - [1, 2]) < 2.5 * res.bse).all()
    assert res.wald_test("arm[T.c] - arm[T.b] = 1").pvalue > 0.01
    with pytest.raises(OptionError, match="two arms"):
        res.fit(estimand="att")


def test_rare_levels_are_adjusted_for_by_every_learner():
    df = sample(n=3000)
    level = np.random.default_rng(1).normal(size=60)[df.g]
    df["a"] = 1 * (np.random.default_rng(2).random(3000) < expit(level))
    df["y"] = df.a + 2 * level + df.x + df.z
    for learner in "auto", "ols", LinearRegression():
        res = drplm("y ~ a | x + C(g)", df, estimand="ate", learner=learner, repeats=1)
        assert res.params["a"] == pytest.approx(1, abs=0.12)


def test_rows_without_a_match_widen_the_interval_and_are_named():
    df = sample(n=4000, steep=0.3)
    df["a"] *= df.x < 0.5
    df["y"] = df.a * (1 + (df.x > 0.5)) + df.z  # the effect is larger where it is never seen
    res = pickle.loads(pickle.dumps(drplm("y ~ a | x", df, estimand="ate")))
    assert abs(res.params["a"] - 1 - (df.x > 0.5).mean()) < 2.5 * res.bse["a"]
    notes = " ".join(res.summary().extra_txt.split())
    assert "next to no similar rows" in notes and "No row is dropped" in notes
    assert "effective sample size is" in notes and res.nobs == 4000
    assert "balance" in res.diagnostics().flags.index


def test_balance():
    df = sample()
    found = drplm("y ~ a | x + z", df, estimand="ate").diagnostics().balance.loc["a"]
    assert found.before["x"] == pytest.approx(df.groupby("a").x.mean().diff()[1] / df.x.std())
    assert abs(found.after).max() < 0.1


def test_published_estimates():
    trainees = causaldata.nsw_mixtape.load_pandas().data.query("treat == 1")
    df = pd.concat([trainees, causaldata.cps_mixtape.load_pandas().data])
    controls = "age + educ + black + hisp + marr + nodegree + re74 + re75"
    res = drplm(f"re78 ~ treat | {controls}", df, estimand="att")
    assert abs(res.params["treat"] - 1794) < res.bse["treat"] < 1000
    controls = "sex + race + education + exercise + active + age + smokeintensity + smokeyrs + wt71"
    res = drplm(f"wt82_71 ~ qsmk | {controls}", datasets.load_nhefs(), estimand="ate")
    assert res.params["qsmk"] == pytest.approx(3.4, abs=0.15)
    for plot in res.plot_overlap, res.plot_compare, res.plot_effects, res.plot_pvalue:
        assert plot().has_data()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x | z", {}, "0 or 1"),
        ("y ~ a + a:x | x", {}, "treatment alone"),
        ("y ~ a + x", {}, "needs a \\| after"),
        ("y ~ a | x", {"absorb": "g"}, "absorb="),
        ("y ~ a | x", {"instruments": "z"}, "instruments="),
        ("y ~ a | x", {"family": "poisson"}, "Give one"),
        ("y ~ a | x", {"method": "published"}, '"dr" or "dml"'),
    ],
)
def test_what_has_no_average_effect_is_refused(formula, options, reason):
    with pytest.raises(OptionError, match=reason):
        drplm(formula, sample(), estimand="ate", **options)


def test_what_rests_on_one_effect_is_refused_with_advice_that_works():
    df = sample()
    res = drplm("y ~ a | x", df, estimand="ate")
    for call in res.sensitivity, res.explain, res.plot_residuals, lambda: res.predict(df):
        with pytest.raises(OptionError, match=r"fit\(estimand='plr'\)"):
            call()
    assert_allclose(res.fit(estimand="plr").params, drplm("y ~ a | x", df).params)
    with pytest.raises(IdentificationError, match="never in different arms"):
        drplm("y ~ a | x", df.assign(a=df.x > 0), estimand="ate")


def test_a_treatment_within_groups_is_not_taken_for_arms():
    df = sample().assign(group=np.arange(1500) % 2)
    with pytest.raises(OptionError, match="pick it with subset="):
        drplm("y ~ a:C(group) | C(group)", df, estimand="ate")
