"""A small panel, and the classical fit that must equal statsmodels'."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from patsy import EvalEnvironment

from drinference import DRPLM

N = 240


def panel():
    """30 firms over 8 years, in an index that is neither sorted nor numbered from 0."""
    rng = np.random.default_rng(0)
    x, z, noise, e = rng.normal(size=(4, N))
    df = pd.DataFrame({"x": x, "z": z, "d": 0.7 * x + noise, "pos": rng.uniform(1, 5, N)})
    df = df.assign(firm=np.arange(N) // 8, year=np.arange(N) % 8, flag=rng.random(N) < 0.5)
    df = df.assign(g=rng.choice(["a", "b", "c"], N), arm=rng.choice(["no", "yes"], N))
    df["y"] = df.d + df.x * (1 + df.flag) + (df.arm == "yes") + e
    return df.set_axis(rng.permutation(N) + 1000)


def holed(df, **steps):
    """Return the frame with every so many values of some columns missing."""
    rows = np.arange(len(df))
    return df.assign(**{name: df[name].mask(rows % step == 3) for name, step in steps.items()})


def fit(formula, data, **keywords):
    keywords = {"learner": "ols", "folds": 1, "method": "dml", **keywords}
    return DRPLM.from_formula(formula, data, eval_env=EvalEnvironment.capture(1), **keywords).fit()


def ols(formula, data, **keywords):
    return smf.ols(formula.replace(" | ", " + "), data, eval_env=2, **keywords).fit()


def assert_ols(ours, theirs):
    """Check the rows used, and each coefficient by its name."""
    assert ours.resid.index.tolist() == theirs.resid.index.tolist()
    np.testing.assert_allclose(ours.params, theirs.params[ours.params.index], rtol=1e-6)


def assert_same(first, second):
    assert first.nobs == second.nobs
    np.testing.assert_allclose(first.params, second.params, rtol=1e-6)
    np.testing.assert_allclose(first.bse, second.bse, rtol=1e-6)
