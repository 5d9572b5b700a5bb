"""Predictions beyond the rows that trained a fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from drinference import drplm
from drinference.learners.smoothers.edges import held_at_edges


def stones(seed, n):
    """Weight all but fixes length and width, and the price is far from a line in any."""
    rng = np.random.default_rng(seed)
    weight = rng.lognormal(0, 0.5, n)
    sizes = weight ** (1 / 3) * (1 + 0.01 * rng.normal(size=(2, n)))
    df = pd.DataFrame({"weight": weight, "length": sizes[0], "width": sizes[1]})
    df["a"] = 1 * (df.length > df.width * rng.normal(1, 0.02, n))
    return df.assign(y=df.a + 10 * weight**2 * rng.lognormal(0, 0.1, n))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("odd", [{"width": 10}, {"length": 0}, {"weight": 50}, {"weight": 0.3}])
def test_an_impossible_row_is_priced_about_as_by_ols(seed, odd):
    df = stones(seed, 800)
    res, new = drplm("y ~ a | weight + length + width", df), df[:50].assign(**odd)
    ols = smf.ols("y ~ a + weight + length + width", df).fit()
    assert abs(res.predict(new) - ols.predict(new)).max() < np.ptp(df.y)
    fresh = stones(9, 2000)
    assert (
        abs(res.predict(fresh) - fresh.y).mean() < 0.75 * abs(ols.predict(fresh) - fresh.y).mean()
    )


def test_the_fit_is_kept_on_its_rows_and_goes_on_along_its_line():
    x = np.random.default_rng(0).uniform(-1, 2, (2000, 2))

    def fitted(rows, units):
        return rows[:, 0] ** 3 + 2 * rows[:, 1]

    held, slopes = held_at_edges(fitted, x), np.polyfit(x[:, 0], x[:, 0] ** 3, 1)
    assert_allclose(held(x, None), fitted(x, None), atol=1e-9)
    far = held(np.array([[10, 0], [11, 0], [10, 50], [10, 51]]), None)
    assert_allclose(np.diff(far)[::2], [slopes[0], 2], rtol=0.02)


def test_a_large_part_along_a_dummy_does_not_tilt_the_line():
    """Beside fixed effects a fit is right only up to them, and that part can be of any size."""
    rng = np.random.default_rng(0)
    length = rng.normal(size=1000)
    x = np.column_stack([length, length + 0.03 * rng.normal(size=1000), rng.random(1000) < 0.05])
    held = held_at_edges(lambda rows, units: rows[:, 1] + 1e6 * rows[:, 2], x)
    assert_allclose(held(np.array([[0, 50, 0]]), None), 50, rtol=1e-4)
