"""One simulated sample, and the pieces that designs are made from."""

from collections.abc import Callable, Mapping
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
    outcome
        For a link: the function from a·effect + m to the outcomes, in the place of adding `noise`.
    influence
        For an estimand other than the linear model's: the function from the effect to (z, e, v),
        where the oracle's score is z (e - δv) at a distance δ from it.
    bar
        Whether the formula has its ``|``. Without, each control is written as ``s(x0)``.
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
    outcome: Callable[[Array], Array] | None = None
    influence: Callable[[Array], tuple[Array, Array, Array]] | None = None
    bar: bool = True

    @property
    def controls(self) -> list[str]:
        return [f"x{j}" for j in range(self.x.shape[1])]

    @property
    def formula(self) -> str:
        if not self.bar:
            return f"y ~ {self.terms} + {' + '.join(f's({x})' for x in self.controls)}"
        return f"y ~ {self.terms} | {' + '.join(self.controls)}"

    def frame(self, effect: ArrayLike = 1.0) -> pd.DataFrame:
        """Return the data that an analyst would see.

        Parameters
        ----------
        effect
            One number, or one for each treatment column.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> from drinference.simulation import draw_sample
        >>> df = draw_sample("curved", 100).frame(effect=2)
        """
        y = (self.a.reshape(len(self.x), -1) * effect).sum(axis=1) + self.m
        y = y + self.noise if self.outcome is None else self.outcome(y)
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
