"""The names that every formula can use, whatever the caller has imported."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins
from patsy.splines import BS

from ..design import Array


@dataclass(frozen=True)
class Categories:
    """Values to be coded as a factor: what `C()` returns. The arguments are patsy's."""

    data: Any
    contrast: Any = None
    levels: Any = None


class Remembered:
    """A patsy transform, such as center(), that learns its state from the data fitted."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.state: dict[str, Any] | None = None  # held apart, as patsy's objects do not pickle

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        transform = self.kind()
        if self.state is None:
            transform.memorize_chunk(*arguments, **options)
            transform.memorize_finish()
            self.state = vars(transform)
        vars(transform).update(self.state)
        return transform.transform(*arguments, **options)


def factor(data: Any, levels: Any = None) -> Categories:
    return Categories(data, levels=levels)


def log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


class Polynomial:
    """R's poly(): polynomials that are orthonormal on the data fitted, or raw powers."""

    def memorize_chunk(self, x: Any, degree: int = 1, raw: bool = False) -> None:
        x = np.asarray(x, dtype=float)
        if degree != int(degree) or not 1 <= degree < len(np.unique(x)):
            raise ValueError("the degree must be from 1 to one less than the distinct values")
        self.centre, self.scale = x.mean(), x.std()
        r = np.linalg.qr(self.powers(x, degree))[1]
        self.rotation = np.linalg.inv(r * np.sign(r.diagonal())[:, None])[:, 1:]

    def memorize_finish(self) -> None:
        """Do nothing: the rows come in one chunk."""

    def powers(self, x: Array, degree: int) -> Array:
        return np.vander((x - self.centre) / self.scale, int(degree) + 1, increasing=True)

    def transform(self, x: Any, degree: int = 1, raw: bool = False) -> Array:
        x = np.asarray(x, dtype=float)
        if raw:
            return np.vander(x, int(degree) + 1, increasing=True)[:, 1:]
        return self.powers(x, degree) @ self.rotation


class NaturalSpline:
    """s() as a treatment: its straight line, and then natural cubic splines, all centred.

    `k` counts the knots. By default it grows as n^(1/5), so that what the basis misses stays small
    beside the standard error.
    """

    def memorize_chunk(self, x: Any, k: int | None = None) -> None:
        x = np.asarray(x, dtype=float)
        values, count = np.unique(x), 2 + round(len(x) ** 0.2) if k is None else k
        if count != int(count) or min(count, len(values)) < 3:
            raise ValueError("a curve needs 3 or more knots, and as many different values")
        places = np.linspace(0.025, 0.975, min(int(count), len(values)))
        self.knots = np.unique(np.quantile(x, places, method="nearest"))
        if len(self.knots) < len(places):  # many rows share a value, such as 0
            self.knots = np.unique(np.quantile(values, places, method="nearest"))
        inside = values[(values >= np.quantile(x, 0.01)) & (values <= np.quantile(x, 0.99))]
        self.grid = inside if len(inside) <= 50 else np.linspace(inside[0], inside[-1], 50)
        self.centre = self.functions(x).mean(axis=0)

    def memorize_finish(self) -> None:
        """Do nothing: the rows come in one chunk."""

    def functions(self, x: Array) -> Array:
        from scipy.interpolate import CubicSpline

        # Each is 1 at one inner knot and 0 at the others, and goes on straight beyond the ends.
        bumps = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:-1], bc_type="natural")
        inside = x.clip(self.knots[0], self.knots[-1])
        return np.column_stack([x, bumps(inside) + bumps(inside, 1) * (x - inside)[:, None]])

    def transform(self, x: Any, k: int | None = None) -> Array:
        return self.functions(np.asarray(x, dtype=float)) - self.centre


class BSpline(BS):
    """patsy's bs(), continued as a straight line beyond the range fitted."""

    def transform(self, x: Any, *arguments: Any, **options: Any) -> Array:
        def basis(at: Array) -> Array:
            return np.asarray(BS.transform(self, at, *arguments, **options))

        x = np.asarray(x, dtype=float)
        low, high = self._all_knots[[0, -1]]
        values = basis(x.clip(low, high))
        step = 1e-6 * (high - low)
        for edge, inward, beyond in ((low, step, x < low), (high, -step, x > high)):
            slope = np.diff(basis(np.array([edge, edge + inward])), axis=0) / inward
            values[beyond] += (x[beyond, None] - edge) * slope
        return values


NAMES: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__ if name != "Q"},
    **{f.__name__: f for f in (np.sqrt, np.exp, np.log2, np.log10, np.log1p, np.sin, np.cos)},
    "np": np,
    "pd": pd,
    "C": Categories,
    "factor": factor,
    "s": patsy.stateful_transform(NaturalSpline),
    "log": log,
    "poly": patsy.stateful_transform(Polynomial),
    "bs": patsy.stateful_transform(BSpline),
}
