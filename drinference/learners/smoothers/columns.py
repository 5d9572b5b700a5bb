"""The controls in a form that does not depend on their units, their origin or one wild value."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from ...design import Array, Controls, drawn

FENCE = 3  # times the width of the middle 98%
FILL = 1000  # times the range of the other values
MAX_ANCESTORS = 30
TRIAL_ROWS = 5000
FAINT = 1e-8  # of a column's variance: a Gram matrix keeps only half the digits of so small a part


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
        self._separate(x)
        for j in range(self.p):
            self._find_outliers(j, self._standard(x, [j])[0])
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

    def _standard(self, x: Array, columns: Sequence[int]) -> Array:
        """Return some columns before any cut."""
        needed = set(columns)
        for j in reversed(self._adjustments):
            needed.update(self._adjustments[j][0] if j in needed else ())
        z = {j: (x[:, j] - self.centre[j]) / self.scale[j] for j in needed}
        for j, (others, slopes, spread) in self._adjustments.items():
            if j in needed:
                z[j] = (z[j] - slopes @ np.array([z[i] for i in others])) / spread
        return np.array([z[j] for j in columns])

    def _separate(self, x: Array) -> None:
        """Replace a column that earlier ones all but determine by what they leave of it.

        The minutes between two timestamps would otherwise be lost to rounding.
        """
        if not 1 < self.p < len(x) / 2:
            return
        for rows in x[:: len(x) // (TRIAL_ROWS + 10 * self.p) + 1], x:
            z = self._standard(rows, range(self.p))
            gram = z @ z.T / len(rows)
            # The ridge lets Cholesky pass a dependent column, and keeps the columns in order.
            pivots = lapack.dpotrf(gram + FAINT / 100 * np.eye(self.p))[0].diagonal() ** 2
            faint = (pivots < FAINT * (1 + self.p)) & z.any(axis=1)
            if not faint.any():
                return
        others = np.flatnonzero(~faint & z.any(axis=1)).tolist()
        for j in np.flatnonzero(faint).tolist():
            if j in self._adjustments:
                continue
            known, slopes = z[others], np.zeros(len(others))
            for _ in range(2):  # the second pass mends the rounding of the first
                left = z[j] - slopes @ known
                slopes += np.linalg.solve(gram[np.ix_(others, others)], known @ left / len(x))
            left = z[j] - slopes @ known
            rounding = _rounding(x[:, j]) / self.scale[j]
            rounding += abs(slopes) @ [_rounding(x[:, i]) / self.scale[i] for i in others]
            if (spread := float(left.std())) > 10 * rounding:
                self._adjustments[j] = (others.copy(), slopes, spread)
                z[j] = left / spread
                gram[j] = gram[:, j] = z @ z[j] / len(x)
                others.append(j)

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
        def fences(values: Array, widths: float) -> tuple[float, float]:
            bulk = _without_fill(values)
            tail = max(len(bulk) // 100, 1)
            low, high = np.partition(bulk, [tail, -1 - tail])[[tail, -1 - tail]]
            return low - widths * (high - low), high + widths * (high - low)

        # Most columns lie well inside the fences of a few rows.
        low, high = fences(drawn(column), FENCE / 2)
        if low <= column.min() and column.max() <= high:
            return
        low, high = fences(column, FENCE)
        near = (column >= low) & (column <= high)
        if high - low > 1e-12 and not near.all():
            low, high = column[near].min(), column[near].max()
            inside = np.clip(column, low, high)
            excess = float(np.sqrt(np.mean((column - inside) ** 2)))
            self._cuts[j] = (low, high, inside.mean(), inside.std(), excess)


def _rounding(column: Array) -> float:
    """Return the size of a column's rounding error. Stata's files hold fractions as float32."""
    some = column[:TRIAL_ROWS]
    single = (some % 1).any() and abs(some).max() < 1e30 and (some.astype("f4") == some).all()
    return float(np.finfo("f4" if single else "f8").eps * np.sqrt(np.mean(some**2)))


def _without_fill(column: Array) -> Array:
    """Leave out a code such as 999999, which may fill too many rows for the fence to see it."""
    for sign in (1, -1):
        end = (sign * column).max()
        rest = column[sign * column < end]
        if len(rest) > 2 and 0 < FILL * np.ptp(rest) < end - (sign * rest).max():
            column = rest
    return column
