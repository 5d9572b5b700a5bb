"""The controls in a form that does not depend on their units, their origin or one wild value."""

import numpy as np

from ..design import Array, Controls

FENCE = 3  # times the width of the middle 98%
MAX_ANCESTORS = 30


class Columns:
    """Maps control rows x, (n, p), to z, (p + e, n).

    The first p rows of z are the standardised controls, with far outliers pulled in. The last e
    hold what was cut off. A model that includes them fits an outlier without bending for it.
    """

    def __init__(self, controls: Controls) -> None:
        x = controls.values
        self.p = x.shape[1]
        self.centre = x.mean(axis=0)
        self.scale = np.array([column.std() or np.inf for column in x.T])
        self._adjustments: dict[int, tuple[list[int], Array, float]] = {}
        # For each column with outliers: its limits, its new centre and scale, and the excess's.
        self._cuts: dict[int, tuple[float, float, float, float, float]] = {}
        for j, parents in enumerate(controls.parents):
            if parents:
                self._adjust(x, j, controls.parents)
        for j in range(self.p):
            others = self._adjustments[j][0] if j in self._adjustments else []
            self._find_outliers(j, self._standard(x, [*others, j])[-1])
        self.excess = {j: self.p + i for i, j in enumerate(self._cuts)}

    def __call__(self, x: Array) -> Array:
        z = np.empty((self.p + len(self._cuts), len(x)))
        np.subtract(x.T, self.centre[:, None], out=z[: self.p])
        z[: self.p] /= self.scale[:, None]
        for j, (others, slopes, spread) in self._adjustments.items():
            z[j] = (z[j] - slopes @ z[others]) / spread
        for j, (low, high, centre, spread, excess_spread) in self._cuts.items():
            inside = np.clip(z[j], low, high)
            z[self.excess[j]] = (z[j] - inside) / excess_spread
            z[j] = (inside - centre) / spread
        return z

    def rejoin(self, j: int) -> tuple[float, float]:
        """Return the weights of z[j] and of its excess that give the column back whole."""
        return self._cuts[j][3], self._cuts[j][4]

    def spread(self, j: int) -> float:
        """Return the units of column j that make one of z[j], if the column is not a product."""
        return self.scale[j] * (self._cuts[j][3] if j in self._cuts else 1)

    def _standard(self, x: Array, columns: list[int]) -> Array:
        """Return some columns before any cut. Each must come after those it was adjusted for."""
        z = ((x[:, columns] - self.centre[columns]) / self.scale[columns]).T.copy()
        for i, j in enumerate(columns):
            if j in self._adjustments:
                others, slopes, spread = self._adjustments[j]
                z[i] = (z[i] - slopes @ z[[columns.index(other) for other in others]]) / spread
        return z

    def _adjust(self, x: Array, j: int, parents: tuple[tuple[int, ...], ...]) -> None:
        """Take from x² or x:z the lower terms that a shift of x would add to it."""
        own = set(parents[j])
        others = [*parents[j], *(i for i in self._adjustments if own >= set(parents[i]))]
        if len(others) > MAX_ANCESTORS:  # the dummies of a factor, which have no origin to shift
            return
        z, column = self._standard(x, others), self._standard(x, [j])[0]
        slopes = np.linalg.lstsq(z.T, column, rcond=1e-10)[0]
        spread = float(np.std(column - slopes @ z))
        self._adjustments[j] = (others, slopes, spread if spread > 1e-11 else np.inf)

    def _find_outliers(self, j: int, column: Array) -> None:
        if max(column.max(), -column.min()) < FENCE:  # in standard deviations, so none is far
            return
        tail = max(len(column) // 100, 1)
        low, high = np.partition(column, [tail, -1 - tail])[[tail, -1 - tail]]
        reach = FENCE * (high - low)
        near = (column >= low - reach) & (column <= high + reach)
        if reach > 1e-13 and not near.all():
            low, high = column[near].min(), column[near].max()
            inside = np.clip(column, low, high)
            excess = float(np.sqrt(np.mean((column - inside) ** 2)))
            self._cuts[j] = (low, high, inside.mean(), inside.std(), excess)
