"""The rows on which a smoother's basis and penalties are chosen."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from scipy import sparse

from ...design import Array
from ...fixed_effects import indicators
from ...folds import deal
from ...numerics.splines import distinct
from ..base import Task
from .bases import Basis, stacked
from .columns import Columns
from .solve import RANK_TOLERANCE, orthonormal

# A shape too faint to find in c √n rows biases θ by about a fixed small share of its error, 1 / √n.
ROWS_PER_ROOT_N, LEAST_ROWS, ROWS_PER_COLUMN = 40, 8000, 25
FOLDS = 5
THREADS_FROM, STRETCH = 5e7, 2048


class TuningSample:
    """All the rows, or past 8,000 a subsample, sorted into folds of whole clusters.

    Its seed is fixed. The splits average out their luck, but a choice made once would not.
    """

    def __init__(self, task: Task) -> None:
        design, rng = task.design, np.random.default_rng([0, 1])
        self.threads = task.workers.threads
        self.columns, self._parents = Columns(design.controls), design.controls.parents
        rows = _subsample(task, rng)
        units = pd.factorize(design.fold_units.codes[rows])[0] if design.fold_units else None
        count = len(rows) if units is None else units.max() + 1
        folds = deal(np.zeros(count, dtype=np.int8), FOLDS, rng)
        folds = folds if units is None else folds[units]
        order = np.lexsort((rng.random(len(rows)), folds))
        self.rows, self.n, self.n_all = rows[order], len(rows), design.n
        edges = np.unique(np.searchsorted(folds[order], range(FOLDS + 1)))
        self.folds = [slice(start, stop) for start, stop in zip(edges, edges[1:])]
        self.units = None if units is None else units[order]
        self.shuffled = rng.permutation(self.n)
        self.z = self.columns(design.controls.values[self.rows])
        self.w = np.ones(self.n)
        if design.weights is not None:
            self.w = design.weights[self.rows] / design.weights[self.rows].mean()
        self.weighted = bool(np.ptp(self.w) > 1e-9)
        self.root_w = np.sqrt(self.w)
        self.within = task.effects.within_rows(self.rows, self.w)
        self.dof = max(self.n - (self.within.size if self.within else 0), self.n // 10, 1)

    def summed(self, function: Callable[[slice], Sequence[Array]], work: int) -> Sequence[Array]:
        """Add up a function's arrays over stretches of rows. A row takes `work` multiplications."""
        if work * self.n < THREADS_FROM:
            return function(slice(None))
        count = 2 * (self.n // STRETCH // 2 + 1)
        stretches = [slice(i * self.n // count, (i + 1) * self.n // count) for i in range(count)]
        with ThreadPoolExecutor(self.threads) as pool:
            return [reduce(np.add, parts) for parts in zip(*pool.map(function, stretches))]

    def clean(self, values: Array) -> Array:
        """Remove fixed effects and apply the weights, after which fits are plain least squares."""
        if self.within is not None and len(values):
            values = self.within(values.T).T
        return values * self.root_w if self.weighted else values

    def by_cluster(self, values: Array) -> Array:
        """Return the sums of each function in each cluster."""
        return (self._clusters @ values.T).T

    @cached_property
    def _clusters(self) -> sparse.csc_array:
        assert self.units is not None
        return indicators([self.units], [self.units.max() + 1]).T

    def cluster_level(self, functions: Array) -> tuple[int, int]:
        """Count the functions' directions that vary only between clusters, and the clusters."""
        if self.units is None:
            return 0, self.n
        size = self.by_cluster(self.w[None])[0]
        means = (
            self.by_cluster(orthonormal(self.clean(functions), self.n) * self.root_w) / size**0.5
        )
        return int((np.linalg.eigvalsh(means @ means.T) > 0.9).sum()), len(size)

    def per_unit(self, bases: Sequence[Basis]) -> float:
        """Return the coefficients of some bases for each row, or if more, for each cluster."""
        count = max(len(stacked(bases, self.z[:, :1])) - len(self._spanned), 0)
        share = count / self.dof * self.n / self.n_all
        if self.units is None or count <= 0.1 * (self.units.max() + 1):
            return share
        return max(share, np.divide(*self.cluster_level(stacked(bases, self.z))))

    def are_few(self, columns: Sequence[int], most: Callable[[int], float]) -> bool:
        """Say whether columns are few beside the rows, and cluster-level ones beside the clusters.

        A column that the fixed effects span costs nothing.
        """
        columns = [j for j in columns if j not in self._spanned]
        if len(columns) > most(self.dof):
            return False
        of_clusters, clusters = self.cluster_level(self.z[columns]) if columns else (0, 0)
        return of_clusters <= max(most(clusters), 0)

    @cached_property
    def _spanned(self) -> set[int]:
        if self.within is None:
            return set()
        return set(np.flatnonzero(self.clean(self.z).var(axis=1) < RANK_TOLERANCE).tolist())

    def target(self, values: Array) -> Array:
        """Return a target on these rows: cleaned, and with a mean square of 1."""
        values = values[self.rows]
        values = self.clean(values - values @ self.w / self.n)
        return values / (np.sqrt(np.mean(values**2)) or 1)

    @cached_property
    def distinct(self) -> list[Array]:
        """Each column's sorted distinct values."""
        return [distinct(row) for row in self.z]

    @property
    def shapeable(self) -> Array:
        """Mark the columns that vary, and are not functions of others as x² is."""
        each = zip(self._parents, self.distinct)
        return np.array([not parents and len(values) > 1 for parents, values in each])


def _subsample(task: Task, rng: np.random.Generator) -> Array:
    design = task.design
    least = ROWS_PER_COLUMN * len(design.controls.names)
    share = max(ROWS_PER_ROOT_N * np.sqrt(design.n), LEAST_ROWS, least) / design.n
    if share >= 1:
        return np.arange(design.n)
    # Small absorbed units are kept whole, or their fixed effects would leave nothing.
    for dummies in task.effects.blocks[:1]:
        if task.effects.count * share > 1000 and dummies.sum(axis=0).max() < design.n / 100:
            return np.flatnonzero(dummies @ (rng.random(dummies.shape[1]) < share))
    return np.flatnonzero(rng.random(design.n) < share)
