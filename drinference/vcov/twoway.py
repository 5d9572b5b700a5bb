"""Rows that depend on each other within either of two groupings, such as firms and years."""

import numpy as np

from ..design import Array, Design, Factor, crossed
from ..fixed_effects import FixedEffects
from .base import Vcov
from .clusters import Clusters


class TwoWayClusters(Vcov):
    """V = V₁ + V₂ - V₁₂ (Cameron, Gelbach and Miller 2011), with t on the fewer clusters, less 1.

    The difference can come out too small, or negative. So the jackknife is at least V₁ and V₂, as
    MacKinnon, Nielsen and Webb propose, and so is the textbook variance where it is not positive.
    """

    name = "cluster"

    def __init__(self, design: Design, effects: FixedEffects, absorbed_share: float = 0) -> None:
        super().__init__(design.w, absorbed_share)
        first, second = design.clusters
        cells = Factor("both", crossed(first.codes, second.codes))
        self.ways = [Clusters(design, effects, way, absorbed_share) for way in (first, second)]
        self.cells = Clusters(design, effects, cells, absorbed_share)
        self.description = f"clustered by {first.name} and by {second.name}"
        self.count, self.df = max(w.count for w in self.ways), min(w.df for w in self.ways)

    def meat(self, rows: Array, by_count: bool) -> Array:
        return self._combined(*(way.meat(rows, by_count) for way in (*self.ways, self.cells)))

    def covariance(self, rows: Array) -> Array:
        return self._combined(*(way.covariance(rows) for way in (*self.ways, self.cells)))

    @staticmethod
    def _combined(first: Array, second: Array, cells: Array) -> Array:
        both = first + second - cells
        positive = np.linalg.eigvalsh(_whitened(both, first + second)[0])[:, :1, None] > 0
        return np.where(positive, both, _at_least(both, first, second))

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        first, second = (way.jackknife(influence, z, v) for way in self.ways)
        # A cell has next to no leverage, so its sandwich serves, and errs on the safe side.
        return _at_least(first + second - self.cells.covariance(influence), first, second)

    def effective_df(self, omega: Array) -> float:
        return min(way.effective_df(omega) for way in self.ways)

    def unit_sums(self, squares: Array) -> Array:
        return np.maximum(*(way.unit_sums(squares) for way in self.ways))


def _whitened(matrices: Array, scales: Array) -> tuple[Array, Array]:
    """Return the matrices in coordinates where the scales are the identity, and the way back."""
    back = np.linalg.cholesky(scales + 1e-12 * scales * np.eye(scales.shape[-1]))
    return np.linalg.solve(back, np.linalg.solve(back, matrices).swapaxes(1, 2)), back


def _at_least(both: Array, first: Array, second: Array) -> Array:
    """Raise a covariance until no combination of the effects has more variance in either way."""

    def greater(a: Array, b: Array) -> Array:
        excess, back = _whitened(b - a, first + second)
        spread, axes = np.linalg.eigh(excess)
        rise = back @ axes * np.sqrt(spread.clip(0))[:, None]
        return a + rise @ rise.swapaxes(1, 2)

    return greater(both, greater(first, second))
