"""A lagged outcome beside the units' fixed effects, whose slope has Nickell's (1981) bias."""

from typing import NamedTuple

import numpy as np

from ..design import Array, Design
from ..fit import Fit

MOST_ROWS = 20_000
MOST_UNLIKE = 0.25  # how often a lag differs from the row before, as at a gap, beside chance


class Lagged(NamedTuple):
    name: str
    periods: float  # of a unit, on average
    slope: float  # within the units
    error: float  # of that slope

    @property
    def bias(self) -> float:
        return -(1 + self.slope) / max(self.periods - 1, 1)


def lagged_outcome(fit: Fit) -> Lagged | None:
    """Find a column that holds the outcome of a unit's row before, however it was made."""
    design, effects = fit.observed, fit.effects
    blocks = (block for block, name in zip(effects.blocks, effects.names) if name)
    factors = [block.indices for block in blocks if (np.diff(block.indptr) == 1).all()]
    for units in factors[:3]:
        rows = np.flatnonzero(units % (design.n // MOST_ROWS + 1) == 0)
        orders = [design.time.periods] if design.time else _orders(design)
        for order in orders:
            if found := _lag_in(design, units, rows[np.lexsort([order[rows], units[rows]])]):
                return found
    return None


def _orders(design: Design) -> list[Array]:
    """Without time=, the periods may be in the order of the rows or of any absorbed factor."""
    sortable = (f for f in design.absorb if f.levels.dtype.kind in "iufM")
    return [np.arange(design.n), *(f.levels.argsort().argsort()[f.codes] for f in sortable)]


def _lag_in(design: Design, units: Array, rows: Array) -> Lagged | None:
    follows = units[rows[1:]] == units[rows[:-1]]
    now, earlier = rows[1:][follows], rows[:-1][follows]
    before = design.y[earlier]
    if len(now) < 10:
        return None
    group = np.unique(units[now], return_inverse=True)[1]

    def within(values: Array) -> Array:
        return values - (np.bincount(group, values) / np.bincount(group))[group]

    by_chance = np.mean(before != np.random.default_rng(0).permutation(before))
    for columns in design.treatments, design.controls:
        for name, column in zip(columns.names, columns.values.T):
            # In a growth regression, the outcome is the change in the column's next value.
            for growth in 0, 1:
                unlike = ~np.isclose(column[now], before + growth * column[earlier], rtol=1e-6)
                if unlike.mean() < MOST_UNLIKE * by_chance and (lag := within(column[now])).any():
                    slope = growth + lag @ within(design.y[now]) / (lag @ lag)
                    slope, periods = float(np.clip(slope, -1, 1)), design.n / len(np.unique(units))
                    return Lagged(name, periods, slope, ((1 - slope**2) / design.n) ** 0.5)
    return None
