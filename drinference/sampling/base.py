"""What every kind of sampling offers."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from ..design import Array

MOST_LOST = 0.9
MOST_LEVERAGE = 0.99  # a unit that alone shows an effect then gives a vast error, and not NaN


class Sampling(ABC):
    """Arrays have the rows last, and a score's array is (columns, replicates, n)."""

    name: str  # as `cov_type` reports it
    description: str  # completes "Standard errors are …"
    count: int  # of the units that the folds keep whole
    df: float  # of the textbook t, and infinite for the normal

    def __init__(self, weights: Array, lost_share: float = 0) -> None:
        """`lost_share` is the part of the variance that fixed effects hide from the sandwich."""
        self.weights, self.lost_share = weights, min(lost_share, MOST_LOST)

    @property
    def small_df(self) -> float:
        """The degrees of freedom of the variance itself, where the textbook ignores them."""
        return self.df

    def total(self, rows: Array) -> Array:
        """Return the weighted sum over rows, (replicates, columns)."""
        return (rows @ self.weights).T

    @abstractmethod
    def covariance(self, rows: Array) -> Array:
        """Return the sandwich covariance of `total`, (replicates, columns, columns)."""

    def textbook(self, influence: Array, z: Array, v: Array) -> Array:
        """Return the usual covariance of θ̂. The arguments are those of `jackknife`."""
        return self.covariance(influence)

    @abstractmethod
    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        """Return the scatter of θ̂ as each unit is left out in turn, the learners held fixed.

        A row's influence falls by z (δ'v) when θ rises by δ, averaged over the parts of a `Score`.
        """

    @abstractmethod
    def effective_df(self, pull: Array) -> float:
        """Return the jackknife's degrees of freedom for an estimate that is Σ pull · noise."""

    @abstractmethod
    def concentration(self, squares: Array) -> Array:
        """Give each row the sum of `squares` in its unit."""


def slope_of(z: Array, v: Array, weights: Array) -> Array:
    """Return Σ w z v' over the rows, averaged over the parts: (replicates, k, k)."""
    return (z.transpose(1, 2, 0, 3) @ (weights * v).transpose(1, 2, 3, 0)).mean(axis=1)


def row_leverage(z: Array, v: Array) -> Array:
    """Return each row's unweighted leverage on θ, (replicates, n)."""
    return np.einsum("krpn,krpn->rn", z, v) / z.shape[2]


def scatter(sums: Array, count: float) -> Array:
    """Return Σ (s - s̄)(s - s̄)' over so many units, of which those not in `sums` are zero."""
    sums = sums.swapaxes(0, 1)
    total = sums.sum(axis=-1, keepdims=True)
    return sums @ sums.swapaxes(1, 2) - total * total.swapaxes(1, 2) / count


def remaining(leverage: Array) -> Array:
    """Return the share of the slope that is left without a unit, kept away from zero."""
    return np.copysign(np.maximum(abs(1 - leverage), 1 - MOST_LEVERAGE), 1 - leverage)


def satterthwaite(squares: Array) -> float:
    """Return the degrees of freedom of the jackknife, given each unit's part of the information.

    With shares h, the units' jackknife scores have the covariance Ω = diag(h / (1 - h)²) - b b',
    where b = h / (1 - h), if the noise is alike in all rows. Then df = tr(Ω)² / tr(Ω²), as in Bell
    and McCaffrey (2002). C equal units give C - 1.
    """
    h = np.minimum(squares / squares.sum(), MOST_LEVERAGE)
    b = h / (1 - h)
    own = b / (1 - h)
    return max(float(b.sum() ** 2 / (own @ own - 2 * own @ b**2 + (b @ b) ** 2)), 1.0)


def critical_value(alpha: float, df: Array | float) -> Array:
    """Return the two-sided critical value of t, which is the normal's where `df` is infinite."""
    return -np.where(np.isinf(df), special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))[()]
