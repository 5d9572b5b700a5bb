"""Bounds under hidden confounding, against DoubleML, exact algebra and the jackknife."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

from drinference import drplm
from drinference.errors import OptionError

OLS = {"learner": "ols", "folds": 1, "method": "dml"}


def sample(n=400, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(n, 5)), columns=["x1", "x2", "x3", "u", "z"])
    df["a"] = df.x1 + 0.5 * df.x2 + 0.5 * df.u + df.z + rng.normal(size=n)
    df["b"] = 0.5 * df.a - df.u + rng.normal(size=n)
    df["y"] = 0.5 * df.a + df.x1 - 0.7 * df.x2 + df.u + rng.normal(size=n)
    return df.assign(g=np.arange(n) % 40, w=rng.uniform(0.2, 3, n), f=rng.choice(list("pqr"), n))


@pytest.fixture(scope="module")
def df():
    return sample()


@pytest.fixture(scope="module")
def res(df):
    return drplm("y ~ a | x1 + x2 + x3", df, learner="ols")


@pytest.fixture(scope="module")
def twins(df):
    doubleml = pytest.importorskip("doubleml")
    folds, learner = np.arange(len(df)) % 5, KNeighborsRegressor(20)
    ours = drplm("y ~ a | x1 + x2 + x3", df, learner=learner, folds=folds, method="partialling")
    data = doubleml.DoubleMLData(df, "y", "a", ["x1", "x2", "x3"])
    theirs = doubleml.DoubleMLPLR(data, learner, learner, draw_sample_splitting=False)
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    theirs.set_sample_splitting(splits)
    return ours, theirs.fit()


@pytest.mark.parametrize("r2_y, r2_a, rho, value", [(0.03, 0.03, 1.0, 0.0), (0.2, 0.1, -0.6, 1.2)])
def test_agrees_with_doubleml(twins, r2_y, r2_a, rho, value):
    ours, theirs = twins
    found = ours.sensitivity(r2_y, r2_a, rho=rho, value=value)
    theirs.sensitivity_analysis(r2_y, r2_a, rho, level=0.975, null_hypothesis=value)
    expected, row = theirs.sensitivity_params, found.bounds.loc["a"]
    assert_allclose(row.lower, expected["theta"]["lower"], rtol=1e-9)
    assert_allclose(row.upper, expected["theta"]["upper"], rtol=1e-9)
    assert_allclose(found.robustness.rv, expected["rv"], atol=1e-4)
    # DoubleML gives each bound the other's error. The jackknife below tells which is right.
    errors = np.array([row.lower - row.conf_low, row.conf_high - row.upper]) / 1.959964
    swapped = np.concatenate([expected["se"]["upper"], expected["se"]["lower"]])
    assert_allclose(errors, swapped * np.sqrt(400 / 399), rtol=1e-6)
    assert_allclose(found.robustness.rv_alpha, expected["rva"], atol=0.01)


def test_benchmarks_agree_with_doubleml(twins):
    ours, theirs = twins
    groups = {"one": "x1", "two": ["x1", "x2"]}
    found = ours.sensitivity(benchmark=groups, rule="doubleml").benchmarks.loc["a"]
    for label, names in [("one", ["x1"]), ("two", ["x1", "x2"])]:
        expected = theirs.sensitivity_benchmark(names)[["cf_y", "cf_d", "rho", "delta_theta"]]
        columns = ["r2_outcome", "r2_treatment", "rho", "change"]
        assert_allclose(found.loc[label, columns], expected.iloc[0], rtol=1e-8)


def test_each_bound_has_the_error_that_the_jackknife_gives():
    # Skewed noise that grows with the treatment makes the two bounds' errors differ.
    rng, n = np.random.default_rng(1), 3000
    a = rng.normal(size=n)
    y = a + np.sign(a) * (rng.exponential(size=n) - 1)
    row = drplm("y ~ a | 1", {"y": y, "a": a}, **OLS).sensitivity(0.5, 0.5).bounds.loc["a"]

    a, y = a - a.mean(), y - y.mean()
    aa, ay, yy = (product.sum() - product for product in (a * a, a * y, y * y))
    theta = ay / aa
    bias = np.sqrt(0.5 * (yy - theta * ay) / aa)
    expected = np.sqrt(n) * np.array([np.std(theta - bias), np.std(theta + bias)])
    errors = np.array([row.lower - row.conf_low, row.conf_high - row.upper]) / 1.959964
    assert expected[1] > 1.5 * expected[0]
    assert_allclose(errors, expected, rtol=0.02)


@pytest.mark.parametrize(
    "treatments, keywords",
    [("a", {}), ("a + b", {}), ("a", {"weights": "w", "cluster": "g"}), ("a", {"absorb": "g"})],
)
def test_a_bound_is_attained_by_a_real_confounder(df, treatments, keywords):
    """With one linear confounder, its two partial R² give its bias exactly."""
    controls = "x1 + x2" + " + C(g)" * ("absorb" in keywords)
    weights = df.w if "weights" in keywords else 1.0

    def partial_r2(formula):
        short, long = (smf.wls(formula + u, df, weights=weights).fit() for u in ("", " + u"))
        return 1 - long.ssr / short.ssr, long

    r2_y, long = partial_r2(f"y ~ {treatments} + {controls}")
    r2_a, _ = partial_r2(f"a ~ {controls}" + " + b" * ("b" in treatments))
    res = drplm(f"y ~ {treatments} | x1 + x2", df, **OLS, **keywords)
    assert_allclose(res.sensitivity(r2_y, r2_a).bounds.lower["a"], long.params["a"], rtol=1e-7)


def test_robustness_value_is_cinelli_and_hazletts(df):
    ols = smf.ols("y ~ a + x1 + x2", df).fit()
    f2 = ols.tvalues["a"] ** 2 / ols.df_resid
    found = drplm("y ~ a | x1 + x2", df, **OLS).sensitivity().robustness.rv["a"]
    assert_allclose(found, (np.sqrt(f2**2 + 4 * f2) - f2) / 2, rtol=1e-8)


@pytest.mark.parametrize(
    "value, bound, limit", [(0, "lower", "conf_low"), (2, "upper", "conf_high")]
)
def test_bounds_reach_the_value_at_the_robustness_values(res, value, bound, limit):
    rv, rv_alpha = res.sensitivity(rho=0.7, value=value).robustness.loc["a"]
    assert 0 < rv_alpha < rv < 1
    assert res.sensitivity(rv, rv, rho=0.7).bounds[bound]["a"] == pytest.approx(value, abs=1e-8)
    reached = res.sensitivity(rv_alpha, rv_alpha, rho=0.7).bounds[limit]["a"]
    assert reached == pytest.approx(value, abs=1e-8)


@pytest.mark.parametrize("keywords", [{}, {"cluster": "g", "weights": "w"}, {"absorb": "g"}])
def test_no_confounding_gives_the_usual_interval(df, keywords):
    res = drplm("y ~ a + b | x1 + x2", df, learner="ols", **keywords)
    found = res.sensitivity(0, 0, alpha=0.1).bounds
    assert_allclose(found[["conf_low", "conf_high"]], res.conf_int(0.1))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_default_rule_bounds_a_confounder_as_strong_as_the_benchmark(sign):
    """Here `hidden` is the twin of x, and unrelated to it. DoubleML's rule falls short of it."""
    rng = np.random.default_rng(0)
    x, hidden, shock, noise = rng.normal(size=(4, 200_000))
    a = 0.8 * (x + hidden) + shock
    df = pd.DataFrame({"x": x, "a": a, "y": a + 0.3 * (x + sign * hidden) + noise})
    res = drplm("y ~ a | x", df, **OLS)
    long = drplm("y ~ a | x + hidden", df.assign(hidden=hidden), **OLS)
    true = 1 - long.resid.var() / res.resid.var()
    safe, mild = (res.sensitivity(benchmark="x", **k) for k in ({}, {"rule": "doubleml"}))
    assert safe.benchmarks.r2_outcome.item() > 0.95 * true
    assert (mild.benchmarks.r2_outcome.item() < 0.5 * true) == (sign == 1)
    assert "Cinelli and Hazlett's rule" in str(safe)


def test_a_value_inside_the_interval_needs_no_confounding(res):
    found = res.sensitivity(value=res.params["a"] + res.bse["a"])
    assert found.robustness.rv_alpha["a"] == 0 < found.robustness.rv["a"]
    assert "even with no confounding" in " ".join(str(found).split())


def test_a_benchmark_covers_every_column_of_its_variable(df):
    keywords = {**OLS, "weights": "w", "cluster": "g"}
    res = drplm("y ~ a | x1 + x2 + I(x2**2) + x2:x3 + x3 + C(f)", df, **keywords)
    found = res.sensitivity(
        benchmark=["x2", "f", "C(f)", "I(x2 ** 2)"], rule="doubleml"
    ).benchmarks.loc["a"]
    short = drplm("y ~ a | x1 + x3 + C(f)", df, **keywords)
    assert_allclose(found.change["x2"], short.params["a"] - res.params["a"])
    gain = np.sum(df.w * short.resid**2) / np.sum(df.w * res.resid**2) - 1
    assert_allclose(found.r2_outcome["x2"], gain)
    assert_allclose(found.loc["f"], found.loc["C(f)"])
    assert found.r2_outcome["I(x2 ** 2)"] < 0.05 < gain


def test_a_multiple_scales_a_benchmark_until_nothing_bounds_the_effect(res):
    once, twice, huge = (
        res.sensitivity(benchmark="x2", multiple=k).benchmarks.iloc[0] for k in (1, 2, 1000)
    )
    assert twice.r2_treatment == pytest.approx(2 * once.r2_treatment)
    assert once.lower == res.sensitivity(once.r2_outcome, once.r2_treatment).bounds.lower["a"]
    assert list(huge[["conf_low", "lower", "upper", "conf_high"]]) == [-np.inf] * 2 + [np.inf] * 2


def test_the_only_control_can_be_a_benchmark(df):
    found = drplm("y ~ a | s(x1)", df, learner="gam").sensitivity(benchmark=["x1", "s(x1)"])
    assert found.benchmarks.r2_treatment.between(0.2, 0.6).all()


def test_the_report_names_its_variables_and_assumptions(res):
    text = " ".join(repr(res.sensitivity(benchmark="x2", multiple=2)).split())
    for phrase in ["left in y", "Robustness value", "2 times as strong", "x2", "assumes"]:
        assert phrase in text


@pytest.mark.parametrize(
    "formula, keywords, arguments, reason",
    [
        ("y ~ a | x1", {"instruments": "z"}, {}, "invalid instrument"),
        ("y ~ a | x1", {"method": "plugin"}, {}, "learner's bias"),
        ("y ~ a + a:x1 | x1 + x2", {}, {"benchmark": "x1"}, "'a:x1' needs it"),
        ("y ~ a | x1", {}, {"benchmark": "x11"}, "Did you mean 'x1'"),
        ("y ~ a | x1", {}, {"benchmark": [3]}, "benchmark must be"),
        ("y ~ a | x1", {}, {"r2_outcome": 3}, "r2_outcome must be"),
        ("y ~ a | x1", {}, {"r2_treatment": 1}, "r2_treatment must be"),
        ("y ~ a | x1", {}, {"rho": "high"}, "rho must be"),
        ("y ~ a | x1", {}, {"multiple": 0}, "multiple must be"),
        ("y ~ a | x1", {}, {"value": np.nan}, "value must be"),
        ("y ~ a | x1", {}, {"alpha": 95}, "alpha must be"),
    ],
)
def test_refusals_give_the_reason(df, formula, keywords, arguments, reason):
    res = drplm(formula, df, **OLS | keywords)
    with pytest.raises(OptionError, match=reason):
        res.sensitivity(**arguments)
