"""One simulated sample, and the pieces that designs are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..design import Array


@dataclass(frozen=True)
class Draw:
    """A sample from y = a·effect + m + noise, with the truths that only the oracle is told.

    Parameters
    ----------
    x
        The controls, (n, p). They are named ``x0``, ``x1``, and so on.
    a, g
        The treatment and E[a | x], each (n,). For several treatment columns both are (n, k), in
        the order that `terms` gives them.
    m, noise
        The rest of the outcome, each (n,).
    terms
        The formula's treatment terms. A vector `a` is named ``a``.
    columns
        Other columns that `terms` or `keywords` name.
    keywords
        The keywords of `drplm` that describe the data, such as ``{"cluster": "school"}``.
    g_z
        E[z | x], if `keywords` names instruments z.
    """

    x: Array
    a: Array
    g: Array
    m: Array
    noise: Array
    terms: str = "a"
    columns: Mapping[str, Array] = field(default_factory=dict)
    keywords: Mapping[str, Any] = field(default_factory=dict)
    g_z: Array | None = None

    @property
    def controls(self) -> list[str]:
        return [f"x{j}" for j in range(self.x.shape[1])]

    @property
    def formula(self) -> str:
        return f"y ~ {self.terms} | {' + '.join(self.controls)}"

    def frame(self, effect: ArrayLike = 1.0) -> pd.DataFrame:
        """Return the data that an analyst would see. `effect` is one number, or one a column."""
        y = (self.a.reshape(len(self.x), -1) * effect).sum(axis=1) + self.m + self.noise
        named = {"y": y, **({"a": self.a} if self.a.ndim == 1 else {}), **self.columns}
        return pd.concat([pd.DataFrame(named), pd.DataFrame(self.x, columns=self.controls)], axis=1)


def chained(normals: Array, rho: float = 0.5) -> Array:
    """Turn independent standard normal columns into ones with correlations rho ** |j - k|."""
    x = normals.copy()
    for j in range(1, x.shape[1]):
        x[:, j] = rho * x[:, j - 1] + (1 - rho**2) ** 0.5 * normals[:, j]
    return x


def continuous(rng: Generator, x: Array, g: Array, m: Array) -> Draw:
    """Draw a treatment that is g plus standard normal noise."""
    spread, noise = rng.standard_normal((2, len(x)))
    return Draw(x, g + spread, g, m, noise)


def binary(rng: Generator, x: Array, g: Array, m: Array) -> Draw:
    """Draw a treatment that is 1 with probability g."""
    return Draw(x, (rng.random(len(x)) < g).astype(np.float64), g, m, rng.standard_normal(len(x)))
