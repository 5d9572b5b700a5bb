"""The names that every formula can use, whatever the caller has imported."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins
from patsy.splines import BS

from ..design import Array
from .splines import CurveBasis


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
    "s": CurveBasis,
    "log": log,
    "poly": patsy.stateful_transform(Polynomial),
    "bs": patsy.stateful_transform(BSpline),
}
