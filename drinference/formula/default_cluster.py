"""Which absorbed factor stands for a panel's units, whatever the order in which they are named."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..design import MIN_CLUSTERS, Array, Factor
from ..effects import Within, indicators

TIME_NAMES = {
    "t",
    "time",
    "date",
    "year",
    "yr",
    "quarter",
    "month",
    "week",
    "day",
    "period",
    "wave",
}
PERSISTENT = 3  # in standard errors of a correlation


def default_cluster(absorb: Sequence[Factor], time: str | None, a: Array, y: Array) -> list[Factor]:
    """Return the factor, or none if each has too few levels.

    Factors that are plainly time come last. Among the rest it is the one with the most levels,
    unless the outcome persists more clearly within another, as within a state from year to year.
    """
    usable = [factor for factor in absorb if factor.count >= MIN_CLUSTERS]
    usable = [factor for factor in usable if not is_time(factor, time)] or usable
    if len(usable) < 2:
        return usable
    left = Within([indicators([f.codes], [f.count]) for f in absorb], np.ones(len(y)))(
        np.column_stack([a, y])
    )
    left /= np.linalg.norm(left, axis=0) + 1e-300
    residuals = (
        left[:, -1] - left[:, :-1] @ np.linalg.lstsq(left[:, :-1], left[:, -1], rcond=None)[0]
    )

    def claim(unit: Factor) -> tuple[float, int, str]:
        persistence = (
            _persistence(residuals, unit, other) for other in absorb if other is not unit
        )
        return max(PERSISTENT, *persistence), unit.count, unit.name

    return [max(usable, key=claim)]


def is_time(factor: Factor, time: str | None) -> bool:
    """Say whether a factor is plainly the periods, or the cells of those and something else."""
    if isinstance(factor.levels, pd.MultiIndex):
        return any(_is_time(each.name, each, time) for each in factor.levels.levels)
    return _is_time(factor.name, pd.Index(factor.levels, tupleize_cols=False), time)


def _is_time(name: str, levels: pd.Index, time: str | None) -> bool:
    dated = isinstance(levels, pd.DatetimeIndex | pd.PeriodIndex)
    dated |= levels.dtype.kind in "iuf" and 1800 <= levels.min() <= levels.max() <= 2100
    return name == time or dated or name.lower() in TIME_NAMES


def _persistence(residuals: Array, unit: Factor, time: Factor) -> float:
    """Return the correlation between a unit's cells at successive levels, in standard errors."""
    rank = pd.factorize(pd.Index(time.levels, tupleize_cols=False), sort=True)[0]
    cells, cell = np.unique(unit.codes * time.count + rank[time.codes], return_inverse=True)
    sums, owner = np.bincount(cell, residuals), cells // time.count
    # Taking out a unit's mean leaves its cells correlated by -1 / (their number - 1).
    others = np.maximum(np.bincount(owner) - 1, 1)[owner[1:]]
    products = sums[1:] * sums[:-1] + (sums[1:] ** 2 + sums[:-1] ** 2) / 2 / others
    products = products[np.diff(owner) == 0]
    return round(float(products.sum() / (np.linalg.norm(products) + 1e-12)), 6)
