"""Shapes of confounding that several designs share.

Each takes `LATENT` standard normal columns, so that a design can make the controls depend on
clusters or units. It returns the controls x, the treatment's log odds, and the outcome's m.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtr

from ..design import Array
from ..errors import OptionError
from .draw import chained

LATENT = 5
Confounded = tuple[Array, Array, Array]


def interaction(normals: Array, smoothness: float = 1.0) -> Confounded:
    level, group = 2 * ndtr(normals[:, 0]) - 1, normals[:, 1] > 0
    m = 2 * np.sign(level) * abs(level) ** smoothness * np.where(group, 1, -1)
    return np.column_stack([2 * level, group]), m, m


def sigmoid(normals: Array, smoothness: float = 1.0) -> Confounded:
    x = ndtr(normals[:, :2])
    m = 3 * expit(20 / smoothness * (x[:, 0] - 0.5)) + x[:, 1]
    return x, m - 1.5, m


def curved(normals: Array) -> Confounded:
    x = chained(normals)
    wave, bowl, saddle, ramp = (
        np.sin(x[:, 0]),
        x[:, 1] ** 2 - 1,
        x[:, 2] * x[:, 3],
        np.tanh(x[:, 4]),
    )
    log_odds = 1.2 * wave + 0.7 * bowl + 0.5 * saddle - 0.4 * ramp
    return x, log_odds, 1.2 * wave + 0.7 * bowl + 0.5 * saddle + 0.3 * ramp


SHAPES: dict[str, Callable[[Array], Confounded]] = {
    "curved": curved,
    "interaction": interaction,
    "sigmoid": sigmoid,
}


def confound(name: str, normals: Array) -> Confounded:
    """Return x, the probability of treatment and m, under a named shape."""
    if name not in SHAPES:
        raise OptionError(f"confounding must be one of {', '.join(SHAPES)}. It was {name!r}.")
    x, log_odds, m = SHAPES[name](normals)
    return x, expit(log_odds), m
