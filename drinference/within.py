"""Fixed effects, removed without building dummies."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .design import Array, Factor
from .errors import DataError

TOLERANCE = 1e-11
MAX_STEPS = 10_000


def indicators(codes: Sequence[Array], counts: Sequence[int]) -> sparse.csr_array:
    """Return the sparse dummies of each factor, side by side: (rows, sum of counts)."""
    columns = np.column_stack(codes) + np.cumsum([0, *counts[:-1]])
    starts = np.arange(0, columns.size + 1, len(codes))
    shape = (len(columns), sum(counts))
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape=shape)


class Within:
    """The weighted least-squares projection off the dummies D of one or more factors."""

    def __init__(self, factors: Sequence[Factor], weights: Array) -> None:
        self.counts = [factor.count for factor in factors]
        self.weights = weights
        self.dummies = indicators([factor.codes for factor in factors], self.counts)
        self.gram = sparse.csr_array(self.dummies.T @ self.dummies.multiply(weights[:, None]))

    def __call__(self, values: Array) -> Array:
        """Return a vector or matrix less its fixed effects."""
        columns = values.reshape(len(values), -1)
        columns = columns - columns.mean(axis=0)
        return (columns - self.dummies @ self.solve(self.sums(columns))).reshape(values.shape)

    def sums(self, columns: Array, rows: Array | slice = slice(None)) -> Array:
        """Return D'W columns, for columns that hold the given rows."""
        return self.dummies[rows].T @ (self.weights[rows, None] * columns)

    def solve(self, sums: Array) -> Array:
        """Solve D'WD effects = sums by conjugate gradients, which one factor ends in one step."""
        diagonal = self.gram.diagonal()[:, None]
        effects, residual = np.zeros_like(sums), sums.copy()
        direction = residual / diagonal
        size = np.einsum("ij,ij->j", residual, direction)
        goal = TOLERANCE**2 * size
        for _ in range(MAX_STEPS):
            image = self.gram @ direction
            curvature = np.einsum("ij,ij->j", direction, image)
            length = np.einsum("ij,ij,ij->j", direction, direction, diagonal)
            # With several factors D'WD is singular, and a direction in its null space is rounding.
            moving = (size > goal) & (curvature > TOLERANCE * length)
            if not moving.any():
                return effects
            step = np.divide(size, curvature, out=np.zeros_like(size), where=moving)
            effects += step * direction
            residual -= step * image
            scaled = residual / diagonal
            previous, size = size, np.einsum("ij,ij->j", residual, scaled) * moving
            direction *= np.divide(size, previous, out=np.zeros_like(size), where=moving)
            direction += scaled
        raise DataError(
            "The fixed effects in absorb= did not converge, because the factors barely overlap. "
            "Absorb fewer factors, or combine them into one."
        )
