"""Designs drawn at random, beside statsmodels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from drinference import drplm

TERMS = [
    *("z", "x:z", "flag/x", "I(z > 0):x", "flag:other", "I(x**2)", "z + I(z**2) + I(z**3)"),
    *("C(t)", "C(sector)", "C(sector, Sum)*z", "C(unit)", "C(unit, Helmert)", "C(unit):t"),
    *("C(state)", "C(state):C(t)", "C(state):x", "C(sector):flag", "DUMMIES"),
]


class Case(NamedTuple):
    controls: str
    data: pd.DataFrame
    keywords: dict
    ols: object


def draw(seed):
    """Units are nested in states, and periods and sectors cross them. The truth is as written."""
    rng = np.random.default_rng(seed)
    units = rng.integers(70, 110)
    unit = np.repeat(np.arange(units), rng.integers(5, 10, units))
    n = len(unit)
    df = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "z"]).assign(unit=unit)
    df = df.assign(state=unit % rng.integers(15, 30), t=df.groupby("unit").cumcount())
    df = df.assign(sector=np.minimum(rng.geometric(rng.choice([0.1, 0.5]), n), 25))
    df = df.assign(flag=rng.random(n) < 0.4, other=rng.random(n) < 0.5, w=rng.uniform(0.5, 2, n))
    dummies = pd.get_dummies(df[rng.choice(["unit", "state", "sector"])], prefix="is", dtype=int)
    df = df.join(dummies)
    controls = " + ".join(["x", *rng.choice(TERMS, rng.integers(1, 4), replace=False)])
    controls = controls.replace("DUMMIES", " + ".join(dummies.columns[rng.integers(2) :]))
    keywords = {
        "cluster": [None, "unit", "state"][rng.integers(3)],
        "weights": [None, "w"][rng.integers(2)],
        "absorb": [None, None, "unit", ["state", "sector"]][rng.integers(4)],
    }
    absorbed = "".join(f" + C({name})" for name in np.atleast_1d(keywords["absorb"]) if name)
    x = np.asarray(patsy.dmatrix(controls + absorbed, df))
    basis, sizes, _ = np.linalg.svd(x, full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    m = basis @ rng.normal(size=basis.shape[1])
    df["d"] = m / m.std() + rng.normal(size=n)
    df["y"] = df.d + 2 * m / m.std() + rng.normal(size=n)
    model = sm.WLS(df.y.to_numpy(), np.c_[df.d, basis], df.w if keywords["weights"] else 1.0)
    return Case(controls, df, keywords, model.fit())


@pytest.mark.parametrize("seed", range(40))
def test_the_classical_settings_give_least_squares(seed):
    controls, df, keywords, ols = draw(seed)
    res = drplm(f"y ~ d | {controls}", df, learner="ols", folds=1, method="dml", **keywords)
    assert res.params["d"] == pytest.approx(ols.params[0], rel=1e-7)
    assert_allclose(res.resid, ols.resid[res.resid.index], atol=1e-6)
    assert_allclose(res.predict(df.loc[res.resid.index]), res.fittedvalues, atol=1e-6)
    if not keywords["cluster"] and not keywords["absorb"]:
        assert res.bse["d"] == pytest.approx(ols.HC0_se[0] * (1 - 1 / len(df)) ** -0.5)


@pytest.mark.parametrize("seed", range(40, 80))
def test_the_default_stays_near_least_squares(seed):
    controls, df, keywords, ols = draw(seed)
    res = drplm(f"y ~ d | {controls}", df, **keywords)
    assert res.params["d"] == pytest.approx(ols.params[0], abs=ols.bse[0])
    twin = drplm(f"y ~ d | {controls}", df, learner="ols", folds=1, method="dml", **keywords)
    assert 0.9 < res.bse["d"] / twin.bse["d"] < 1.5
