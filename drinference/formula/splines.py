"""The basis of s() as a treatment: its straight line, and then cubic B-splines."""

from typing import Any

import numpy as np
from scipy.linalg import null_space

from ..design import Array

DEGREE = 3
MOST_PIECES, ROWS_A_PIECE = 32, 16
MOST_WAVES, BINS_A_PIECE = 8, 6
LEAST_ROWS = 6  # in a piece near either end


class CurveBasis:
    """Until `fit` has placed the knots, it gives the line alone.

    `k` counts the functions with the constant. Without it there are about n^(1/5) pieces, doubled
    as often as `fit` is told. The ends are free: held straight, they would bias a curve that bends.
    """

    k: int | None = None
    centre: Array | None = None

    def __call__(self, x: Any, k: int | None = None) -> Array:
        x = np.asarray(x, dtype=float)
        if self.centre is None:
            self.k = k
            return x
        return self._functions(x, self.inner) - self.centre

    def fit(self, x: Array, weights: Array | None = None, doublings: int = 0) -> "CurveBasis":
        values, pieces = np.unique(x), 2 * max(round(len(x) ** 0.2 / 2), 1) * 2**doublings
        size = pieces + DEGREE if self.k is None else self.k
        if size != int(size) or min(size, len(values)) < 3:
            raise ValueError("a curve needs a k of 3 or more, and as many different values")
        most = min(MOST_PIECES, len(x) / ROWS_A_PIECE, len(values) - DEGREE)
        self.can_double = self.k is None and 2 * pieces <= most
        size = min(int(size), len(values))
        self.degree, self.ends, self.middle = min(DEGREE, size - 1), values[[0, -1]], x.mean()
        self.inner = _inner_knots(x, values, size - 1 - self.degree)
        inside = values[(values >= np.quantile(x, 0.01)) & (values <= np.quantile(x, 0.99))]
        self.grid = inside if len(inside) <= 50 else np.linspace(inside[0], inside[-1], 50)
        functions = self._functions(x, self.inner)
        self.centre = np.average(functions, axis=0, weights=weights)
        self.shapes = _shapes(functions[x.argsort()])
        return self

    def halving(self) -> Array | None:
        """Return R, where Rθ = 0 if half of the pieces would do, or None if they cannot double."""
        if not self.can_double:
            return None
        edges = np.r_[self.ends[0], self.inner, self.ends[1]]
        points = np.linspace(edges[:-1], edges[1:], DEGREE + 1).ravel()
        fine, coarse = (self._functions(points, knots) for knots in (self.inner, self.inner[1::2]))
        fine, coarse = fine - fine.mean(axis=0), coarse - coarse.mean(axis=0)
        scale = fine.std(axis=0)
        within = np.linalg.lstsq(fine / scale, coarse / coarse.std(axis=0), rcond=None)[0]
        return null_space(within.T).T * scale

    def bins(self, x: Array) -> Array:
        """Cut x at its quantiles, into a few bins for each piece."""
        edges = np.quantile(x, np.linspace(0, 1, BINS_A_PIECE * (len(self.inner) + 1) + 1)[1:-1])
        return np.searchsorted(edges, x)

    def _functions(self, x: Array, inner: Array) -> Array:
        """Return the line and all but the two outer B-splines, which go on straight at the ends."""
        from scipy.interpolate import BSpline  # slow to import

        knots = np.r_[[self.ends[0]] * self.degree, self.ends[0], inner, self.ends[1]]
        knots = np.r_[knots, [self.ends[1]] * self.degree]
        splines = BSpline(knots, np.eye(len(knots) - self.degree - 1)[:, 1:-1], self.degree)
        inside = x.clip(*self.ends)
        # The chord from the middle, because the tangent at an end rests on very few rows.
        chords = (splines(self.ends) - splines(self.middle)) / (self.ends - self.middle)[:, None]
        slopes = chords[(x > inside).astype(int)]
        return np.column_stack([x, splines(inside) + (x - inside)[:, None] * slopes])


def _shapes(functions: Array) -> dict[str, Array]:
    """Return R for each shape, where Rθ = 0 if the curve has it. The rows are in the order of x.

    The restrictions are the curve's products with slow waves in the rank of x. A test of every
    coefficient would be only as strong as the few rows at either end.
    """
    n, size = functions.shape
    count = min(max(2 * size // 3, 2), MOST_WAVES)
    waves = np.cos(np.pi * np.arange(1, count + 1)[:, None] * (np.arange(n) + 0.5) / n)
    centred = functions - functions.mean(axis=0)
    line = centred[:, 0]
    bends = centred - np.outer(line, line @ centred / (line @ line))
    return {"flat": waves @ centred / n, "straight": waves[1:] @ bends / n}


def _inner_knots(x: Array, values: Array, count: int) -> Array:
    """Return knots at quantiles that crowd towards the ends, where the rows lie far apart.

    With two distinct values beyond each outer knot, the rows can tell all the functions apart.
    """
    if not count:
        return np.empty(0)
    allowed, places = values[2:-2], np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2
    least = np.arange(1, count + 1) * min(LEAST_ROWS / len(x), 1 / (count + 1))
    places = places.clip(least, 1 - least[::-1])
    knots = np.unique(np.quantile(x, places, method="nearest").clip(allowed[0], allowed[-1]))
    if len(knots) == count:
        return knots
    # Many rows share a value, such as 0.
    return allowed[((np.arange(count) + 0.5) * len(allowed) / count).astype(int)]
