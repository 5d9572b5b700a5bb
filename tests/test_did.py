"""Staggered adoption, against plain versions of the formulas and against known effects."""

import contextlib
import pickle

import causaldata
import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose

from drinference import DataError, DRInferenceError, IdentificationError, OptionError, drplm

matplotlib.use("agg")
CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}
DID = {"estimand": "did", "unit": "id", "time": "year"}
TWO_WAY = {"absorb": ["id", "year"]}
BOTH = pytest.mark.parametrize("estimator", [DID, TWO_WAY], ids=["did", "imputation"])


def panel(units=200, starts=(2, 4, 5, 99), seed=0, bend=0.0, rows=1):
    """Seven years from 2000. With a `bend`, z² shapes both the trend and the start."""
    rng = np.random.default_rng(seed)
    unit, year = np.divmod(np.arange(units * 7).repeat(rows), 7)
    z, level, w = *rng.normal(size=(2, units)), rng.uniform(1, 3, units)
    pull = bend * np.outer(np.minimum(z**2, 4), np.array(starts) < 99)
    start = np.array(starts)[(pull + rng.gumbel(size=(units, len(starts)))).argmax(axis=1)][unit]
    df = pd.DataFrame({"id": unit, "year": 2000 + year, "z": z[unit], "w": w[unit]})
    df = df.assign(start=2000 + start, since=year - start, on=1 * (year >= start))
    df["x"], df["effect"] = rng.normal(size=len(df)) + df.on, df.on * (1 + df.since)
    noise = rng.normal(size=len(df))
    return df.assign(y=level[unit] + year * (0.2 + bend * df.z**2) + df.effect + noise)


def truth(df):
    return df.effect[df.on == 1].mean()


def plain_cells(df, control, weights):
    """Return each cohort's difference in differences in each year, from weighted means."""
    y = df.pivot(index="id", columns="year", values="y")
    start, w = (df.groupby("id")[name].first() for name in ("start", weights))
    for g in sorted(set(start) - {2099}):
        for t in y.columns.drop(g - 1):
            others = (start > (2098 if control == "never" else max(t, g - 1))) & (start != g)
            means = [
                np.average((y[t] - y[g - 1])[arm], weights=w[arm]) for arm in (start == g, others)
            ]
            yield g, t, t - g, w[start == g].sum(), means[0] - means[1]


@pytest.mark.parametrize("control", ["not-yet", "never"])
@pytest.mark.parametrize("weights", ["one", "w"])
def test_every_average_is_that_of_the_plain_cells(control, weights):
    df = panel().assign(one=1.0).sample(frac=1, random_state=0)
    cells = pd.DataFrame(plain_cells(df, control, weights), columns=["g", "t", "e", "size", "att"])
    res, after = (
        drplm("y ~ on | 1", df, control=control, weights=weights, **DID),
        cells[cells.e >= 0],
    )

    def averaged(some, by):
        return (some.att * some["size"]).groupby(some[by]).sum() / some.groupby(by)["size"].sum()

    assert res.params["on"] == pytest.approx(np.average(after.att, weights=after["size"]))
    for found, wanted in [
        (res.event_study(), averaged(cells, "e")),
        (res.effects(by="cohort"), averaged(after, "g")),
        (res.effects(by="year"), averaged(after, "t")),
    ]:
        assert list(found.index) == list(wanted.index)
        assert_allclose(found.estimate, wanted)


@pytest.mark.parametrize("estimator", [DID, TWO_WAY | {"estimand": "att"}], ids=["did", "att"])
def test_the_standard_error_is_that_of_leaving_out_each_unit(estimator):
    df = panel(60)

    def fitted(data):
        return drplm("y ~ on | x", data, **estimator, **CLASSICAL)

    each = np.array([fitted(df[df.id != unit]).params["on"] for unit in range(60)])
    assert fitted(df).bse["on"] == pytest.approx(each.std() * 59**0.5, rel=0.1)


@pytest.mark.parametrize("effects", ["id + year", "id[year] + year"])
def test_imputation_is_least_squares_on_the_untreated_rows(effects):
    df = panel(60, starts=(3, 5, 99))
    df.loc[(df.id % 5 == 0) & (df.year == 2006), "on"] = 0  # it may switch off
    terms = "C(id) + C(year) + x" + " + C(id):I(year - 2000)" * ("[" in effects)
    fitted = smf.wls(f"y ~ {terms}", df[df.on == 0], weights=df.w[df.on == 0])
    params, treated = np.linalg.pinv(fitted.wexog) @ fitted.wendog, df[df.on == 1]
    gaps = treated.y - smf.ols(f"y ~ {terms}", df).exog[df.on == 1] @ params
    res = drplm("y ~ on | x", df, absorb=effects, estimand="att", weights="w", **CLASSICAL)
    assert res.params["on"] == pytest.approx(np.average(gaps, weights=treated.w))
    with pytest.raises(OptionError, match="keep it"):
        res.event_study()


def test_the_default_is_imputation_only_where_adoption_is_staggered():
    df = panel()
    res = drplm("y ~ on | 1", df, **TWO_WAY)
    twfe = smf.ols("y ~ on + C(id) + C(year)", df).fit().params["on"]
    assert res.params["on"] == pytest.approx(truth(df), abs=0.3) and twfe < truth(df) - 0.5
    assert f"{twfe:.4f}" in str(res).split("Two-way fixed effects")[1]
    assert res.n_clusters == 200
    for written in res.fit(estimand="plr"), res.fit(**CLASSICAL):
        assert written.params["on"] == pytest.approx(twfe)
    together = drplm("y ~ on | 1", panel(starts=(3, 99)), **TWO_WAY)
    assert "Partially Linear" in str(together)


@BOTH
@pytest.mark.parametrize("learners", [{}, {"outcome_learner": "ols"}, {"treatment_learner": "ols"}])
def test_a_trait_may_bend_the_trends(estimator, learners):
    df = panel(600, bend=1.0)
    res = drplm("y ~ on | z", df, **estimator, **learners)
    assert drplm("y ~ on | 1", df, **estimator).params["on"] > truth(df) + 0.6
    assert res.params["on"] == pytest.approx(truth(df), abs=0.25)
    assert res.pretrend_test().pvalue > 0.01


@BOTH
def test_an_outside_learner(estimator):
    df = panel(300, starts=(3, 5, 99))
    res = drplm("y ~ on | z + x", df, **estimator, learner="boosting", repeats=1, folds=3)
    assert res.params["on"] == pytest.approx(truth(df), abs=0.4)


@BOTH
def test_a_control_that_changes_is_removed(estimator):
    df = panel(400).assign(y=lambda f: f.y + 2 * f.x)
    assert drplm("y ~ on | x", df, **estimator).params["on"] == pytest.approx(truth(df), abs=0.3)


@BOTH
def test_gaps_lose_no_treated_row_that_has_an_untreated_one(estimator):
    df = panel(500).sample(frac=0.75, random_state=0)
    kept = df[df.groupby("id").on.transform("min") == 0]
    res = drplm("y ~ on | z", df, **estimator)
    assert res.nobs >= len(kept) - 3 and res.params["on"] == pytest.approx(truth(kept), abs=0.25)
    study = res.event_study(joint=True)
    path = (1 + study.index) * (study.index >= 0)
    assert ((study.conf_low < path) & (path < study.conf_high)).all()
    assert "not seen just before they start" in " ".join(str(res).split())


def test_repeated_cross_sections_are_a_difference_of_four_means():
    df = panel(2, starts=(99,), rows=40).query("year in (2003, 2004)")
    df = df.assign(on=(df.id == 1) * (df.year == 2004) * 1)
    res = drplm("y ~ on | 1", df, cluster=False, **DID, **CLASSICAL)
    ols = smf.ols("y ~ on + C(id) + C(year)", df).fit(cov_type="HC1")
    assert_allclose([res.params["on"], res.bse["on"]], [ols.params["on"], ols.bse["on"]], rtol=0.02)


@BOTH
def test_rows_with_no_comparison_are_dropped_and_counted(estimator):
    df = panel(starts=(0, 2, 5))
    res, always = drplm("y ~ on | z", df, **estimator), (df.start == 2000).sum()
    late = ((df.start > 2000) & (df.year >= 2005)).sum()
    assert res.nobs == len(df) - always - late
    text = " ".join(str(res).split())
    assert f"{always} (units treated from the start), {late} (treated with no comparison)" in text
    assert res.params["on"] == pytest.approx(2, abs=0.5)


@BOTH
def test_a_cohort_of_one_unit_borrows_its_noise(estimator):
    df = panel(40, starts=(4, 99))
    df.loc[df.id == df.id[df.start == 2099].min(), "on"] = 1 * (df.year >= 2002)
    cohorts = drplm("y ~ on | z", df, **estimator).effects(by="cohort")
    assert 0.5 < cohorts.std_error[2002] < 3 and cohorts.std_error[2004] < 0.5


@BOTH
def test_other_names_for_units_and_periods_change_nothing(estimator):
    df = panel()
    other = df.assign(
        id="u" + (999 - df.id).astype(str), year=pd.to_datetime(df.year.astype(str), format="%Y")
    )
    first, second = (drplm("y ~ on | z", each, **estimator) for each in (df, other))
    assert_allclose(first.event_study(), pickle.loads(pickle.dumps(second)).event_study(), 1e-6)


def test_traits_shape_trends_in_the_linear_model_too():
    df = panel(500, starts=(3, 99), bend=0.5).assign(y=lambda f: f.y - f.effect + f.on)
    df = df.assign(ever=df.start < 2099, boom=df.year % 3)
    res = drplm("y ~ on | z + ever + boom", df, **TWO_WAY)
    assert res.params["on"] == pytest.approx(1, abs=0.3)
    assert res.fit(**CLASSICAL).params["on"] > 1.6
    assert "so they do nothing: ever, boom" in " ".join(str(res).split())
    assert_allclose(res.predict(df), res.fittedvalues)


def test_the_bounds_for_a_breach_of_trends():
    df = panel(400, starts=(3, 99)).assign(
        y=lambda f: f.y + 0.3 * (f.year - 2000) * (f.start < 2099)
    )
    res = drplm("y ~ on | 1", df, **DID)
    found, leads = res.sensitivity(multiple=3), res.event_study().estimate[[-3, -2]]
    step = abs(np.diff([*leads, 0])).max()
    assert_allclose(found.bounds.loc[0, "conf_low":], res.conf_int().loc["on"])
    assert found.bounds.lower[3] == pytest.approx(res.params["on"] - 3 * step * 2.5)
    assert found.bounds.conf_low[1] < truth(df) < found.bounds.conf_low[0]
    at = res.sensitivity(multiple=found.breakdown).bounds.conf_low[found.breakdown]
    assert at == pytest.approx(0, abs=1e-3) and "A breach of" in str(found)
    assert res.plot_sensitivity().has_data() and res.plot_effects().has_data()
    assert res.plot_pvalue().has_data()
    pyplot.close("all")


def test_an_event_study_by_regression_has_the_same_table():
    df = panel(starts=(3, 99)).assign(ever=lambda f: 1 * (f.start < 2099))
    res = drplm("y ~ ever:C(year, Treatment(2002)) | x", df, **TWO_WAY)
    assert list(res.event_study().index) == [2000, 2001, 2003, 2004, 2005, 2006]
    assert_allclose(res.event_study(), res.tidy())


@pytest.mark.parametrize(
    ("change", "keywords", "error", "words"),
    [
        ({"on": lambda f: f.on * (f.year != 2005)}, DID, DataError, 'estimand="att" with absorb'),
        ({"on": lambda f: f.x}, DID, OptionError, "1 in the treated rows"),
        ({}, {"estimand": "did", "unit": "id"}, OptionError, "needs unit= and time="),
        ({}, DID | {"cluster": "year"}, OptionError, "must lie in one cluster"),
        ({}, DID | {"absorb": "start:year"}, IdentificationError, "does not vary"),
        ({}, {"control": "never"}, OptionError, "comparison units"),
        ({"on": lambda f: 1 * (f.year > 2003)}, DID, IdentificationError, "to compare it with"),
        (
            {"z": lambda f: 1 * (f.start < 2099)},
            DID,
            IdentificationError,
            "never in different arms",
        ),
    ],
)
def test_errors_name_the_cause(change, keywords, error, words):
    with pytest.raises(error, match=words):
        drplm("y ~ on | z", panel().assign(**change), **keywords)


def drawn(seed):
    """Return a table, a formula and keywords, in which much is awkward."""
    rng = np.random.default_rng(seed)
    starts = rng.choice([0, 1, 2, 3, 4, 6, 99], rng.integers(2, 6), replace=False)
    df = panel(rng.choice([8, 15, 40, 150]), tuple(starts), seed, rows=rng.choice([1, 1, 1, 3]))
    df = df.assign(state=df.id % rng.choice([6, 25]), kind=df.id % 3, boom=df.year % 2)
    df = df.sample(frac=rng.choice([1, 1, 0.7]), random_state=0)
    df["y"] = df.y if rng.random() < 0.8 else 1 * (df.y > df.y.quantile(0.8))
    terms = ["z", "x", "C(kind)", "C(state)", "boom", "C(year)", "s(z)", "z:x", "I(start < 2099)"]
    choices = [
        [DID, DID | {"control": "never"}, TWO_WAY, TWO_WAY | {"estimand": "att"}],
        [{}, {}, {"weights": "w"}, {"cluster": "state"}, {"cluster": False}],
        [{}, {}, {}, CLASSICAL, {"learner": "gam"}, {"method": "dml"}, {"outcome_learner": "ols"}],
    ]
    keywords = {k: v for each in choices for k, v in each[rng.integers(len(each))].items()}
    controls = " + ".join(rng.choice(terms, rng.integers(4), replace=False)) or "1"
    return df, f"y ~ on | {controls}", keywords


@pytest.mark.parametrize("seed", range(40))
def test_an_awkward_panel_gives_finite_numbers_or_one_of_our_errors(seed):
    df, formula, keywords = drawn(seed)
    with contextlib.suppress(DRInferenceError):
        res = drplm(formula, df, **keywords)
        assert np.isfinite(res.tidy()).all(axis=None) and str(res) and str(res.diagnostics())
        assert abs(res.params["on"]) < 10 + 10 * res.bse["on"]
        for table in res.effects(by="cohort"), res.event_study(joint=True), res.effects(by="year"):
            assert np.isfinite(table).all(axis=None)
        assert 0 <= res.pretrend_test().pvalue <= 1 and str(res.sensitivity())


def test_a_trait_of_states_shapes_the_trends_of_their_counties():
    df = panel(units=80, bend=1.0)
    counties = pd.concat(df.assign(county=df.id * 3 + j) for j in range(3))
    counties["y"] += np.random.default_rng(1).normal(size=len(counties))
    res = drplm("y ~ on | z", counties, absorb=["county", "year"], cluster="id")
    assert abs(res.params["on"] - truth(df)) < 3 * res.bse["on"] < 1.5


def test_one_slip_does_not_hide_that_adoption_is_staggered():
    df = panel()
    df.loc[df.index[(df.start == 2002) & (df.year == 2005)][0], "on"] = 0
    with pytest.warns(UserWarning, match="first treated in different periods"):
        drplm("y ~ on | x", df, **TWO_WAY)


@pytest.mark.parametrize("words", [False, True])
def test_units_numbered_by_their_cohorts_are_not_taken_for_periods(words):
    df = panel(units=40)
    df["id"] = pd.factorize(df.id - 1000 * df.start, sort=True)[0]
    df["year"] = df.year.map("FY{}".format) if words else df.year
    with pytest.raises(OptionError, match="which are which"):
        drplm("y ~ on | x", df, **TWO_WAY).event_study()
    if not words:
        assert drplm("y ~ on | x", df, **TWO_WAY, cluster="id").event_study().index.max() == 4


def test_leads_that_few_units_have_do_not_blunt_the_test_of_the_rest():
    df = panel(units=60, starts=(3, 99))
    df.loc[df.id < 2, "start"] = 2006
    df["on"] = 1 * (df.year >= df.start)
    df["y"] += 2 * df.year * (df.start < 2099)
    test = drplm("y ~ on", df, **DID).pretrend_test()
    assert test.pvalue < 1e-4
    castle = causaldata.castle.load_pandas().data.eval("law = post > 0")
    start = castle.year.where(castle.law).groupby(castle.sid).transform("min")
    castle["y"] = castle.l_homicide + (castle.year - start).fillna(0)
    test = drplm("y ~ law", castle, estimand="did", unit="sid", time="year").pretrend_test()
    assert test.pvalue < 1e-4 and test.name.startswith("Test of the leads from")


def test_an_outcome_without_noise_is_refused():
    df = panel().eval("y = id + year + on")
    with pytest.raises(DataError, match="no noise"):
        drplm("y ~ on", df, **DID)


@pytest.mark.parametrize("spell", [int, "w{}".format, lambda t: f"Q{t % 4 + 1} {2000 + t // 4}"])
def test_errors_that_persist_are_clustered_by_unit_however_the_periods_are_spelled(spell):
    unit, period = np.divmod(np.arange(20 * 40), 40)
    on = 1 * (period >= np.array([99, 30, 20, 10])[unit // 5])
    walks = np.random.default_rng(0).normal(size=(20, 40)).cumsum(axis=1).ravel()
    df = pd.DataFrame({"id": unit, "year": map(spell, period), "on": on, "y": on + walks})
    res = drplm("y ~ on | 1", df, **TWO_WAY)
    assert res.bse["on"] == pytest.approx(res.fit(cluster="id").bse["on"])


@BOTH
@pytest.mark.parametrize("lone", [99, 2], ids=["two untreated units", "two treated units"])
@pytest.mark.filterwarnings("ignore::drinference.CheckWarning")
def test_the_score_test_counts_as_few_units_as_the_interval(estimator, lone):
    df = panel(units=40)
    df["on"] = 1 * (df.year - 2000 >= np.where(df.id.isin([7, 9]), lone, 101 - lone))
    res = drplm("y ~ on | 1", df, **{"estimand": "att"} | estimator, cluster="id")
    assert res.score_test().df_denom == pytest.approx(res.t_test().df_denom)
    assert res.score_test().df_denom < 3
