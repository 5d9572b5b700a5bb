"""Independent rows."""

import numpy as np

from ..design import Array
from .base import Vcov, remaining, row_leverage, satterthwaite, scatter

SLIGHT = 1e-3  # of the information: if no row has more, the leverage is nothing to the df


class IndependentRows(Vcov):
    """Each row is a unit. The textbook variance is n / (n - 1) Σ (s - s̄)(s - s̄)'."""

    name, description, df = "robust", "robust to heteroskedasticity", np.inf

    def __init__(self, weights: Array, absorbed_share: float = 0) -> None:
        super().__init__(weights, absorbed_share)
        self.count = len(weights)

    def meat(self, rows: Array, by_count: bool) -> Array:
        factor = self.count / (self.count - 1) if by_count else 1
        return scatter(self.weights * rows, self.count) * factor

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        left = remaining((row_leverage(z, v) + 1 / self.count) * self.weights)
        changes = influence * np.divide(self.weights, left, out=left)
        return (
            scatter(changes, self.count) * (self.count - 1) / self.count / (1 - self.absorbed_share)
        )

    def effective_df(self, omega: Array) -> float:
        squares = omega**2
        if squares.max() < SLIGHT * squares.sum():
            return float(squares.sum() ** 2 / (squares @ squares))
        return satterthwaite(squares, omega[:, None] / np.sqrt(self.count), 1 / self.count)

    def unit_sums(self, squares: Array) -> Array:
        return squares

    def squared_products(self, omega: Array) -> float:
        return float(np.sum((omega**2).sum(axis=0) ** 2))
