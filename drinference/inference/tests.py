"""The score test: that the sum of some scores, as an `Influence`, has the mean zero."""

import numpy as np
from scipy import special

from ..design import Array
from .covariance import sandwich
from .events import floored
from .freedom import hotelling
from .influence import Influence


def score_moments(score: Influence) -> tuple[Array, Array]:
    """Return Σψ and its covariance. That estimates no θ, so it needs no jackknife."""
    total, cov = sandwich(score)
    return total, floored(cov, score.estimator_weights, score.events) if score.events else cov


def statistic(total: Array, cov: Array) -> float:
    """Test that a total has the mean 0: by a signed z for one column, and χ² for several."""
    scale = np.sqrt(np.diag(cov))
    z = total / scale
    return float(z[0] if len(z) == 1 else z @ np.linalg.solve(cov / np.outer(scale, scale), z))


def referred(value: float, k: int, df: float, small: bool = False) -> tuple[float, float]:
    """Return a `statistic` of k columns and its p-value. With finite df, χ² is turned into F."""
    chi2 = value**2 if k == 1 else value
    if np.isinf(df):
        return value, float(special.chdtrc(k, chi2))
    factor, df = hotelling(k, df) if small else (1, df)
    return factor * value / k, float(special.fdtrc(k, df, factor * chi2 / k))
