"""The jackknife, its degrees of freedom and rare events, beside slow and plain versions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from drinference import OptionError, drplm


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "x"]).assign(
        g=np.arange(600) // 15
    )
    df["a"] *= np.exp(rng.normal(size=40) / 2)[df.g]
    df["b"] = 1e6 * (df.b + df.a)
    df["arm"] = np.select([df.g < 3, df.g < 20], ["few", "many"], "rest")
    return df.assign(y=df.a * (1 + rng.normal(size=40)[df.g]) + rng.normal(size=600), row=df.index)


@pytest.mark.parametrize(
    ("treatments", "unit", "absorb", "tolerance"),
    [
        ("a + b", "row", None, 0.01),
        ("a + b", "g", None, 0.01),
        ("I(g < 3)", "g", None, 1e-9),
        ("arm", "g", None, 1e-9),
        ("I(1.0 * (g < 3) * (t > 6))", "g", ["g", "t"], 1e-9),
    ],
)
def test_the_covariance_is_that_of_leaving_out_each_unit(df, treatments, unit, absorb, tolerance):
    df = df[: 150 if unit == "row" else 600 if tolerance > 1e-6 else 345].assign(t=df.row % 15)
    df = df if absorb else df.sample(frac=0.8, random_state=0)
    res = drplm(f"y ~ {treatments} | 1", df, cluster=unit if unit == "g" else None, absorb=absorb)
    formula = f"y ~ {treatments}" + "".join(f" + C({name})" for name in absorb or [])
    fits = (smf.ols(formula, df[df[unit] != g]).fit() for g in df[unit].unique())
    left_out = np.array([fit.params[res.params.index] for fit in fits])
    expected = np.cov(left_out.T, ddof=0) * (len(left_out) - 1)
    assert_allclose(np.diag(res.cov_params()), np.diag(np.atleast_2d(expected)), rtol=tolerance)


@pytest.mark.parametrize("treated", [2, 5, 20])
def test_the_degrees_of_freedom_are_satterthwaites(df, treated):
    df = df.assign(a=df.a * (df.g < treated))
    x = (df.a - df.a.mean()).to_numpy()
    residual_maker, omega = np.eye(600) - np.outer(x, x) / (x @ x) - 1 / 600, x / (x @ x)
    parts = [omega * (df.g == g) for g in range(40)]
    units = np.array([part * (part @ part) / (part @ residual_maker @ part) for part in parts])
    omega = units @ residual_maker @ units.T
    res = drplm("y ~ a | 1", df, cluster="g")
    assert res.df_effective["a"] == pytest.approx(max(omega.trace() ** 2 / np.sum(omega**2), 1))


def test_two_equal_arms_of_clusters_have_their_number_less_two(df):
    res = drplm("y ~ I(g % 2) | 1", df, cluster="g")
    assert res.df_effective.item() == pytest.approx(38)


def test_each_effect_and_contrast_has_its_own(df):
    res = drplm("y ~ C(arm, Treatment('rest')) | x", df, cluster="g", learner="ols")
    few, many = res.df_effective
    assert few < 4 and many > 25
    assert_allclose(res.pvalues, 2 * stats.t.sf(abs(res.tvalues), [few, many]))
    assert_allclose(res.conf_int().T, stats.t.interval(0.95, [few, many], res.params, res.bse))
    assert_allclose(res.t_test().conf_int(), res.conf_int())
    assert f"degrees of freedom {few:.1f} for" in " ".join(str(res).split())
    other = drplm("y ~ arm | x", df, cluster="g", learner="ols")
    assert other.t_test([1, -1]).df_denom == pytest.approx(many, rel=1e-3)
    assert other.wald_test().df_denom == pytest.approx(res.wald_test().df_denom, rel=1e-3)
    assert res.wald_test().df_denom < 2 * 4
    assert res.wald_test([0, 1]).pvalue == pytest.approx(res.pvalues.iloc[1])


def test_many_restrictions_on_few_clusters_keep_their_size_or_are_refused():
    def fit(seed, columns):
        df = pd.DataFrame(np.random.default_rng(seed).normal(size=(240, columns + 1))).add_prefix(
            "a"
        )
        formula = f"a0 ~ {' + '.join(df.columns[1:])} | 1"
        return drplm(formula, df, cluster=np.arange(240) % 12)

    pvalues = [
        (res.wald_test().pvalue, res.score_test().pvalue) for res in (fit(s, 8) for s in range(60))
    ]
    assert (np.mean(np.less(pvalues, 0.05), axis=0) < 0.12).all()
    res = fit(0, 12)
    for test in res.wald_test, res.score_test:
        with pytest.raises(OptionError, match="only 11 degrees of freedom"):
            test()
    assert "cannot be tested at once" in " ".join(str(res).split())
    assert np.isfinite(res.t_test().pvalue).all()


def test_zeros_that_the_model_explains_are_no_events():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"g": np.arange(600) // 20, "a": rng.normal(size=600)})
    df["y"] = (df.g >= 18) * (1000 + df.a + rng.normal(size=600))
    exact, blurred = (
        drplm("y ~ a | 1", df.assign(y=df.y + e * df.index), absorb="g") for e in (0, 1e-9)
    )
    assert exact.bse["a"] == pytest.approx(blurred.bse["a"], rel=0.02)


def test_an_ordinary_interval_is_hardly_longer_than_the_textbooks():
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=list("yax"))
    table = drplm("y ~ a | x", df, learner="ols").compare()
    lengths = table.conf_high - table.conf_low
    assert 1 < lengths["dr"] / lengths["ols"] < 1.03


def events(in_arm, rest=60, seed=0):
    df = pd.DataFrame(
        {"x": np.random.default_rng(seed).normal(size=2000), "a": np.arange(2000) < 20}
    )
    return df.assign(y=1.0 * ((df.index < in_arm) | (df.index >= 2000 - rest))).sample(
        frac=1, random_state=0
    )


@pytest.mark.parametrize("outcome", ["y", "I(1 - y)", "I(y * (500 + 100 * x))"])
@pytest.mark.parametrize("rest", [6, 60])
def test_a_small_arm_without_events_does_not_look_certain(outcome, rest):
    res = drplm(f"{outcome} ~ a | x", events(0, rest))
    assert min(res.pvalues.item(), res.score_test().pvalue) > 0.3
    assert "Few rows that show the effect" in " ".join(str(res).split())
    if outcome == "y":  # the exact limit for none in 20
        assert res.conf_int().iloc[0, 1] > stats.beta.ppf(0.975, 1, 20) - rest / 1980


def test_a_small_arm_with_many_events_is_still_seen():
    df = events(10)
    res = drplm("y ~ a | x", df)
    assert max(res.pvalues.item(), res.score_test().pvalue) < 0.01
    assert res.bse.item() == pytest.approx(smf.ols("y ~ a + x", df).fit().HC3_se.iloc[1], rel=0.03)


def test_an_arm_without_events_widens_only_its_own_contrasts():
    df = events(0).assign(arm=lambda d: np.where(d.a, "a", np.where(d.index % 2, "b", "c")))
    res, ols = drplm("y ~ arm | x", df), smf.ols("y ~ arm + x", df).fit(cov_type="HC3")
    assert (res.bse > 0.09).all()
    assert res.t_test([1, -1]).sd == pytest.approx(ols.t_test([0, 1, -1, 0]).sd, rel=0.05)
