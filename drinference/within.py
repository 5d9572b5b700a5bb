"""Fixed effects, removed without building dummies."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .design import Array, Factor
from .errors import DataError

TOLERANCE = 1e-11
MAX_STEPS = 10_000
MOST_EXPLICIT = 2000  # levels: past this the reduced system may be too dense to hold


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
        gram = sparse.csr_array(self.dummies.T @ self.dummies.multiply(weights[:, None]))
        # The largest factor's block of D'WD is diagonal, so it is eliminated exactly.
        largest = np.repeat(np.arange(len(factors)) == np.argmax(self.counts), self.counts)
        self._main, self._rest = np.flatnonzero(largest), np.flatnonzero(~largest)
        self._mass = gram.diagonal()[:, None]
        self._cross = gram[self._rest][:, self._main]
        self._scaled = sparse.csr_array(self._cross.multiply(1 / self._mass[self._main].T))
        self._reduced = gram[self._rest][:, self._rest]
        self._explicit = len(self._rest) <= MOST_EXPLICIT
        if self._explicit:
            self._reduced = self._reduced - self._scaled @ self._cross.T

    def __call__(self, values: Array) -> Array:
        """Return a vector or matrix less its fixed effects."""
        columns = values.reshape(len(values), -1)
        columns = np.subtract(columns, columns.mean(axis=0), order="C")
        columns -= self.dummies @ self.solve(self.sums(columns))
        return columns.reshape(values.shape)

    def sums(self, columns: Array, rows: Array | slice | None = None) -> Array:
        """Return D'W columns, for columns that hold the given rows."""
        if rows is None:
            return self.dummies.T @ (self.weights[:, None] * columns)
        return self.dummies[rows].T @ (self.weights[rows, None] * columns)

    def local(self, rows: slice) -> tuple[Array, sparse.csr_array]:
        """Return the levels that some rows have, and the dummies of those levels alone."""
        dummies = self.dummies[rows]
        levels, columns = np.unique(dummies.indices, return_inverse=True)
        shape = (dummies.shape[0], len(levels))
        return levels, sparse.csr_array((dummies.data, columns, dummies.indptr), shape=shape)

    def solve(self, sums: Array) -> Array:
        """Solve D'WD effects = sums."""
        effects = sums / self._mass
        if len(self._rest):
            size = np.einsum("ij,ij->j", sums, effects)
            rest = self._solve_reduced(sums[self._rest] - self._scaled @ sums[self._main], size)
            effects[self._rest] = rest
            effects[self._main] -= self._scaled.T @ rest
        return effects

    def _solve_reduced(self, residual: Array, scale: Array) -> Array:
        """Find the other factors' effects by conjugate gradients, for all columns at once."""
        diagonal = self._mass[self._rest]
        effects, direction = np.zeros_like(residual), residual / diagonal
        size = np.einsum("ij,ij->j", residual, direction)
        for _ in range(MAX_STEPS):
            image = self._reduced @ direction
            if not self._explicit:
                image -= self._scaled @ (self._cross.T @ direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            length = np.einsum("ij,ij->j", direction, direction * diagonal)
            # The system is singular, and a direction in its null space is only rounding error.
            moving = (size > TOLERANCE**2 * scale) & (curvature > TOLERANCE * length)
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
