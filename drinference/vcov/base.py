"""What every kind of covariance offers."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from ..design import Array

MOST_LOST = 0.9
MOST_LEVERAGE = 0.99  # a unit that alone shows an effect then gives a vast error, and not NaN


class Vcov(ABC):
    """Arrays have the rows last, and a score's array is (columns, replicates, n)."""

    name: str  # as `cov_type` reports it
    description: str  # completes "Standard errors are …"
    count: int  # of the units that the folds keep whole
    df: float  # of the textbook t, and infinite for the normal
    hotelling = False  # whether the textbook's joint test allows for inverting a noisy covariance

    def __init__(self, weights: Array, absorbed_share: float = 0) -> None:
        """`absorbed_share` is the part of the variance that fixed effects hide from a sandwich."""
        self.weights, self.absorbed_share = weights, min(absorbed_share, MOST_LOST)

    @property
    def small_df(self) -> float:
        """The degrees of freedom of the variance itself, where the textbook ignores them."""
        return self.df

    @property
    def for_screening(self) -> "Vcov":
        """A cheaper one that serves for the many tests of a search."""
        return self

    def total(self, rows: Array) -> Array:
        """Return the weighted sum over rows, (replicates, columns)."""
        return (rows @ self.weights).T

    @abstractmethod
    def meat(self, rows: Array, by_count: bool) -> Array:
        """Return the scatter of the units' sums. `by_count` multiplies it by C / (C - 1)."""

    def covariance(self, rows: Array) -> Array:
        """Return the sandwich covariance of `total`, (replicates, columns, columns)."""
        return self.meat(rows, by_count=True) / (1 - self.absorbed_share)

    @abstractmethod
    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        """Return the scatter of θ̂ as each unit is left out, with all but the learners refitted.

        A row's influence falls by z (δ'v) when θ rises by δ, averaged over the parts of a `Score`.
        """

    @abstractmethod
    def effective_df(self, omega: Array) -> float:
        """Return the jackknife's degrees of freedom for an estimate that is Σ omega · noise."""

    @abstractmethod
    def unit_sums(self, squares: Array) -> Array:
        """Give each row the sum of `squares` in its unit."""

    def squared_products(self, omega: Array) -> float:
        """Add up the squares of each unit's products of every two rows of omega."""
        return sum(p @ self.unit_sums(p) for row in omega for p in row * omega)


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
    left, least = np.asarray(1 - leverage), 1 - MOST_LEVERAGE
    np.copysign(least, left, out=left, where=(-least < left) & (left < least))
    return left


def satterthwaite(squares: Array, loadings: Array, leverage: Array | float) -> float:
    """Return the degrees of freedom of the jackknife, given each unit's part of the information.

    Each row of `loadings`, M, has a unit's products with the constant or the fixed effects, on
    which it has the `leverage` l. With shares p and h = p + l, the units' jackknife scores have the
    covariance Ω = diag(p / (1 - h)²) - B B', where B = [p, M] / (1 - h), if the noise is alike in
    all rows. Then df = tr(Ω)² / tr(Ω²), as in Bell and McCaffrey (2002). C equal units give C - 1,
    or C - 2 if the treatment is one of whole units.
    """
    total = squares.sum()
    p = np.minimum(squares / total, MOST_LEVERAGE - leverage)
    stretch = 1 / (1 - leverage - p)
    b, m = p * stretch, loadings * (stretch / np.sqrt(total))[:, None]
    own = np.multiply(b, stretch, out=stretch)
    gram = m.T @ m if len(m) > m.shape[1] else m @ m.T
    along = np.einsum("i,i,i", own, b, b) + np.einsum("i,ij,ij", own, m, m)
    square = own @ own - 2 * along + (b @ b) ** 2 + 2 * np.sum((b @ m) ** 2) + np.sum(gram**2)
    return max(float(b.sum() ** 2 / square), 1.0)


def critical_value(alpha: float, df: Array | float) -> Array:
    """Return the two-sided critical value of t, which is the normal's where `df` is infinite."""
    return -np.where(np.isinf(df), special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))[()]
