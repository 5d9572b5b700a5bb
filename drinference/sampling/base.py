"""What every kind of sampling offers."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from ..design import Array

MOST_LOST = 0.9


class Sampling(ABC):
    """Arrays have the rows last, and a score's array is (columns, replicates, n)."""

    count: int  # of independent units
    df: float  # of t, and infinite for the normal

    def __init__(self, weights: Array, lost_share: float = 0) -> None:
        """`lost_share` is the part of the variance that fixed effects hide from the sandwich."""
        self.weights, self.lost_share = weights, min(lost_share, MOST_LOST)

    @abstractmethod
    def by_unit(self, rows: Array) -> Array:
        """Return the weighted sum in each independent unit."""

    @abstractmethod
    def to_rows(self, units: Array) -> Array:
        """Give each row the value of its unit."""

    def total(self, rows: Array) -> Array:
        """Return the weighted sum over rows, (replicates, columns)."""
        return (rows @ self.weights).T

    def covariance(self, rows: Array) -> Array:
        """Return the covariance of `total`: C / (C - 1) Σ (s - s̄)(s - s̄)' over C units' sums."""
        sums = self.by_unit(rows).swapaxes(0, 1)
        total = sums.sum(axis=-1, keepdims=True)
        scatter = sums @ sums.swapaxes(1, 2) - total * total.swapaxes(1, 2) / self.count
        return scatter * self.count / (self.count - 1) / (1 - self.lost_share)

    def critical_value(self, alpha: float) -> float:
        return critical_value(alpha, self.df)


def critical_value(alpha: float, df: float) -> float:
    """Return the two-sided critical value of t, which is the normal's if `df` is infinite."""
    return -float(special.ndtri(alpha / 2) if np.isinf(df) else special.stdtrit(df, alpha / 2))
