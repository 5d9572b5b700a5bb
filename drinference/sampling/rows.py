"""Independent rows."""

import numpy as np

from ..design import Array
from .base import Sampling, remaining, row_leverage, satterthwaite, scatter


class IndependentRows(Sampling):
    """Each row is a unit. The textbook variance is n / (n - 1) Σ (s - s̄)(s - s̄)'.

    With `power` 1 or 2 it is HC2 or HC3: s² is divided by that power of 1 - h, where h is the row's
    leverage on θ plus its `known` leverage on controls that were fitted in sample.
    """

    name, description, df = "robust", "robust to heteroskedasticity", np.inf

    def __init__(
        self, weights: Array, lost_share: float = 0, power: int = 0, known: Array | float = 0
    ) -> None:
        super().__init__(weights, lost_share)
        self.count, self.power, self.known = len(weights), power, known

    def _scatter(self, rows: Array) -> Array:
        return scatter(self.weights * rows, self.count) / (1 - self.lost_share)

    def covariance(self, rows: Array) -> Array:
        return self._scatter(rows) * self.count / (self.count - 1)

    def textbook(self, influence: Array, z: Array, v: Array) -> Array:
        if not self.power:
            return self.covariance(influence)
        # A row that is fitted exactly has no residual, and adds nothing.
        left = np.maximum(1 - self.weights * row_leverage(z, v) - self.known, 1e-8)
        spread = scatter(self.weights * influence / left ** (self.power / 2), np.inf)
        return spread if np.any(self.known) else spread / (1 - self.lost_share)

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        return self._scatter(influence / remaining(self.weights * row_leverage(z, v)))

    def effective_df(self, pull: Array) -> float:
        return satterthwaite(pull**2)

    def concentration(self, squares: Array) -> Array:
        return squares
