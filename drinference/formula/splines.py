"""The basis of s() as a treatment: its straight line, and then natural cubic splines."""

from typing import Any

import numpy as np

from ..design import Array
from ..splines import Splines


class NaturalSpline:
    """Until `fit` has placed the knots, it gives the line alone.

    `k` counts the knots. By default it grows as n^(1/5), so that what the basis misses stays small
    beside the standard error.
    """

    k: int | None = None
    centre: Array | None = None

    def __call__(self, x: Any, k: int | None = None) -> Array:
        x = np.asarray(x, dtype=float)
        if self.centre is None:
            self.k = k
            return x
        return self._functions(x) - self.centre

    def fit(self, x: Array, weights: Array | None = None) -> "NaturalSpline":
        values, count = np.unique(x), 2 + round(len(x) ** 0.2) if self.k is None else self.k
        if count != int(count) or min(count, len(values)) < 3:
            raise ValueError("a curve needs 3 or more knots, and as many different values")
        places = np.linspace(0.025, 0.975, min(int(count), len(values)))
        self.knots = np.unique(np.quantile(x, places, method="nearest"))
        if len(self.knots) < len(places):  # many rows share a value, such as 0
            self.knots = np.unique(np.quantile(values, places, method="nearest"))
        inside = values[(values >= np.quantile(x, 0.01)) & (values <= np.quantile(x, 0.99))]
        self.grid = inside if len(inside) <= 50 else np.linspace(inside[0], inside[-1], 50)
        self.centre = np.average(self._functions(x), axis=0, weights=weights)
        return self

    def _functions(self, x: Array) -> Array:
        return np.column_stack([x, Splines(self.knots)(x)[1:-1].T])
