"""Score, Wald, t and F tests, and the object that they return."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from drinference import DRInferenceError, NotAvailableError, OptionError, drplm

CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}
FORMULA = "y ~ a + b + c | x + age"


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(3)
    df = pd.DataFrame(rng.normal(size=(200, 6)), columns=["a", "b", "c", "x", "age", "y"])
    return df.assign(b=df.b + df.a / 2, y=df.y + df.a / 5 + df.x, firm=np.arange(200) % 25)


@pytest.fixture(scope="module")
def res(df):
    return drplm(FORMULA, df, **CLASSICAL)


@pytest.fixture(scope="module", params=[None, "firm"])
def pair(df, request):
    """Our results, and statsmodels' with the same small-sample factor."""
    model = smf.ols(FORMULA.replace("|", "+"), df)
    if request.param is None:
        ols, units = model.fit(cov_type="HC0"), 200
    else:
        keywords = {"groups": df.firm, "use_correction": False}
        ols, units = model.fit(cov_type="cluster", cov_kwds=keywords, use_t=True), 25
    ols._results.cov_params_default *= units / (units - 1)
    return drplm(FORMULA, df, cluster=request.param, **CLASSICAL), ols


HYPOTHESES = pytest.mark.parametrize(
    "hypothesis", ["a = 0.1", "a = b", "a = b = 0", "2 * a - c = 1, b", ["a = 0", "c = 0.2"]]
)


@HYPOTHESES
def test_t_test_is_that_of_statsmodels(pair, hypothesis):
    ours, theirs = (results.t_test(hypothesis) for results in pair)
    for name in ["effect", "sd", "tvalue", "pvalue"]:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert_allclose(ours.conf_int(alpha=0.1), theirs.conf_int(alpha=0.1))
    assert_frame_equal(ours.summary_frame(), theirs.summary_frame())


@HYPOTHESES
def test_f_test_is_that_of_statsmodels(pair, hypothesis):
    ours, theirs = (results.f_test(hypothesis) for results in pair)
    for name in ["fvalue", "statistic", "pvalue", "df_num", "df_denom"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("use_f", [None, True, False])
@pytest.mark.parametrize("scalar", [True, False])
def test_wald_test_is_that_of_statsmodels(pair, use_f, scalar):
    ours, theirs = (results.wald_test("a = b, c", use_f=use_f, scalar=scalar) for results in pair)
    assert (ours.distribution, ours.df) == (theirs.distribution, 2)
    assert np.shape(ours.statistic) == np.shape(theirs.statistic)
    assert_allclose(ours.statistic, theirs.statistic)
    assert_allclose(ours.pvalue, theirs.pvalue)


@pytest.mark.parametrize(
    "hypothesis",
    [
        [1, -1, 0],
        np.array([[1, -1, 0]]),
        ([[1, -1, 0]], [0]),
        (np.array([1, -1, 0]), 0),
        pd.Series({"b": -1, "a": 1}),
        pd.DataFrame({"c": [0], "b": [-1], "a": [1]}),
        "a = b, 2 * b = 2 * a",
    ],
)
def test_every_way_to_write_a_hypothesis(res, hypothesis):
    test = res.wald_test(hypothesis)
    assert (test.statistic, test.df) == (pytest.approx(res.wald_test("a = b").statistic), 1)


def test_no_argument_means_that_all_effects_are_zero(res):
    assert res.wald_test().statistic == pytest.approx(res.wald_test(np.eye(3)).statistic)
    assert res.wald_test().pvalue == pytest.approx(stats.chi2.sf(res.wald_test().statistic, 3))
    assert res.wald_test().fvalue == pytest.approx(res.f_test().fvalue)
    assert_allclose(res.t_test().pvalue, res.pvalues)


@pytest.mark.parametrize("hypothesis", [None, "a = b = c = 0", "a + b = 0, a - c = 0, a = 0"])
def test_hugely_different_variances_lose_no_restriction(df, res, hypothesis):
    scaled = drplm(FORMULA, df.assign(a=df.a * 1e-9, c=df.c * 1e9), **CLASSICAL)
    test = scaled.wald_test(hypothesis)
    assert (test.statistic, test.df) == (pytest.approx(res.wald_test().statistic), 3)


def test_single_numbers_convert_and_format(res):
    test = res.t_test("a + b")
    assert float(test.effect) == test.effect[0] == pytest.approx(res.params[["a", "b"]].sum())
    assert float(test.tvalue) == test.statistic == float(test.effect) / float(test.sd)
    assert f"{test.sd:.3f}" == f"{test.sd.item():.3f}"
    assert test.fvalue == pytest.approx(float(res.f_test("a + b").fvalue))


def test_tests_print_their_null(res):
    assert "H0: a - b = 0, 2 * c = 1\nchi2(2) = " in str(res.wald_test("a = b, 2 * c = 1"))
    assert "F(3, 194) = " in repr(res.f_test())
    assert "a - b = 0.5" in str(res.t_test("a = b + 0.5"))
    assert "gap" in res.t_test("a = b").summary(xname=["gap"]).as_html()
    assert "H0: a = 1, b = 2, c = 3" in str(res.score_test([1, 2, 3]))


def test_tests_are_frozen_and_picklable(res):
    test = res.t_test("a, b")
    assert str(pickle.loads(pickle.dumps(test))) == str(test)
    with pytest.raises(dataclasses.FrozenInstanceError):
        test.pvalue = 0


def test_a_joint_test_has_no_single_effect(res):
    for name in ["effect", "sd", "tvalue"]:
        with pytest.raises(NotAvailableError, match=r"t_test\(\)"):
            getattr(res.wald_test(), name)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("x = 0", "no coefficient for 'x'"),
        ("a = age", "no coefficient for 'age'"),
        (["a = 0", "Intercept = 0"], "no coefficient for 'Intercept'"),
        ({"x": 1}, "no coefficient for 'x'"),
        (pd.Series({"a": 1, "x": 1}), "no coefficient for 'x'"),
        ("q = 0", "cannot be read"),
        ("", "cannot be read"),
        ("a * b = 0", "cannot be read"),
        (np.eye(6), "a column for each of a, b, c"),
        ([0, 0, 0], "an effect"),
        ([1, np.nan, 0], "finite"),
        (1, "names no effect"),
        ("a = 0, a = 1", "contradict"),
    ],
)
def test_bad_hypotheses(res, hypothesis, message):
    with pytest.raises(DRInferenceError, match=message):
        res.wald_test(hypothesis)


def test_score_test_reads_values_by_name(res):
    expected = res.score_test([0.2, 0, 0.1]).statistic
    labelled = {"c": 0.1, "a": 0.2, "b": 0}
    assert res.score_test(labelled).statistic == expected
    assert res.score_test(pd.Series(labelled)).statistic == expected
    assert res.score_test(0.1).statistic == res.score_test([0.1] * 3).statistic
    assert res.score_test(res.params).statistic == pytest.approx(0, abs=1e-12)


def test_score_test_has_the_distribution_that_it_names(df):
    def score_test(formula, **keywords):
        return drplm(formula, df, learner="ols", **keywords).score_test(0.3)

    z, t = score_test("y ~ a | x"), score_test("y ~ a | x", cluster="firm")
    chi2, f = score_test(FORMULA), score_test(FORMULA, cluster="firm")
    assert [test.reference for test in (z, t, chi2, f)] == ["z", "t(24)", "chi2(3)", "F(3, 22)"]
    assert z.statistic < 0
    assert z.pvalue == pytest.approx(2 * stats.norm.cdf(z.statistic))
    assert t.pvalue == pytest.approx(2 * stats.t.cdf(t.statistic, 24))
    assert chi2.pvalue == pytest.approx(stats.chi2.sf(chi2.statistic, 3))
    assert f.pvalue == pytest.approx(stats.f.sf(f.statistic, 3, 22))


@pytest.mark.parametrize("value", [[0, 1], {"a": 0}, "a = 0", np.nan, None])
def test_bad_values(res, value):
    with pytest.raises(OptionError, match="one for each of a, b, c"):
        res.score_test(value)
