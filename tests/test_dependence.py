"""Two-way clusters, time series, the default cluster, and statsmodels' spellings of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.tree import DecisionTreeRegressor

from drinference import DRPLM, DataError, IdentificationError, OptionError, drplm

CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}
FORMULA, OLS = "y ~ a + b | x", "y ~ a + b + x"


def panel(units=20, periods=30, seed=0):
    """Every column has shocks that persist within a unit, and shocks common to a period."""
    rng = np.random.default_rng(seed)
    own = lfilter([1], [1, -0.7], rng.normal(size=(5, units, periods)), axis=2)
    x, a, b, z, e = (own + rng.normal(size=(5, 1, periods)) / 2).reshape(5, -1)
    firm, when = np.divmod(np.arange(units * periods), periods)
    df = pd.DataFrame({"x": x, "a": a + x + z, "b": b, "z": z, "firm": firm, "when": when})
    return df.assign(y=df.a + x + e, w=rng.uniform(0.5, 2, len(df)))


@pytest.fixture(scope="module")
def df():
    return panel()


@pytest.fixture(scope="module")
def series():
    return panel(1, 300)


def assert_same(first, second):
    assert_allclose(first.tidy(), second.tidy(), rtol=1e-7)


def kinds(df):
    """Return each of statsmodels' types, with each of its small-sample factors."""
    groups, both = {"groups": df.firm}, {"groups": df[["firm", "when"]].to_numpy()}
    lags, sums = {"maxlags": 4}, {"maxlags": 3, "time": df.when.to_numpy()}
    plain = {"use_correction": False}
    return [
        *((name, {}) for name in ("HC0", "HC1", "HC2", "HC3")),
        *(("cluster", each) for each in (groups, both, groups | plain, both | plain)),
        ("cluster", groups | {"df_correction": False}),
        *(("HAC", each) for each in (lags, {"maxlags": None}, lags | {"use_correction": True})),
        *(
            ("hac-groupsum", each)
            for each in (sums, sums | plain, sums | {"use_correction": "hac"})
        ),
        ("hac-groupsum", sums | {"df_correction": False}),
    ]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("cov_type", "cov_kwds"), kinds(panel()))
def test_the_classical_settings_give_statsmodels_errors(df, cov_type, cov_kwds, weighted):
    weights = df.w if weighted else np.ones(len(df))
    keywords = {"cov_type": cov_type, "cov_kwds": cov_kwds, "use_t": True}
    expected = smf.wls(OLS, df, weights=weights).fit(**keywords)
    res = drplm(FORMULA, df, weights=weights, **CLASSICAL)
    for found in (
        drplm(FORMULA, df, weights=weights, **CLASSICAL, **keywords),
        res.fit(**keywords),
        res.get_robustcov_results(cov_type, True, **cov_kwds),
    ):
        assert_allclose(found.cov_params(), expected.cov_params().iloc[1:3, 1:3], rtol=1e-7)
        assert found.cov_type == cov_type
        if cov_type == "hac-groupsum" and "df_correction" not in cov_kwds:
            assert (found.df_effective == 29).all()  # statsmodels counts the panel's units here
        else:
            assert_allclose(found.conf_int(), expected.conf_int()[1:3], rtol=1e-7)


@pytest.mark.parametrize("absorb", [["firm"], ["firm", "when"]])
def test_hc3_counts_the_leverage_of_fixed_effects(df, absorb):
    df = df.sample(frac=0.7, random_state=0)
    ols = smf.ols(OLS + "".join(f" + C({name})" for name in absorb), df).fit(cov_type="HC3")
    res = drplm(FORMULA, df, absorb=absorb, cov_type="HC3", **CLASSICAL)
    assert_allclose(res.bse, ols.bse[["a", "b"]], rtol=1e-7)


def test_newey_west_on_the_treasury_bill_rate():
    macro = sm.datasets.macrodata.load_pandas().data
    ols = smf.ols("tbilrate ~ infl + unemp", macro).fit(cov_type="HAC", cov_kwds={"maxlags": 4})
    res = drplm("tbilrate ~ infl | unemp", macro, hac=4, **CLASSICAL)
    assert res.bse["infl"] == pytest.approx(ols.bse["infl"] * (203 / 202) ** 0.5)
    plain = drplm("tbilrate ~ infl | unemp", macro)
    assert "serial correlation" in plain.diagnostics().flags.index
    assert 'hac="auto"' in " ".join(str(plain).split())
    assert "serial correlation" not in plain.fit(hac="auto").diagnostics().checks.index


def test_auto_is_the_equal_weighted_cosine_estimator(series):
    res = drplm("y ~ a | x", series, hac="auto", **CLASSICAL)
    v, e = (smf.ols(f, series).fit().resid.to_numpy() for f in ("a ~ x", "y ~ a + x"))
    count = int(0.4 * 300 ** (2 / 3))
    waves = np.cos(np.pi * np.arange(1, count + 1)[:, None] * (np.arange(300) + 0.5) / 300)
    assert res.bse["a"] == pytest.approx(np.sqrt(2 * np.mean((waves @ (v * e)) ** 2)) / (v @ v))
    assert res.df_effective["a"] == count


@pytest.mark.parametrize(
    "time",
    [
        lambda t: 1950 + t / 4,
        lambda t: pd.Categorical(195001 + t // 12 * 100 + t % 12, ordered=True),
        lambda t: pd.date_range("1950-01-31", periods=300, freq="ME")[t],
        lambda t: pd.period_range("1950Q1", periods=300, freq="Q")[t],
        lambda t: pd.date_range("1950", periods=300, freq="7D", tz="Europe/Paris")[t],
        lambda t: pd.bdate_range("2000-01-03", periods=300)[t],
    ],
)
def test_time_orders_the_rows(series, time):
    shuffled = series.sample(frac=1, random_state=0)
    shuffled["date"] = time(shuffled.when.to_numpy())
    expected = drplm(FORMULA, series, hac=4, **CLASSICAL)
    assert_same(drplm(FORMULA, shuffled, time="date", hac=4, **CLASSICAL), expected)


@pytest.mark.parametrize("dated", [False, True])
def test_lags_count_the_periods_in_a_gap(series, dated):
    df = series.assign(date=pd.date_range("1950", periods=300, freq="MS"))
    df = df[(df.when % 50 < 40) & (df.when % 37 != 5)]
    v, e = (smf.ols(f, df).fit().resid.to_numpy() for f in ("a ~ x", "y ~ a + x"))
    window = np.maximum(1 - abs(np.subtract.outer(*[df.when.to_numpy()] * 2)) / 5, 0)
    slow = (v * e) @ window @ (v * e) / (v @ v) ** 2 * len(df) / (len(df) - 1)
    res = drplm("y ~ a | x", df, time="date" if dated else "when", hac=4, **CLASSICAL)
    assert res.bse["a"] ** 2 == pytest.approx(slow)


def test_rows_that_are_plainly_out_of_order_need_their_time(series, df):
    shuffled = series.set_axis(pd.date_range("1950", periods=300)).sample(frac=1, random_state=0)
    with pytest.raises(OptionError, match="order of their index"):
        drplm(FORMULA, shuffled, hac=4)
    res = drplm(FORMULA, shuffled, hac=4, time=shuffled.index, **CLASSICAL)
    assert_same(res, drplm(FORMULA, series, hac=4, **CLASSICAL))
    with pytest.raises(OptionError, match="may be a panel.*time="):
        drplm(FORMULA, df.assign(fyear=df.when + 1980), absorb=["firm", "fyear"], hac=4)


def test_the_folds_keep_spells_of_time_whole(series):
    shuffled = series.sample(frac=1, random_state=0)
    labels = drplm(FORMULA, shuffled, time="when", hac="auto")._fit.folds.labels
    blocks = labels[:, shuffled.when.to_numpy().argsort()].reshape(5, 50, 6)
    assert (blocks == blocks[..., :1]).all()


def test_a_negative_two_way_variance_gives_way_to_the_greater_one_way():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        df = pd.DataFrame(rng.normal(size=(25, 2)), columns=["y", "a"])
        df["g"], df["h"] = np.divmod(np.arange(25), 5)
        g, h, rows = (
            drplm("y ~ a | 1", df, cluster=c, **CLASSICAL).bse ** 2 for c in ("g", "h", None)
        )
        if (g + h - rows).item() < 0:
            both = drplm("y ~ a | 1", df, cluster=["g", "h"], **CLASSICAL)
            assert both.bse.item() ** 2 == pytest.approx(max(g.item(), h.item()))
            return
    pytest.fail("No sample had a negative variance.")


def test_two_way_clusters_do_not_depend_on_their_order(df):
    first, second = (drplm(FORMULA, df, cluster=c) for c in (["firm", "when"], ["when", "firm"]))
    assert_same(first, second)
    assert (first.n_clusters, second.n_clusters) == ((20, 30), (30, 20))
    assert (first.df_effective < 19).all()


@pytest.mark.parametrize("shape", [(50, 10), (15, 40)])
@pytest.mark.parametrize("names", [("firm", "when"), ("p", "q"), ("q", "p"), ("state", "Year")])
def test_the_default_cluster_is_the_unit_in_either_order(shape, names):
    df = panel(*shape).rename(columns=dict(zip(["firm", "when"], names)))
    first, second = (drplm(FORMULA, df, absorb=names[::step], learner="ols") for step in (1, -1))
    assert first.n_clusters == shape[0]
    assert_same(first, second)


def test_ids_in_the_order_of_adoption_are_not_taken_for_time():
    df = panel(40, 8).assign(a=lambda d: 1.0 * (d.firm < 20) * (d.when > 3))
    df["y"] = 10 * df.a + np.random.default_rng(0).normal(size=320)
    assert drplm("y ~ a | x", df, absorb=["when", "firm"], learner="ols").n_clusters == 40


def test_unit_and_false_replace_the_default_cluster(df):
    def clusters(**keywords):
        return drplm(FORMULA, df.assign(four=df.firm % 4), learner="ols", **keywords).n_clusters

    assert clusters(unit="firm") == clusters(unit="firm", absorb="when") == 20
    assert clusters(unit="firm", cluster="when") == 30
    assert clusters(absorb="firm", cluster=False) is None
    assert clusters(absorb="four") is None
    assert clusters(absorb=["four", "when"]) == 30


def test_independent_rows_pay_for_their_fixed_effects():
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4)), columns=list("yabx"))
    df["pair"] = np.arange(3000) // 2
    res = drplm(FORMULA, df, absorb="pair", cluster=False, learner="ols")
    assert_allclose(res.bse, drplm(FORMULA, df, absorb="pair", **CLASSICAL).bse, rtol=0.05)


@pytest.mark.parametrize(
    "errors",
    [{"cluster": ["firm", "when"]}, {"time": "when", "hac": 2}, {"time": "when", "hac": "auto"}],
    ids=str,
)
@pytest.mark.parametrize(
    "design",
    [
        {},
        {"weights": "w", "absorb": "firm"},
        {"instruments": "z", "learner": "gam"},
        {"learner": DecisionTreeRegressor(min_samples_leaf=20), "repeats": 1},
        {"learner": "lasso", "method": "published"},
    ],
    ids=str,
)
def test_each_kind_of_sampling_serves_every_design(df, errors, design):
    res, rows = (drplm("y ~ a | x", df, **design, **e) for e in (errors, {"cluster": False}))
    assert res.bse["a"] > rows.bse["a"]
    assert abs(res.params["a"] - 1) < 3 * res.bse["a"]
    for limit in res.conf_int(method="score").loc["a"]:
        assert res.score_test(limit).pvalue == pytest.approx(0.05, abs=0.02)
    assert len(res.diagnostics().checks) and res.compare().notna().all(axis=None)
    assert res._fit.vcov.description in " ".join(str(res).split())


def test_an_ols_line_runs_as_it_stands(df):
    df = df.assign(x=df.x.mask(df.index % 17 == 0)).set_index(df.index[::-1])
    res, clustered = drplm(FORMULA, df), drplm(FORMULA, df, cluster="firm")
    assert res.fit() is res
    assert res.fit(cov_type="HC1")._fit.estimand.nuisances is res._fit.estimand.nuisances
    assert_same(res.fit(cov_type="HC1"), drplm(FORMULA, df, cov_type="HC1"))
    assert_same(res.fit(cov_type="HC1").fit(cov_type="robust"), res)
    assert_same(clustered.fit(cov_type="HC1"), res.fit(cov_type="HC1"))
    used = df.dropna().firm
    for groups in df.firm, df.firm.to_numpy(), used, used.to_numpy(), "firm":
        assert_same(res.fit(cov_type="cluster", cov_kwds={"groups": groups}), clustered)
    assert_same(DRPLM.from_formula(FORMULA, df).fit(cluster="firm"), clustered)
    assert_same(clustered.fit(learner="ols").fit(hac=3), drplm(FORMULA, df, learner="ols", hac=3))
    assert not clustered.fit(use_t=False).use_t and clustered.use_t
    textbook = drplm(FORMULA, df, use_t=True, **CLASSICAL)
    assert (textbook.df_effective == textbook.df_resid).all()


def test_a_later_fit_keeps_what_it_does_not_name(df):
    def fit(formula=FORMULA, **keywords):
        return drplm(formula, df, **{"learner": "ols"} | keywords)

    clustered, serial = fit(cluster="firm"), fit(hac=3)
    assert_same(clustered.fit(hac=None), clustered)
    assert_same(clustered.fit(cov_type="cluster"), clustered)
    assert_same(serial.fit(cov_type="HAC", cluster=None), serial)
    assert_same(serial.fit(cluster=False), fit())
    hc3 = CLASSICAL | {"cov_type": "HC3"}
    assert_same(fit(**hc3).fit(weights="w"), fit(**hc3, weights="w"))
    assert not fit(use_t=False).get_robustcov_results().use_t
    own = fit().fit(folds=df.firm % 3).fit(cluster="firm")
    assert_same(own, fit(folds=df.firm % 3, cluster="firm"))
    unseeded = fit(random_state=None)
    assert_same(unseeded.fit(cluster="firm"), unseeded.fit(cluster="firm"))
    dot = fit("y ~ a | .", cluster="firm").fit(cov_type="HC1")
    assert "firm" not in dot.model.design.control_names


def test_a_later_fit_needs_the_same_data(df):
    columns = {name: df[name].to_numpy(copy=True) for name in df}
    res = drplm(FORMULA, columns, learner="ols")
    with pytest.raises(OptionError, match="a pickle does not hold them"):
        pickle.loads(pickle.dumps(res)).fit(cluster="firm")
    columns["a"] *= 2
    with pytest.raises(OptionError, match="data have changed"):
        res.fit(cluster="firm")


def test_serial_correlation_is_flagged_where_the_errors_ignore_it(df):
    def flagged(data, **keywords):
        flags = drplm("y ~ a | x", data, learner="ols", **keywords).diagnostics().flags
        return "serial correlation" in flags.index

    walks = np.random.default_rng(0).normal(size=(2, 20, 30)).cumsum(axis=2).reshape(2, -1)
    df = df.assign(a=walks[0], y=walks[1])
    shuffled = df.sample(frac=1, random_state=0)
    assert flagged(df) and not flagged(shuffled)
    assert flagged(shuffled, time="when", unit="firm", cluster="when")
    assert not flagged(shuffled, time="when", unit="firm")


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"hac": -1}, OptionError, "count of lags"),
        ({"hac": True}, OptionError, "count of lags"),
        ({"hac": 2, "cluster": "firm"}, OptionError, "give only one"),
        ({"hac": 2, "unit": "firm"}, OptionError, "needs time="),
        ({"hac": 16, "time": "when"}, DataError, "at least 32 periods"),
        ({"hac": 1, "time": "name"}, DataError, "do not say their order"),
        ({"cluster": ["firm", "when", "name"]}, OptionError, "one or two"),
        ({"cluster": ["firm", "name"]}, IdentificationError, "name has 3"),
        ({"cov_type": "HC4"}, OptionError, "The types are"),
        ({"cov_type": "HC1", "cluster": "firm"}, OptionError, "Give one"),
        ({"cov_type": "HAC", "cov_kwds": {"lags": 2}}, OptionError, "maxlags"),
        ({"cov_type": "HAC", "cov_kwds": {"kernel": "uniform"}}, OptionError, "bartlett"),
        ({"cov_type": "HAC", "time": "when"}, OptionError, "one series.*hac-groupsum"),
        ({"cov_type": "HAC", "hac": "auto"}, OptionError, "Give one"),
        ({"cov_type": "hac-groupsum"}, OptionError, "needs time="),
        ({"cov_type": "HC1", "cov_kwds": {"use_correction": False}}, OptionError, "takes"),
        ({"cov_type": "HAC", "cov_kwds": {"df_correction": False}}, OptionError, "takes"),
        ({"cov_type": "HAC", "cov_kwds": {"use_correction": "hac"}}, OptionError, "one of"),
        ({"cov_kwds": {"maxlags": 2}}, OptionError, "needs its cov_type"),
    ],
)
def test_what_is_refused(df, keywords, error, message):
    with pytest.raises(error, match=message):
        drplm(FORMULA, df.assign(name=np.array(["Jan", "Feb", "Mar"])[df.when % 3]), **keywords)
