"""Cross-fitting a linear smoother in blocks of rows, so that its whole basis is never held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from ...design import Array
from ...sampling import Folds
from ..base import Predictor, Task
from .columns import Columns
from .tuning import Smoother

BLOCK_CELLS = 1_000_000
GRAM_CELLS = 20_000_000


@dataclass(frozen=True)
class Block:
    """All that a worker needs to build the basis on some rows."""

    x: Array
    columns: Columns
    smoother: Smoother
    dummies: sparse.csr_array | None = None  # of the fixed effects that these rows have
    effects: Array | None = None  # those effects, for each basis function

    def basis(self, order: Array | slice = slice(None), *below: Array) -> Array:
        """Return the basis less its fixed effects, on the rows in `order`, above `below`."""
        z = self.columns(self.x)[:, order]
        matrix = np.vstack([*(basis(z) for basis in self.smoother.bases), *below])
        if self.dummies is not None and self.effects is not None:
            matrix[: self.effects.shape[1]] -= (self.dummies[order] @ self.effects).T
        return matrix


class Passes:
    """The passes over the data for one smoother. The blocks do not depend on the workers."""

    def __init__(self, task: Task, columns: Columns, smoother: Smoother) -> None:
        self.task, self.columns, self.smoother = task, columns, smoother
        self.m = len(smoother.penalty)
        n, most = task.design.n, max(BLOCK_CELLS // max(self.m, columns.p), 8 * self.m)
        step = ceil(n / ceil(n / most))
        self.spans = [slice(start, start + step) for start in range(0, n, step)]
        self.effects: Array | None = None
        if (within := task.effects.within) is not None:
            sums = np.zeros((within.size, self.m))
            parts = self._map(_level_sums, lambda rows: (within.weights[rows],))
            for rows, part in zip(self.spans, parts):
                sums[within.local(rows)[0]] += part
            self.effects = within.solve(sums)

    def _map(
        self, function: Callable[..., Array], extra: Callable[[slice], Any]
    ) -> Iterator[Array]:
        tasks = ((self._block(rows), *extra(rows)) for rows in self.spans)
        return self.task.workers.map(function, tasks, len(self.spans), threads=True)

    def _block(self, rows: slice) -> Block:
        dummies = effects = None
        if (within := self.task.effects.within) is not None:
            levels, dummies = within.local(rows)
            effects = None if self.effects is None else self.effects[levels]
        return Block(
            self.task.design.controls.values[rows], self.columns, self.smoother, dummies, effects
        )

    def coefficients(self, y: Array, folds: Folds) -> Array:
        """Return the coefficients of each fit, by split."""
        cells, training, weights = folds.cells, folds.plan[0], self.task.design.weights
        count = training.shape[1]
        together = max(GRAM_CELLS // (count * self.m**2), 1)
        betas = []
        for start in range(0, len(cells), together):

            def extra(rows: slice, some: Array = cells[start : start + together]) -> Any:
                return y[rows], None if weights is None else weights[rows], some[:, rows], count

            parts = self._map(_grams, extra)
            grams = next(parts)
            for part in parts:
                grams = grams + part
            betas += [self.smoother.coefficients(split, training, len(y)) for split in grams]
        return np.vstack(betas)

    def crossfit(self, y: Array, folds: Folds) -> Array:
        """Return out-of-fold predictions for each split and copy."""
        betas, (training, fits) = self.coefficients(y, folds), folds.plan

        def chosen(rows: slice) -> tuple[Array, Array]:
            each = (fits[:, cells[rows]] + s * len(training) for s, cells in enumerate(folds.cells))
            return betas, np.vstack(list(each))

        return np.hstack(list(self._map(_predictions, chosen)))

    def predictor(self, y: Array) -> Predictor:
        (beta,) = self.coefficients(y, Folds.none(len(y)))
        step = self.spans[0].stop

        def predict(x: Array, units: sparse.csr_array | None) -> Array:
            blocks = np.split(x, range(step, len(x), step))
            return np.concatenate(
                [beta @ Block(b, self.columns, self.smoother).basis() for b in blocks]
            )

        return predict


def _level_sums(block: Block, weights: Array) -> Array:
    assert block.dummies is not None
    return block.dummies.T @ (weights[:, None] * block.basis().T)


def _grams(block: Block, y: Array, weights: Array | None, labels: Array, count: int) -> Array:
    """Return each cell's weighted Gram matrix of the basis and y, (splits, cells, m + 1, m + 1)."""
    order = np.argsort(labels[0], kind="stable")
    matrix = block.basis(order, y[order])
    if weights is not None:
        matrix *= np.sqrt(weights[order])
    grams = np.empty((len(labels), count, len(matrix), len(matrix)))
    for i, split in enumerate(labels[:, order]):
        by_fold = matrix.take(np.argsort(split, kind="stable"), axis=1) if i else matrix
        edges = np.bincount(split, minlength=count).cumsum()[:-1]
        for gram, part in zip(grams[i], np.split(by_fold, edges, axis=1)):
            np.matmul(part, part.T, out=gram)
    return grams


def _predictions(block: Block, betas: Array, chosen: Array) -> Array:
    return np.take_along_axis(betas @ block.basis(), chosen, axis=0)
