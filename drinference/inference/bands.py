"""Intervals that hold for several estimates at once."""

import numpy as np
from scipy import special

from ..design import Array

DRAWS = 40_000  # they find the critical value to about 0.01


def pointwise(cov: Array, alpha: float) -> float:
    """Return the level for each interval at which all of them hold with chance 1 - `alpha`.

    It is that of the largest |z| under their correlation, and lies between Šidák's and `alpha`.
    """
    scale = np.sqrt(cov.diagonal())
    spread, axes = np.linalg.eigh(cov / np.outer(scale, scale))
    root = (axes * np.sqrt(spread.clip(0)))[:, spread > 1e-10]
    draws = np.random.default_rng(0).standard_normal((DRAWS, root.shape[1]))
    found = 2 * special.ndtr(-np.quantile(abs(draws @ root.T).max(axis=1), 1 - alpha))
    sidak = -np.expm1(np.log1p(-alpha) / len(cov))
    return float(np.clip(found, sidak, alpha) if alpha * DRAWS > 100 else sidak)
