"""Cross-fitting a linear smoother in blocks of rows, so that its whole basis is never held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..design import Array
from .base import Predictor, Task
from .bases import stacked
from .columns import Columns
from .sample import Smoother
from .solve import fold_coefficients

BLOCK_CELLS = 2_000_000
GRAM_CELLS = 20_000_000


@dataclass(frozen=True)
class Block:
    """All that a worker needs to build the basis on some rows."""

    x: Array
    columns: Columns
    smoother: Smoother
    dummies: sparse.csr_array | None = None  # of the fixed effects that these rows have
    effects: Array | None = None  # those effects, for each basis function

    def basis(self) -> Array:
        """Return the basis, (rows, m), less its fixed effects."""
        matrix = stacked(self.smoother.bases, self.columns(self.x)).T
        return matrix if self.effects is None else matrix - self.dummies @ self.effects


class Passes:
    """The passes over the data for one smoother. The blocks do not depend on the workers."""

    def __init__(self, task: Task, columns: Columns, smoother: Smoother) -> None:
        self.task, self.columns, self.smoother = task, columns, smoother
        self.m = len(smoother.penalty)
        step = max(BLOCK_CELLS // max(self.m, columns.p), 2 * self.m)
        self.spans = [slice(start, start + step) for start in range(0, task.design.n, step)]
        self.effects: Array | None = None
        if (within := task.within) is not None:
            sums = np.zeros((sum(within.counts), self.m))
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
        if self.task.within is not None:
            levels, dummies = self.task.within.local(rows)
            effects = None if self.effects is None else self.effects[levels]
        return Block(
            self.task.design.controls.values[rows], self.columns, self.smoother, dummies, effects
        )

    def coefficients(self, y: Array, labels: Array) -> Array:
        """Return the coefficients for each fold of each split, (splits, folds, m)."""
        count, weights = int(labels.max()) + 1, self.task.design.weights
        together = max(GRAM_CELLS // (count * self.m**2), 1)
        betas = []
        for start in range(0, len(labels), together):

            def extra(rows: slice, some: Array = labels[start : start + together]) -> Any:
                return y[rows], None if weights is None else weights[rows], some[:, rows], count

            parts = self._map(_grams, extra)
            grams = next(parts)
            for part in parts:
                grams = grams + part
            betas += [fold_coefficients(split, self.smoother.penalty, len(y)) for split in grams]
        return np.stack(betas)

    def crossfit(self, y: Array) -> Array:
        """Return out-of-fold predictions, (splits, n), for a target without fixed effects."""
        labels = self.task.folds.labels
        betas = self.coefficients(y, labels)
        return np.hstack(list(self._map(_predictions, lambda rows: (betas, labels[:, rows]))))

    def predictor(self, y: Array) -> Predictor:
        beta = self.coefficients(y, np.zeros((1, len(y)), dtype=int))[0, 0]
        step = self.spans[0].stop

        def predict(x: Array, units: Array | None) -> Array:
            blocks = np.split(x, range(step, len(x), step))
            return np.concatenate(
                [Block(b, self.columns, self.smoother).basis() @ beta for b in blocks]
            )

        return predict


def _level_sums(block: Block, weights: Array) -> Array:
    assert block.dummies is not None
    return block.dummies.T @ (weights[:, None] * block.basis())


def _grams(block: Block, y: Array, weights: Array | None, labels: Array, count: int) -> Array:
    """Return each fold's weighted Gram matrix of the basis and y, (splits, folds, m + 1, m + 1)."""
    basis = block.basis()
    matrix = np.empty((len(y), basis.shape[1] + 1))
    matrix[:, :-1], matrix[:, -1] = basis, y
    if weights is not None:
        matrix *= np.sqrt(weights)[:, None]
    grams = np.empty((len(labels), count, matrix.shape[1], matrix.shape[1]))
    for split, fold in np.ndindex(grams.shape[:2]):
        part = matrix.compress(labels[split] == fold, axis=0)
        np.matmul(part.T, part, out=grams[split, fold])
    return grams


def _predictions(block: Block, betas: Array, labels: Array) -> Array:
    splits, count, m = betas.shape
    by_fold = (betas.reshape(-1, m) @ block.basis().T).reshape(splits, count, -1)
    return np.take_along_axis(by_fold, labels[:, None], axis=1)[:, 0]
