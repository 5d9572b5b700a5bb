"""The attributes of results: what they hold, and what they refuse."""

import copy
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from linearmodels import IV2SLS
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats

import drinference
from drinference import DataError, DRInferenceError, NotAvailableError, OptionError, drplm

METHODS = ["ols", "plugin", "partialling", "dml", "dr"]


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(2)
    x, z, shock, noise = rng.normal(size=(4, 300))
    df = pd.DataFrame({"x": x, "z": z, "noise": noise, "g": rng.choice(list("pqr"), 300)})
    df["a"], df["b"] = np.sin(x) + z + shock, rng.normal(size=300)
    df["y"], df["firm"] = df.a + x**2 + rng.normal(size=300), np.arange(300) % 20
    df.index = [f"row {j}" for j in range(300)]
    df.loc[["row 3", "row 8"], "x"] = np.nan
    return df


@pytest.fixture(scope="module")
def res(df):
    return drplm("y ~ a | x + g", df)


@pytest.fixture(scope="module")
def two(df):
    return drplm("y ~ a + b | s(x) + g", df, learner="gam", cluster="firm")


@pytest.mark.parametrize("keywords", [{"method": "dml"}, {"use_t": False}])
def test_without_clusters_textbook_inference_is_normal(res, keywords):
    res = res.fit(**keywords)
    estimate, se = res.params["a"], res.bse["a"]
    assert abs(estimate - 1) < 3 * se
    assert res.cov_params().loc["a", "a"] == pytest.approx(se**2)
    assert res.tvalues["a"] == pytest.approx(estimate / se)
    assert_allclose(res.pvalues, 2 * stats.norm.sf(estimate / se))
    assert_allclose(res.conf_int(0.1).loc["a"], stats.norm.interval(0.9, estimate, se))
    assert list(res.conf_int().columns) == [0, 1]
    assert (res.nobs, res.df_resid, res.use_t, res.cov_type) == (298, 297, False, "robust")


def test_with_clusters_textbook_inference_is_t(two):
    two = two.fit(method="dml")
    assert_allclose(two.pvalues, 2 * stats.t.sf(abs(two.tvalues), 19))
    assert_allclose(two.conf_int().T, stats.t.interval(0.95, 19, two.params, two.bse))
    assert (two.df_resid, two.df_resid_inference, two.cov_type) == (296, 19, "cluster")


def test_tidy_gathers_the_attributes(two):
    columns = ["estimate", "std_error", "statistic", "pvalue", "conf_low", "conf_high"]
    expected = np.column_stack([two.params, two.bse, two.tvalues, two.pvalues, two.conf_int(0.2)])
    table = two.tidy(alpha=0.2)
    assert (list(table.index), list(table.columns)) == (["a", "b"], columns)
    assert_allclose(table, expected)


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_the_score_interval_ends_where_the_test_rejects(res, alpha):
    low, high = res.conf_int(alpha, method="score").loc["a"]
    assert low < res.params["a"] < high
    for limit in (low, high):
        assert res.score_test(limit).pvalue == pytest.approx(alpha, abs=0.015)


def test_one_instrumented_treatment_gets_the_score_interval(df):
    res = drplm("y ~ a | x", df, learner="ols", instruments="z")
    assert_frame_equal(res.conf_int(), res.conf_int(method="score"))
    assert not np.allclose(res.conf_int(), res.conf_int(method="wald"))
    assert_allclose(res.tidy()[["conf_low", "conf_high"]], res.conf_int())


def test_an_unbounded_set_is_the_whole_line(df):
    res = drplm("y ~ a | x", df, learner="ols", instruments="noise")
    assert list(res.conf_int().loc["a"]) == [-np.inf, np.inf]


def test_bad_interval_requests(res, two):
    with pytest.raises(OptionError, match="single treatment column"):
        two.conf_int(method="score")
    with pytest.raises(OptionError, match='"wald" or "score"'):
        res.conf_int(method="bootstrap")
    for alpha in (95, 0, "5%", np.nan):
        with pytest.raises(OptionError, match="alpha must be between 0 and 1"):
            res.conf_int(alpha)


def test_residuals_are_indexed_like_the_rows_used(df, res):
    used = df.dropna()
    assert res.resid.index.equals(used.index)
    assert_series_equal(res.resid + res.fittedvalues, used.y, check_names=False)
    assert 0.8 < res.resid.std() < 1.3
    assert_series_equal(res.predict(), res.fittedvalues)


def test_predict_moves_with_the_treatment_and_learns_the_curve(df, res):
    new = pd.DataFrame({"a": [0, 2, 0, 0], "x": [0, 0, 1.5, 50], "g": "p"}, index=list("klmn"))
    predicted = res.predict(new)
    assert predicted["l"] - predicted["k"] == pytest.approx(2 * res.params["a"])
    assert predicted["m"] - predicted["k"] == pytest.approx(1.5**2, abs=0.7)
    assert np.isfinite(predicted["n"])
    assert_series_equal(res.predict(exog=new), predicted)


def test_predict_gives_nan_for_incomplete_rows(df, res):
    assert_series_equal(res.predict(df).isna(), df.x.isna(), check_names=False)
    assert res.predict(df[df.x.isna()]).isna().all()


def test_predict_names_an_unseen_level(df, res):
    with pytest.raises(DataError, match="unheard"):
        res.predict(df.assign(g="unheard"))


def test_compare_agrees_with_each_method_fitted_alone(df):
    table = drplm("y ~ a | x + g", df, learner="ols").compare()
    assert list(table.index) == METHODS
    assert list(table.columns) == ["estimate", "std_error", "conf_low", "conf_high", "pvalue"]
    for method in METHODS[1:]:
        alone = drplm("y ~ a | x + g", df, learner="ols", method=method).tidy()
        assert_allclose(table.loc[method], alone.loc["a", table.columns], rtol=1e-6)


def test_the_ols_row_of_compare_is_ols_or_2sls(df, res):
    ols = smf.ols("y ~ a + x + g", df).fit(cov_type="HC0")
    assert res.compare().loc["ols", "estimate"] == pytest.approx(ols.params["a"])
    assert res.compare().loc["ols", "std_error"] == pytest.approx(ols.bse["a"], rel=0.01)
    table = drplm("y ~ a | s(x)", df, learner="gam", instruments="z").compare()
    iv = IV2SLS.from_formula("y ~ 1 + x + [a ~ z]", df.dropna()).fit()
    assert table.loc["ols", "estimate"] == pytest.approx(iv.params["a"])


def test_compare_with_several_columns(two):
    table = two.compare(alpha=0.1)
    assert table.index.names == ["method", "term"]
    assert list(table.index) == [(method, term) for method in METHODS for term in "ab"]
    assert_frame_equal(table.loc["dr"], two.tidy(0.1)[table.columns])


@pytest.mark.parametrize(
    "name",
    ["params", "bse", "pvalues", "resid", "fittedvalues", "cov_params", "conf_int", "compare"],
)
def test_changing_what_was_handed_out_changes_nothing(res, name):
    def read():
        value = getattr(res, name)
        return value() if callable(value) else value

    before, handed = copy.deepcopy(read()), read()
    label = before.index.name
    handed.iloc[:] = 0.0
    handed.index.name = "renamed"
    assert_allclose(read(), before)
    assert read().index.name == label


def test_attributes_cannot_be_set(res):
    with pytest.raises(NotAvailableError, match="never change"):
        res.params = 0
    with pytest.raises(AttributeError, match="never change"):
        del res.model


def test_pickled_results_still_test_and_predict(df, res):
    predicted = res.predict(df)
    loaded = pickle.loads(pickle.dumps(res))
    assert str(loaded) == str(res)
    assert loaded.score_test(0.9).statistic == pytest.approx(res.score_test(0.9).statistic)
    assert_series_equal(loaded.predict(df), predicted)
    assert_series_equal(pickle.loads(pickle.dumps(res.params)), res.params)


def test_save_and_load_as_in_statsmodels(two):
    file = io.BytesIO()
    two.save(file)
    file.seek(0)
    assert_frame_equal(drinference.DRPLMResults.load(file).tidy(), two.tidy())
    with pytest.raises(NotAvailableError, match="need their data"):
        two.save(file, remove_data=True)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("aic", "no likelihood"),
        ("llf", "no likelihood"),
        ("rsquared", "out-of-fold R-squared"),
        ("fvalue", r"f_test\(\)"),
        ("cov_HC1", "get_robustcov_results"),
        ("get_prediction", r"predict\(newdata\)"),
    ],
)
def test_ols_attributes_with_no_meaning_say_what_to_use(res, name, advice):
    assert not hasattr(res, name)
    with pytest.raises(NotAvailableError, match=advice):
        getattr(res, name)


def test_other_attributes_fail_as_usual(res):
    with pytest.raises(AttributeError, match="no attribute 'parms'"):
        _ = res.parms
    assert {"params", "score_test", "diagnostics"} <= set(dir(res))


@pytest.mark.parametrize("label", ["x", "Intercept", ["a", "x"]])
def test_a_control_has_no_coefficient(res, label):
    with pytest.raises(DRInferenceError, match=r"move it left of \|") as caught:
        res.params[label]
    assert isinstance(caught.value, KeyError)


def test_effects_are_otherwise_ordinary_series(res):
    with pytest.raises(KeyError, match="Only the treatment columns"):
        res.bse.loc["x"]
    assert res.params.get("x", "absent") == "absent"
    assert "x" not in res.params
    assert res.params.a == res.params.loc["a"] == res.params.iloc[0]
    assert type(2 * res.params) is pd.Series


def test_a_factor_is_pointed_to_its_levels(df):
    res = drplm("y ~ g | x", df, learner="ols")
    with pytest.raises(KeyError, match=r"Did you mean 'g\[T.q\]'"):
        res.params["g"]


def test_importing_leaves_the_heavy_packages_for_later():
    code = (
        "import sys, drinference\n"
        "late = {'sklearn', 'matplotlib', 'drinference.datasets', 'drinference.simulation'}\n"
        "assert not late & set(sys.modules), late & set(sys.modules)\n"
        "drinference.drplm('wt82_71 ~ qsmk | age', drinference.datasets.load_nhefs(), repeats=1)\n"
        "assert 'sklearn' not in sys.modules\n"
        "assert drinference.simulation\n"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
