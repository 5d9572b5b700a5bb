"""The exact projection off fixed effects and other sparse columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

from ..design import Array
from ..errors import DataError

TOLERANCE = 1e-11
DEPENDENT = 1e-10  # of an effect's own sum of squares
MAX_STEPS = 10_000
MOST_EXPLICIT = 2000  # columns: past this the reduced system may be too dense to hold


def indicators(codes: Sequence[Array], counts: Sequence[int]) -> sparse.csr_array:
    """Return the sparse dummies of each factor, side by side: (rows, sum of counts)."""
    columns = np.column_stack(codes) + np.cumsum([0, *counts[:-1]])
    starts = np.arange(0, columns.size + 1, len(codes))
    shape = (len(columns), sum(counts))
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape=shape)


def side_by_side(blocks: Sequence[sparse.sparray]) -> sparse.csr_array:
    return sparse.csr_array(sparse.hstack(blocks))


def is_disjoint(block: sparse.sparray) -> bool:
    """Return whether no row has two entries, so that the columns are orthogonal."""
    return bool(np.diff(block.tocsr().indptr).max() <= 1)


def orthogonalised(
    blocks: Sequence[sparse.csr_array], weights: Array
) -> Iterator[tuple[sparse.csr_array, sparse.csc_array]]:
    """Take from each group's slope its intercept and earlier slopes, by Gram–Schmidt.

    Normal equations could not tell a unit's year² from its year and its constant. Yield each new
    block, less its empty columns, with the matrix that makes it from all the old ones.
    """
    ends = np.cumsum([block.shape[1] for block in blocks])
    identity = sparse.csc_array(sparse.identity(ends[-1]))
    earlier: list[tuple[sparse.csr_array, sparse.csc_array]] = []
    for block, end in zip(blocks, ends):
        mixing, size = identity[:, end - block.shape[1] : end], weights @ block.power(2)
        by_group = 2 * block.nnz > len(weights) and is_disjoint(block)
        for other, other_mixing in earlier if by_group else []:
            overlap = other.T @ block.multiply(weights[:, None])
            if is_disjoint(overlap) and is_disjoint(overlap.T):  # they have the same groups
                slopes = overlap.multiply(1 / (weights @ other.power(2))[:, None])
                block, mixing = block - other @ slopes, mixing - other_mixing @ slopes
        kept = np.flatnonzero(weights @ block.power(2) > TOLERANCE**2 * size)
        if len(kept):
            new = sparse.csr_array(block)[:, kept], sparse.csc_array(mixing)[:, kept]
            earlier += [new] * by_group
            yield new


class Within:
    """The weighted least-squares projection off sparse columns D, which come in blocks.

    The first block is the dummies of a factor, so D spans the constant.
    """

    def __init__(self, blocks: Sequence[sparse.csr_array], weights: Array) -> None:
        self.blocks, self._mixings = zip(*orthogonalised(blocks, weights))
        self.weights = weights
        self.dummies = side_by_side(self.blocks)
        self.size = self.dummies.shape[1]
        gram = sparse.csr_array(self.dummies.T @ self.dummies.multiply(weights[:, None]))
        # The largest factor's block of D'WD is diagonal, so it is eliminated exactly.
        widths = np.array([block.shape[1] for block in self.blocks])
        factor = np.argmax(widths * list(map(is_disjoint, self.blocks)))
        largest = np.repeat(np.arange(len(widths)) == factor, widths)
        self._main, self._rest = np.flatnonzero(largest), np.flatnonzero(~largest)
        self._mass = gram.diagonal()[:, None]
        self._cross = gram[self._rest][:, self._main]
        self._scaled = sparse.csr_array(self._cross.multiply(1 / self._mass[self._main].T))
        self._reduced = gram[self._rest][:, self._rest]
        self._factor: tuple[Array, Array] | None = None
        if 0 < len(self._rest) <= MOST_EXPLICIT:
            root = np.sqrt(self._mass[self._rest])
            system = (self._reduced - self._scaled @ self._cross.T).toarray() / root / root.T
            # The system is singular, so pivoting picks the effects that stand for the others.
            triangle, order, rank, _ = lapack.dpstrf(system, tol=DEPENDENT, lower=True)
            rank *= system.diagonal().max() > DEPENDENT
            self._factor = (
                np.asfortranarray(triangle[:rank, :rank] * root[order[:rank] - 1]),
                order[:rank] - 1,
            )

    @property
    def rank(self) -> int | None:
        """The rank of D, which conjugate gradients do not find."""
        if self._factor is not None:
            return len(self._main) + len(self._factor[1])
        return None if len(self._rest) else len(self._main)

    def coefficients(self, values: Array) -> Array:
        """Return the least-squares coefficients of a vector on the blocks as they were given."""
        return side_by_side(self._mixings) @ self.solve(self.sums(values[:, None]))[:, 0]

    def __call__(self, values: Array) -> Array:
        """Return a vector or matrix less its fixed effects."""
        columns = values.reshape(len(values), -1)
        columns = np.subtract(columns, self.weights @ columns / self.weights.sum(), order="C")
        columns -= self.dummies @ self.solve(self.sums(columns))
        return columns.reshape(values.shape)

    def sums(self, columns: Array, rows: slice = slice(None)) -> Array:
        """Return D'W columns, for columns that hold the given rows."""
        dummies = self.dummies if len(columns) == len(self.weights) else self.dummies[rows]
        return dummies.T @ np.multiply(self.weights[rows, None], columns, order="C")

    def local(self, rows: Array) -> tuple[Array, sparse.csr_array]:
        """Return the levels that some rows have, and the dummies of those levels alone."""
        dummies = self.dummies[rows]
        columns, levels = pd.factorize(dummies.indices)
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
        """Find the other factors' effects: if they are many, by conjugate gradients."""
        diagonal = self._mass[self._rest]
        effects, direction = np.zeros_like(residual), residual / diagonal
        if self._factor is not None:
            triangle, kept = self._factor
            if len(kept):
                effects[kept] = lapack.dpotrs(triangle, residual[kept], lower=True)[0]
            return effects
        size = np.einsum("ij,ij->j", residual, direction)
        for _ in range(MAX_STEPS):
            image = self._reduced @ direction - self._scaled @ (self._cross.T @ direction)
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
            "The fixed effects did not converge, because their factors barely overlap. "
            "Use fewer factors, or combine them into one."
        )
