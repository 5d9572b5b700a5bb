"""Poisson and logistic models."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from ordinary import fit
from scipy.special import expit

from drinference import DataError, IdentificationError, LearnerError, OptionError, drplm
from drinference.estimands.generalised import families as link

FAMILIES = {"poisson": sm.families.Poisson(), "binomial": sm.families.Binomial()}


def sample(family, seed=0, n=1200, bend=0.0):
    rng = np.random.default_rng(seed)
    x, z, shock = rng.uniform(-1.7, 1.7, (3, n))
    m = 0.4 * x + bend * (x**2 - 1)
    df = pd.DataFrame({"x": x, "z": z, "a": m + shock, "g": np.arange(n) % 30})
    df = df.assign(w=rng.uniform(0.5, 2, n), years=rng.uniform(1, 3, n))
    index = 0.5 * df.a + m
    return df.assign(
        y=rng.poisson(np.exp(index)) if family == "poisson" else rng.binomial(1, expit(index))
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("bar", ["|", "+"])
def test_the_classical_settings_give_the_glm(family, bar):
    df = sample(family)
    res = fit(f"y ~ a {bar} x + z", df, family=FAMILIES[family], weights="w")
    glm = smf.glm("y ~ a + x + z", df, family=FAMILIES[family], var_weights=df.w).fit(
        cov_type="HC0"
    )
    names = res.params.index
    assert_allclose(res.params, glm.params[names], rtol=1e-6)
    assert_allclose(res.cov_params(), glm.cov_params().loc[names, names] * 1200 / 1199, rtol=1e-5)
    assert_allclose(res.predict(df), glm.predict(df), rtol=1e-6)
    assert_allclose(res.fittedvalues, glm.fittedvalues, rtol=1e-6)
    assert_allclose(res.tidy(exponentiate=True).conf_low, np.exp(res.conf_int()[0]))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_classical_score_test_is_raos(family):
    df = sample(family)
    null = smf.glm("y ~ x + z", df, family=FAMILIES[family], offset=0.1 * df.a).fit()
    v = smf.wls("a ~ x + z", df, weights=FAMILIES[family].variance(null.mu)).fit().resid
    scores = v * null.resid_response
    found = fit("y ~ a | x + z", df, family=family).score_test(0.1).statistic
    assert found == pytest.approx(scores.mean() / scores.std() * 1200**0.5, rel=0.01)


def test_exposure_offset_and_fixed_effects_with_a_group_of_zeros():
    df = sample("poisson").assign(y=lambda f: f.y * (f.g != 3) * 1.5)
    res = fit("y ~ a | x", df, family="poisson", exposure="years", offset=df.z / 5, absorb="g")
    kept = df[df.g != 3]
    model = smf.glm(
        "y ~ a + x + C(g)", kept, family=FAMILIES["poisson"], exposure=kept.years, offset=kept.z / 5
    )
    glm = model.fit()
    assert res.params["a"] == pytest.approx(glm.params["a"], rel=1e-6)
    assert_allclose(res.predict(kept, exposure=kept.years, offset=kept.z / 5), glm.mu, rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "g", "weights": "w"},
        {"outcome_learner": "ols"},
        {"treatment_learner": "ols"},
        {"learner": "boosting", "repeats": 1},
    ],
    ids=str,
)
def test_a_curve_in_the_controls_does_not_confound(family, options):
    res = drplm("y ~ a | x + z", sample(family, n=3000, bend=0.8), family=family, **options)
    res, glm = pickle.loads(pickle.dumps(res)), res.compare().loc["glm"]
    assert abs(res.params["a"] - 0.5) < 2.5 * res.bse["a"] < 0.15
    assert glm.conf_low > 0.6
    assert res.score_test(0.5).pvalue > 0.01


def test_the_scale_of_a_count_does_not_matter():
    df = sample("poisson", bend=0.5)
    small, large = (
        drplm("y ~ a | x", df.assign(y=df.y * s), family="poisson") for s in (1e-6, 1e9)
    )
    assert_allclose(small.tidy(), large.tidy(), rtol=1e-4)
    assert "ratio" in large.summary(exponentiate=True).tables[1].as_text()


def test_errors_name_the_cause(monkeypatch):
    df, coins = sample("poisson"), sample("binomial")
    with pytest.raises(DataError, match="never negative, but y is in 1 rows, such as -9"):
        drplm("y ~ a | x", df.assign(y=df.y.mask(df.index == 5, -9)), family="poisson")
    with pytest.raises(DataError, match="outside 0 to 1"):
        drplm("y ~ a | x", df, family="binomial")
    with pytest.raises(DataError, match="exposure 'z' is zero, negative"):
        drplm("y ~ a | x", df, family="poisson", exposure="z")
    with pytest.raises(OptionError, match='need family="poisson"'):
        drplm("y ~ a | x", df, offset="z")
    with pytest.raises(OptionError, match="no instruments"):
        drplm("y ~ a | x", df, family="poisson", instruments="z")
    with pytest.raises(OptionError, match="does not cover family"):
        drplm("y ~ a | x", df, family="poisson").sensitivity()
    with pytest.raises(IdentificationError, match=r"2\d\d fixed effects.*4 rows each"):
        drplm("y ~ a | x", coins, family="binomial", absorb=coins.index // 4)
    monkeypatch.setattr(link, "LEARNED_STEPS", 1)
    with pytest.raises(LearnerError, match="did not converge"):
        drplm("y ~ a | x", df, family="poisson")


@pytest.mark.parametrize(
    ("family", "formula", "outcome"),
    [
        ("binomial", "y ~ a | x", lambda f: f.a > 0),
        ("binomial", "y ~ a | x", lambda f: f.a + f.x > 0),
        ("binomial", "y ~ I(g < 2) | x", lambda f: f.y | (f.g < 2)),
        ("poisson", "y ~ I(g < 2) | x", lambda f: f.y * (f.g >= 2)),
    ],
)
def test_separation(family, formula, outcome):
    with pytest.raises(IdentificationError, match="separation"):
        drplm(formula, sample(family).assign(y=outcome), family=family)


def test_a_control_level_with_no_events_is_no_separation():
    df = sample("binomial").assign(y=lambda f: f.y * (f.g >= 2))
    res = drplm("y ~ a | x + I(g < 2)", df, family="binomial")
    kept = smf.logit("y ~ a + x", df[df.g >= 2]).fit(disp=False)
    assert res.params["a"] == pytest.approx(kept.params["a"], abs=0.4 * kept.bse["a"])
