"""`drinference.api` beside `statsmodels.formula.api`."""

import warnings

import course
import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from ordinary import holed, panel
from scipy import linalg
from scipy.special import expit

from drinference import CheckWarning, DRInferenceWarning, OptionError, api, drplm

matplotlib.use("agg")
CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}
TERMS = [
    "d",
    "x",
    "I(x**2)",
    "np.log(pos)",
    "g",
    "flag",
    "C(year)",
    "g:z",
    "d * arm",
    "C(g, Sum):flag",
]
OF_ALL = ["params", "bse", "tvalues", "fittedvalues", "df_resid", "df_model", "nobs", "llf", "aic"]
OF_LINES = """resid wresid rsquared rsquared_adj ssr ess centered_tss uncentered_tss mse_resid
    mse_model mse_total scale bic fvalue normalized_cov_params resid_pearson condition_number"""
OF_KIND = {
    "ols": OF_LINES.split(),
    "wls": OF_LINES.split(),
    "logit": ["llnull", "llr", "prsquared", "resid_dev", "resid_response", "bic"],
    "poisson": ["llnull", "llr", "prsquared", "resid", "bic"],
    "glm": ["deviance", "null_deviance", "pearson_chi2", "resid_pearson", "mu"],
}


def drawn(seed):
    """Return a function's name, its formula and keywords, the data, and the keywords of fit."""
    rng, kind = np.random.default_rng(seed), list(OF_KIND)[seed % 5]
    df = holed(panel(), z=17).dropna()
    df["event"], df["count"] = rng.binomial(1, expit(df.d / 2)), rng.poisson(np.exp(df.d / 3))
    outcome = {"logit": "event", "poisson": "count", "glm": "count"}.get(kind, "y")
    terms = [rng.choice(["1", "1", "0"]), *rng.choice(TERMS, rng.integers(1, 5), replace=False)]
    keywords = {"wls": {"weights": df.pos}, "glm": {"family": sm.families.Poisson()}}.get(kind, {})
    if outcome == "count" and seed % 2:
        keywords["exposure"] = df.pos
    errors = [("nonrobust", {}), ("HC0", {}), ("HAC", {"maxlags": 2})]
    errors += [("cluster", {"groups": df.firm.to_numpy()})]
    errors += [(f"HC{j}", {}) for j in (1, 2, 3) if outcome == "y"]
    name, given = errors[rng.integers(len(errors))]
    return (
        kind,
        f"{outcome} ~ {' + '.join(terms)}",
        keywords,
        df,
        {"cov_type": name, "cov_kwds": given},
    )


@pytest.mark.parametrize("seed", range(80))
def test_under_the_classical_settings_every_attribute_is_that_of_statsmodels(seed):
    kind, formula, keywords, df, errors = drawn(seed)
    ours = getattr(api, kind)(formula, df, **keywords, **CLASSICAL).fit(**errors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if ours.bse.hasnans and kind == "logit":  # smf.logit cannot invert a collinear Hessian
            span = linalg.orth(smf.logit(formula, df).exog)
            return assert_allclose(ours.predict(), sm.Logit(df.event, span).fit().predict(), 1e-4)
        theirs = getattr(smf, kind)(formula, df, **keywords).fit(
            **errors, **{"disp": 0} if kind in ("logit", "poisson") else {}
        )
        assert list(ours.params.index) == list(theirs.params.index)
        if ours.bse.hasnans:  # statsmodels then spreads an effect over the columns that share it
            return assert_allclose(ours.predict(), theirs.predict(), 1e-4)
        for name in OF_ALL + OF_KIND[kind]:
            if name == "fvalue" and (np.isnan(theirs.fvalue) or ours.df_model >= 29):
                continue  # it has none for dummies with no intercept, or we for too few clusters
            assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5, 1e-7, err_msg=name)
        same = theirs.use_t == ours.use_t
        new = {"exposure": df.pos} if "exposure" in keywords else {}
        assert_allclose(ours.predict(df, **new), theirs.predict(df, **new), 1e-5, 1e-7)
        frames = (each.get_prediction(df, **new).summary_frame() for each in (ours, theirs))
        first, second = (frame.iloc[:, : None if same else 2] for frame in frames)
        assert list(first) == list(second)
        assert_allclose(first, second, 1e-5, 1e-7)


def test_the_tools_give_the_numbers_of_statsmodels_too():
    df, formula = panel().head(80), "y ~ g * flag + x"
    ours = api.ols(formula, df, **CLASSICAL).fit(cov_type="nonrobust")
    theirs = smf.ols(formula, df).fit()
    for tool in (
        *(lambda res, typ=typ: sm.stats.anova_lm(res, typ=typ) for typ in (1, 2, 3)),
        lambda res: res.get_influence().summary_frame(),
        lambda res: res.summary2().tables[1],
        lambda res: res.wald_test_terms(scalar=True).table,
        lambda res: res.t_test_pairwise("g").result_frame,
        lambda res: pd.DataFrame([res.HC3_se]),
    ):
        pd.testing.assert_frame_equal(tool(ours), tool(theirs), check_dtype=False)


@pytest.mark.parametrize("script", course.SCRIPTS, ids=lambda script: script.__name__)
@pytest.mark.filterwarnings("ignore")
def test_a_course_script_runs_with_only_its_import_changed(script):
    ours, theirs = script(api), script(smf)
    assert np.shape(ours) == np.shape(theirs) if isinstance(theirs, pd.Series) else str(ours)


def test_a_logit_has_log_odds_as_fitted_values_with_a_bar_too():
    df = panel().assign(event=lambda f: 1 * (f.y > 0))
    for formula in "event ~ d + z + g", "event ~ d | z + g":
        res = api.logit(formula, df).fit(disp=0, method="bfgs", maxiter=200)
        assert_allclose(expit(res.fittedvalues), res.predict(df))
        assert_allclose(drplm(formula, df, family="binomial").fittedvalues, res.predict())


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_average_marginal_effects_with_a_bar(kind):
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "x"])
    df["y"] = rng.binomial(1, expit(df.a / 2 + df.x - 1))
    ours = getattr(api, kind)("y ~ a | x", df, **CLASSICAL).fit().get_margeff()
    theirs = getattr(smf, kind)("y ~ a + x", df).fit(disp=0, cov_type="HC0").get_margeff()
    assert_allclose(ours.margeff, theirs.margeff[:1])
    assert_allclose(ours.margeff_se, theirs.margeff_se[:1], rtol=0.05)
    assert list(ours.summary_frame()) == list(theirs.summary_frame())
    with pytest.raises(OptionError, match="params are the marginal effects"):
        drplm("y ~ a | x", df).get_margeff()


def test_other_models_are_those_of_statsmodels():
    assert api.probit == smf.probit
    family = sm.families.Gamma(sm.families.links.Log())
    with pytest.warns(DRInferenceWarning, match="statsmodels' own"):
        ours = api.glm("pos ~ x", panel(), family=family).fit()
    assert_allclose(ours.params, smf.glm("pos ~ x", panel(), family=family).fit().params)


def test_marginaleffects_moves_only_what_has_an_effect():
    marginaleffects, df = pytest.importorskip("marginaleffects"), panel()
    res = drplm("y ~ d + d:x | x + g", df)
    found = marginaleffects.avg_slopes(res.to_marginaleffects())
    test = res.t_test([1, df.x.mean()])
    assert_allclose(
        [found["estimate"][0], found["std_error"][0]], [test.effect[0], test.sd.item()], 1e-4
    )
    with pytest.raises(OptionError, match="x is held fixed"):
        marginaleffects.avg_slopes(res.to_marginaleffects(), variables="x")


def test_the_reset_test_has_its_power():
    df = course.data("wage1")
    ours, theirs = (module.ols("wage ~ educ + exper", df).fit() for module in (api, smf))
    tests = [course.diagnostic.linear_reset(res, use_f=True) for res in (ours, theirs)]
    assert tests[0].statistic == pytest.approx(tests[1].statistic, rel=0.3)
    df = df.assign(square=ours.fittedvalues**2, cube=ours.fittedvalues**3)
    wider = api.ols("wage ~ educ + exper + square + cube", df).fit()
    assert wider.f_test("square, cube").fvalue > 5 and wider.rsquared > ours.rsquared


def test_sums_that_would_spoil_a_test_of_two_fits_warn():
    res = api.ols("lsalary ~ years + gamesyr + bavg + hrunsyr", course.data("mlb1")).fit()
    with pytest.warns(CheckWarning, match="a test from two fits"):
        assert res.ssr > 0


@pytest.mark.parametrize("outcome", ["arm", "flag"])
def test_a_binomial_glm_models_the_first_level_as_its_namesake_does(outcome):
    family = sm.families.Binomial()
    ours, theirs = (m.glm(f"{outcome} ~ y", panel(), family=family).fit() for m in (api, smf))
    assert_allclose(ours.params, theirs.params, 1e-6)


def test_a_quasi_poisson_and_a_gaussian_glm():
    df = panel().assign(count=lambda f: (f.pos**2).round())
    for family, keywords in (sm.families.Poisson(), {"scale": "X2"}), (sm.families.Gaussian(), {}):
        models = (module.glm("count ~ x", df, family=family) for module in (api, smf))
        ours, theirs = (model.fit(cov_type="nonrobust", **keywords) for model in models)
        for name in "bse", "scale", "deviance":
            assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5)


def test_columns_may_be_written_with_their_frame():
    df, formula = panel(), "df.y ~ np.log(df['pos']) + df.index"
    ours, theirs = api.ols(formula, df, **CLASSICAL).fit(), smf.ols(formula, df).fit()
    pd.testing.assert_series_equal(ours.params, theirs.params, check_series_type=False)
    assert isinstance(ours.predict(), np.ndarray)
