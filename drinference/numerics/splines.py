"""Natural cubic splines."""

import numpy as np

from ..design import Array


def distinct(values: Array) -> Array:
    """Return the sorted distinct values of a standardised column, rounding error aside."""
    ordered = np.sort(values)
    return ordered[np.r_[True, np.diff(ordered) > 1e-9]]


def quantile_knots(distinct: Array, df: int) -> Array:
    """Return df + 1 knots, evenly spread over some sorted distinct values."""
    if len(distinct) <= df + 1:
        return distinct
    position = np.linspace(0, len(distinct) - 1, df + 1)
    below = np.minimum(position.astype(int), len(distinct) - 2)
    return distinct[below] + (position - below) * (distinct[below + 1] - distinct[below])


class Splines:
    """Cubic splines that are straight beyond their knots.

    They are the cardinal ones, each 1 at its own knot and 0 at the others. If `penalised`, they
    leave out straight lines, and the sum of their squared coefficients is ∫ f''². `only` marks
    the knots whose splines are wanted.
    """

    def __init__(self, knots: Array, penalised: bool = False, only: Array | None = None) -> None:
        self.knots, self.widths = knots, np.diff(knots)
        h, values = self.widths, np.eye(len(knots))
        self._per_width, self._bends, self._small = 1 / h, h * h / -6, np.min_scalar_type(len(h))
        # With γ for f'' at the inner knots, ∫ f''² = γ' B γ, and B γ is the change in slope there.
        band = np.diag((h[:-1] + h[1:]) / 3) + np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
        changes = np.diff(np.diff(values, axis=0) / h[:, None], axis=0)
        if penalised:
            values = np.linalg.pinv(changes, rcond=1e-15) @ np.linalg.cholesky(band)
        second = np.zeros_like(values)
        second[1:-1] = np.linalg.solve(band, changes @ values)
        self.at_knots = np.vstack([values, second]).T[slice(None) if only is None else only]

    def __len__(self) -> int:
        return len(self.at_knots)

    def slope(self, x: Array, beta: Array) -> Array:
        """Return the derivative of the spline that has the coefficients beta."""
        values, second = np.split(beta @ self.at_knots, 2)
        left = np.searchsorted(self.knots[1:-1], x)
        width = self.widths[left]
        t = np.clip((x - self.knots[left]) / width, 0, 1)
        bend = (1 - 3 * (1 - t) ** 2) * second[left] + (3 * t * t - 1) * second[left + 1]
        return np.diff(values)[left] / width + width * bend / 6

    def __call__(self, x: Array) -> Array:
        """Interpolate from the values and second derivatives at the two nearest knots."""
        count, n = len(self.knots), len(x)
        # Counting is faster than bisection with so few knots.
        passed = (x > self.knots[1:-1, None]).view(np.uint8)
        left = passed.sum(axis=0, dtype=self._small).astype(np.intp)
        t = (x - self.knots.take(left)) * self._per_width.take(left)
        inside = np.minimum(np.maximum(t, 0), 1)
        # The cubic parts, which beyond the ends go on along their tangents.
        bend = (t + inside * (inside - 2 * t)) * self._bends.take(left)
        weights, place = np.zeros((2, count * n)), left * n + np.arange(n)
        weights[0][place], weights[0, n:][place] = 1 - t, t
        weights[1][place], weights[1, n:][place] = bend * (2 - inside), bend * (1 + inside)
        return self.at_knots @ weights.reshape(2 * count, n)
