"""Curves among the treatments."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose
from ordinary import assert_same, fit

from drinference import DRPLM, FormulaError, OptionError, drplm

matplotlib.use("agg")


def sample(seed=0, n=2000):
    rng = np.random.default_rng(seed)
    x, z, shock, noise = rng.normal(size=(4, n))
    df = pd.DataFrame({"x": x, "z": z, "dose": x**2 / 2 + shock, "rest": x**2 + noise})
    return df.assign(a=1 * (shock + abs(x) > 0.8), arm=rng.choice(list("abc"), n))


def test_the_classical_curve_is_a_cubic_spline():
    df = sample().assign(y=lambda f: np.tanh(f.dose) + f.rest)
    places = (1 - np.cos(np.pi * np.arange(1, 4) / 4)) / 2
    knots = np.quantile(df.dose, places, method="nearest")
    ols = smf.ols(f"y ~ bs(dose, knots={knots.tolist()}) + x", df).fit()
    at = np.linspace(df.dose.min(), df.dose.max(), 7)
    res = pickle.loads(pickle.dumps(fit("y ~ s(dose, k=7) | x", df)))
    level = ols.predict(df.assign(x=0)).mean()
    assert_allclose(
        res.curve(at).estimate,
        ols.predict(pd.DataFrame({"dose": at, "x": 0 * at})) - level,
        atol=1e-8,
    )
    assert list(res.curve(1.5)) == list(res.tidy())
    assert_allclose(res.predict(df), ols.fittedvalues, atol=1e-8)


@pytest.mark.parametrize("shape", ["flat", "straight", "bent"])
@pytest.mark.parametrize("formula", ["s(dose)", "a + a:s(z)", "a*s(z)", "a:s(z)"])
def test_the_band_holds_the_curve_and_the_tests_tell_its_shape(formula, shape):
    f = {"flat": np.ones_like, "straight": np.positive, "bent": np.cos}[shape]
    df = sample()
    df["y"] = df.rest + (f(df.dose) if "dose" in formula else df.a * f(df.z))
    res = drplm(f"y ~ {formula} | x + z", df, repeats=1)
    band = res.curve(joint=True, alpha=0.01)
    truth = f(band.index) - (f(df.dose).mean() if "dose" in formula else 0)
    assert ((band.conf_low < truth) & (truth < band.conf_high)).all()
    assert (res.curve(joint=True).conf_high > res.curve().conf_high).all()
    assert (res.curve_test("flat").pvalue < 0.01) == (shape != "flat")
    assert (res.curve_test("straight").pvalue < 0.01) == (shape == "bent")


@pytest.mark.parametrize(
    ("n", "shape", "doubles"),
    [
        (6000, np.square, False),
        (1000, lambda d: 2 * np.tanh(2 * d), True),
        (1000, np.exp, None),
        (1000, lambda d: np.sin(4 * d) / 2, True),
    ],
    ids=["square", "levels off", "takes off", "a wave that two bases miss"],
)
def test_the_band_covers_a_smooth_curve(n, shape, doubles):
    covered, doubled = [], []
    for seed in range(6):
        x, shock, noise = np.random.default_rng(seed).normal(size=(3, n))
        df = pd.DataFrame({"x": x, "dose": x / 2 + shock})
        df["y"] = shape(df.dose) + np.sin(x) + noise
        res = drplm("y ~ s(dose) | x", df, repeats=1)
        band = res.curve(joint=True)
        truth = shape(band.index) - shape(df.dose).mean()
        covered.append(((band.conf_low < truth) & (truth < band.conf_high)).all())
        doubled.append(len(res.params) > len(DRPLM.from_formula("y ~ s(dose) | x", df).exog_names))
    assert sum(covered) >= 5 and doubles in (None, sum(doubled) > 3)


def test_a_basis_that_grew_serves_every_later_call():
    df = sample(n=1000).assign(y=lambda f: 3 * np.sin(3 * f.dose) + f.rest, g=np.arange(1000) // 50)
    res = drplm("y ~ s(dose) | x", df, repeats=1)
    assert len(res.params) > 10
    assert_same(res.fit(cluster="g"), drplm("y ~ s(dose) | x", df, repeats=1, cluster="g"))
    assert (pickle.loads(pickle.dumps(res)).predict(df) - df.y).abs().median() < 1
    assert len(drplm("y ~ s(dose, k=5) | x", df, repeats=1).params) == 4


def test_each_arm_has_its_curve_and_its_plot():
    df = sample().assign(y=lambda f: f.rest + (f.arm == "c") * f.z**2)
    res = drplm("y ~ arm + arm:s(z) | x + z", df, repeats=1)
    assert res.curve_test("flat", "arm[T.b]:s(z)").pvalue > 0.01
    line = res.plot_effects("arm[T.c]:s(z)").lines[-1]
    assert_allclose(line.get_ydata(), line.get_xdata() ** 2, atol=0.8)
    assert "H0: arm[T.c]:s(z) is straight" in str(res)
    pyplot.close("all")


def test_a_dose_that_is_mostly_zero_or_has_few_values():
    df = sample().assign(y=lambda f: f.rest)
    assert len(fit("y ~ s(dose.clip(1.5)) | x", df).params) == 6
    assert len(fit("y ~ s(dose.round().clip(0, 2)) | x", df).curve()) == 3
    with pytest.raises(FormulaError, match="3 or more"):
        fit("y ~ s(a) | x", df)
    with pytest.raises(OptionError, match="no curve"):
        fit("y ~ a | s(x)", df).curve()


def test_dropped_rows_and_weights_keep_the_level_an_average():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"x": rng.normal(size=900), "a": rng.normal(size=900)})
    df = df.assign(y=df.a * (1 + df.x), w=np.exp(df.x)).assign(y=lambda f: f.y.where(f.x > 0))
    df["y"] += 1e-3 * rng.normal(size=900)
    kept, formula = df.dropna(), "y ~ a + a:s(x) | x"
    assert_same(fit(formula, df), fit(formula, kept))
    weighted = fit(formula, df).fit(weights="w")
    assert weighted.params["a"] == pytest.approx(1 + np.average(kept.x, weights=kept.w), abs=1e-3)
