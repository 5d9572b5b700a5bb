"""The correction of Dukes, Vansteelandt and Whitney (2024), for one treatment column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design import Array
from ..errors import OptionError
from .groups import Groups
from .kernel import nadaraya_watson

Bandwidths = tuple[Array, Array] | None  # h_G and h_M in each group, or None to cross-validate


@dataclass(frozen=True)
class Correction:
    """G, M, u and e have a value per row, and the rest a value per group."""

    G: Array
    M: Array
    u: Array
    e: Array
    alpha: Array
    beta: Array
    h_G: Array
    h_M: Array

    @property
    def psi(self) -> Array:
        # The last two terms sum to zero, but the variance needs them.
        return self.u * self.e - self.G * self.u - self.M * self.e


def correct(
    r_a: Array, r_y: Array, g_hat: Array, m_hat: Array, groups: Groups, bandwidths: Bandwidths
) -> Correction:
    """Regress each residual on the other side's prediction, and update both residuals."""
    h_G, h_M = bandwidths or (None, None)
    G, h_G = nadaraya_watson(g_hat, r_y, groups, h_G, noise=r_a.std())
    M, h_M = nadaraya_watson(m_hat, r_a, groups, h_M, noise=r_y.std())
    alpha, beta = groups.slope(r_a, G), groups.slope(r_y, M)
    u, e = r_a - alpha[groups.label] * G, r_y - beta[groups.label] * M
    return Correction(G, M, u, e, alpha, beta, h_G, h_M)


def read_bandwidth(bandwidth: Any, folds: Sequence[Any], splits: int = 1) -> Bandwidths:
    """Turn the user's `bandwidth` into values for each of the named folds, in each split."""
    if isinstance(bandwidth, str) and bandwidth == "cv":
        return None
    try:
        given = [bandwidth[f] if isinstance(bandwidth, Mapping) else bandwidth for f in folds]
        pairs = np.array([np.broadcast_to(pair, 2) for pair in given], dtype=float)
    except (KeyError, TypeError, ValueError):
        pairs = np.zeros(1)
    if not (pairs > 0).all():
        raise OptionError(
            'bandwidth must be "cv", a positive number, a pair (h_G, h_M), or a dict with such a '
            f"pair for each of the folds {list(folds)}. It was {bandwidth!r}."
        )
    return np.tile(pairs[:, 0], splits), np.tile(pairs[:, 1], splits)
