"""Cross-fitting a linear smoother in blocks of rows, so that a large basis is never held."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from ...design import Array
from ...folds import Folds
from ...folds.folds import Layout
from ..base import OnRows, Predictor, Task
from .bases import Basis, stacked
from .columns import Columns
from .solve import whitening
from .tuning import Smoother

BLOCK_CELLS = 1_000_000
GRAM_CELLS = 20_000_000
KEPT_CELLS = 70_000_000  # a basis of fewer is kept, so that the later passes need not build it
SHARED_CELLS = 25_000_000  # and one of fewer than this serves the fit's other targets too


@dataclass
class Block:
    """All that a worker needs to build the basis on some rows."""

    x: Array
    columns: Columns
    smoother: Smoother
    levels: Array | None = None  # the fixed effects that these rows have
    dummies: sparse.csr_array | None = None  # of those levels
    effects: Array | None = None  # those effects, for each basis function
    known: dict[Basis, Array] = field(default_factory=dict)  # from other passes over these rows
    shared: Collection[Basis] = ()  # the bases to leave there

    @cached_property
    def basis(self) -> Array:
        z, bases = self.columns(self.x), self.smoother.bases
        values = {f: self.known[f] if f in self.known else f(z) for f in bases}
        self.known.update({f: values[f] for f in self.shared})
        return np.vstack([values[f] for f in bases])


class Passes:
    """The passes over the data for one smoother. The blocks do not depend on the workers.

    The `private` bases read more than the controls, so no other pass may take their values.
    """

    def __init__(
        self,
        task: Task,
        columns: Any,
        smoother: Smoother,
        folds: Folds,
        layouts: list[Layout] | None = None,
        private: Collection[Basis] = (),
    ) -> None:
        self.task, self.columns, self.smoother, self.folds = task, columns, smoother, folds
        self.m = len(smoother.penalty)
        self.layouts = layouts or list(folds.layouts(GRAM_CELLS // self.m**2))
        n, most = task.design.n, max(BLOCK_CELLS // max(self.m, columns.p), 8 * self.m)
        count = 2 * ceil(n / most / 2) if 2 * n > most else 1  # even, for two threads
        self.spans = np.array_split(self.layouts[0].order, count)
        self._probes, self._squares = np.zeros((0, self.m)), np.zeros(n)
        self._shared = set(smoother.bases) - set(private) if n * self.m < SHARED_CELLS else ()
        self._kept: dict[int, Block] = {}
        self.effects: Array | None = None
        if (within := task.effects.within) is not None:
            sums, w = np.zeros((within.size, self.m)), within.weights
            for _, (levels, part) in self._map(_level_sums, lambda rows: [w[rows]]):
                sums[levels] += part
            self.effects = within.solve(sums)

    def _map(
        self, function: Callable[..., Any], extra: Callable[[Array], Any]
    ) -> Iterator[tuple[Array, Any]]:
        """Yield the rows of each block, with the function's result on them."""
        tasks = ((self._block(i), *extra(rows)) for i, rows in enumerate(self.spans))
        results = self.task.workers.map(function, tasks, len(self.spans), threads=True)
        return zip(self.spans, results, strict=True)

    def _block(self, i: int) -> Block:
        design, within, rows = self.task.design, self.task.effects.within, self.spans[i]
        if (block := self._kept.get(i)) is None:
            local = () if within is None else within.local(rows)
            block = Block(design.controls.values[rows], self.columns, self.smoother, *local)
            if self._shared and (scratch := self.task.workers.scratch) is not None:
                block.known = scratch.setdefault(rows.tobytes(), {})
                block.shared = self._shared
        if design.n * self.m < KEPT_CELLS:
            self._kept[i] = block
        block.effects = None if self.effects is None else self.effects[block.levels]
        return block

    def _grams(self, y: Array, layout: Layout, signs: Array | None = None) -> Array:
        """Return the Gram matrix of the basis, the targets y and any signs, in each cell."""
        weights, signs = self.task.design.weights, y[:0] if signs is None else signs
        size = self.m + len(y) + len(signs)
        grams = np.zeros((layout.training.shape[1], size, size))

        def extra(rows: Array) -> tuple[Any, ...]:
            own = None if weights is None else weights[rows]
            return y[:, rows], signs[:, rows], own, layout.cells[rows]

        for _, parts in self._map(_grams, extra):
            for cell, part in parts.items():
                grams[cell] += part
        return grams

    def gram(self, y: Array) -> Array:
        """Return the Gram matrix of the basis and the targets in all the rows."""
        return self._grams(y, self.layouts[0]).sum(axis=0)

    def crossfit(self, y: Array, signs: Array | None = None) -> tuple[Array, Array]:
        """Return out-of-fold predictions of y, (targets, splits * copies, n).

        Also return the weighted mean square of the fitted values of `signs`, fitted on all rows.
        """
        betas = self.coefficients(y, signs)
        return self.predictions(betas), self.task.design.w * self._squares

    def coefficients(self, y: Array, signs: Array | None = None) -> list[Array]:
        """Return each layout's coefficients, (targets, fits, m)."""
        (count, n), fit, betas = y.shape, self.smoother.coefficients, []
        for layout in self.layouts:
            grams, own = self._grams(y, layout, signs), slice(self.m + count)
            betas.append(fit(grams[:, own, own], layout.training, n))
            if signs is not None and len(signs):
                self._probes = fit(grams.sum(axis=0)[None], np.ones((1, 1)), n)[count:, 0]
            signs = None
        return betas

    def predictions(self, betas: list[Array]) -> Array:
        """Return each row's predictions by the fits that hold it out, (targets, fits, n)."""
        shape = len(betas[0]), self.folds.splits * self.folds.copies, self.task.design.n
        predictions, copies, probes = np.empty(shape), slice(0, 0), self._probes
        for layout, own in zip(self.layouts, betas):
            copies = slice(copies.stop, copies.stop + len(layout.fits))
            for rows, (fits, square) in self._predictions(own, probes, layout):
                predictions[:, copies, rows] = fits
                self._squares[rows] += square
            probes = probes[:0]
        return predictions

    def _predictions(
        self, betas: Array, whole: Array, layout: Layout
    ) -> Iterator[tuple[Array, Any]]:
        def extra(rows: Array) -> tuple[Array, ...]:
            return betas, whole, layout.fits[:, layout.cells[rows]]

        return self._map(_predictions, extra)

    def predictor(self, y: Array) -> Predictor:
        """Fit on the first training set, which is all the rows if there is one fold."""
        layout, step = self.layouts[0], len(self.spans[0])
        beta = self.smoother.coefficients(self._grams(y[None], layout), layout.training, len(y))

        def predict(x: Array, units: sparse.csr_array | None) -> Array:
            blocks = np.split(x, range(step, len(x), step))
            return np.concatenate(
                [beta[0, 0] @ Block(b, self.columns, self.smoother).basis for b in blocks]
            )

        return predict


def on_rows(task: Task, columns: Columns, smoother: Smoother, rows: Array) -> OnRows:
    """Return a smoother as if some rows were all the data."""
    z, root_w = columns(task.design.controls.values[rows]), np.sqrt(task.design.w[rows])
    within = task.effects.within_rows(rows, root_w**2) or np.asarray
    basis = within(stacked(smoother.bases, z).T).T * root_w
    axes = whitening(basis @ basis.T + smoother.penalty, len(rows)) @ basis

    def maker(values: Array) -> Array:
        return within((values / root_w).T).T * root_w - values @ axes.T @ axes

    return OnRows(z[: columns.p].T, maker, root_w)


def _level_sums(block: Block, weights: Array) -> tuple[Array | None, Array]:
    assert block.dummies is not None
    weighted = np.multiply(block.basis.T, weights[:, None], order="C")
    return block.levels, block.dummies.T @ weighted


def _grams(
    block: Block, y: Array, signs: Array, weights: Array | None, cells: Array
) -> dict[int, Array]:
    """Return the weighted Gram matrix of the basis and the targets in each cell."""
    m, matrix = len(block.basis), np.empty((len(block.basis) + len(y) + len(signs), len(cells)))
    effects = 0 if block.dummies is None else (block.dummies @ block.effects).T
    np.subtract(block.basis, effects, out=matrix[:m])
    matrix[m : m + len(y)], matrix[m + len(y) :] = y, signs
    if weights is not None:
        matrix[: m + len(y)] *= np.sqrt(weights)
    if (np.diff(cells) < 0).any():
        order = cells.argsort(kind="stable")
        matrix, cells = matrix.take(order, axis=1), cells[order]
    present, starts = np.unique(cells, return_index=True)
    return {cell: part @ part.T for cell, part in zip(present, np.split(matrix, starts[1:], 1))}


def _predictions(block: Block, betas: Array, whole: Array, chosen: Array) -> tuple[Array, Array]:
    every = np.vstack([whole, *betas])
    fits = every @ block.basis
    if block.dummies is not None and block.effects is not None:
        fits -= (block.dummies @ (block.effects @ every.T)).T
    probes, fits = fits[: len(whole)], fits[len(whole) :].reshape(len(betas), -1)
    places = chosen * chosen.shape[1] + np.arange(chosen.shape[1])
    return fits.take(places, axis=1), np.einsum("ij,ij->j", probes, probes) / max(len(whole), 1)
