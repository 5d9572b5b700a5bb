"""The two kernel regressions of Dukes, Vansteelandt and Whitney (2024), G and M."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..design import Array
from ..errors import OptionError
from .groups import Groups
from .kernel import nadaraya_watson

Bandwidths = tuple[Array, Array] | None  # h_G and h_M in each group, or None to cross-validate


class Regressions(NamedTuple):
    """G and M have a value for each row, and the bandwidths one for each group."""

    G: Array
    M: Array
    h_G: Array
    h_M: Array


def regress(
    r_a: Array, r_y: Array, g_hat: Array, m_hat: Array, groups: Groups, bandwidths: Bandwidths
) -> Regressions:
    """Regress each residual on the other side's prediction."""
    h_G, h_M = bandwidths or (None, None)
    G, h_G = nadaraya_watson(g_hat, r_y, groups, h_G, noise=r_a.std())
    M, h_M = nadaraya_watson(m_hat, r_a, groups, h_M, noise=r_y.std())
    return Regressions(G, M, h_G, h_M)


def read_bandwidth(bandwidth: Any, folds: Sequence[Any], copies: int = 1) -> Bandwidths:
    """Turn the user's `bandwidth` into values for each of the named folds, `copies` times over."""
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
    return np.tile(pairs[:, 0], copies), np.tile(pairs[:, 1], copies)
