"""The rows on which a smoother's basis and penalties are chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..design import Array, Factor
from ..folds import deal
from ..within import Within
from .base import Task
from .bases import Basis, Curve, Lines
from .columns import Columns
from .solve import fold_coefficients, marginal_likelihood
from .splines import natural_splines, quantile_knots

# A shape too faint to find in c √n rows biases θ by about a fixed small share of its error, 1 / √n.
ROWS_PER_ROOT_N = 150
FOLDS = 5
STIFFER = (1, 4, 16, 64, 1024)


@dataclass(frozen=True)
class Smoother:
    """A linear smoother: functions of the controls, and a ridge penalty on each."""

    bases: tuple[Basis, ...]
    penalty: Array  # 0 for the free functions


class Sample:
    """All the rows, or past 22,500 a subsample, sorted into folds of whole clusters."""

    def __init__(self, task: Task) -> None:
        design, rng = task.design, np.random.default_rng([task.seed, 1])
        self.columns = Columns(design.controls)
        rows = _subsample(task, rng)
        units = pd.factorize(design.cluster.codes[rows])[0] if design.cluster else None
        count = len(rows) if units is None else units.max() + 1
        folds = deal(np.zeros(count, dtype=np.int8), FOLDS, rng)
        folds = folds if units is None else folds[units]
        order = np.lexsort((rng.random(len(rows)), folds))
        self.rows, self.n = rows[order], len(rows)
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
        factors = [Factor(f.name, pd.factorize(f.codes[self.rows])[0]) for f in design.absorb]
        self.within = Within(factors, self.w) if factors else None
        self.dof = max(self.n - sum(factor.count for factor in factors), self.n // 10, 1)
        self._curves: dict[tuple[int, int, bool], Curve] = {}

    def clean(self, values: Array) -> Array:
        """Remove fixed effects and apply the weights, after which fits are plain least squares."""
        if self.within is not None:
            values = self.within(values.T).T
        return values * self.root_w if self.weighted else values

    def target(self, values: Array) -> Array:
        """Return a target on these rows: cleaned, and with a mean square of 1."""
        values = values[self.rows]
        values = self.clean(values - values @ self.w / self.n)
        return values / (np.sqrt(np.mean(values**2)) or 1)

    @cached_property
    def distinct(self) -> list[Array]:
        """Each column's sorted distinct values."""
        ordered = np.sort(self.z, axis=1)
        return [row[np.r_[True, np.diff(row) > 1e-9]] for row in ordered]

    def curve(self, column: int, df: int, penalised: bool = False) -> Curve:
        key = (column, min(df, len(self.distinct[column]) - 1), penalised)
        if key not in self._curves:
            splines = natural_splines(quantile_knots(self.distinct[column], df), penalised)
            self._curves[key] = Curve(Lines([column]), splines)
        return self._curves[key]

    def tune(self, y: Array, free: list[Basis], penalised: list[Basis]) -> tuple[Smoother, Array]:
        """Choose a penalty for each penalised basis. Return also the out-of-fold residuals."""
        blocks = [basis(self.z) for basis in free + penalised]
        sizes = [len(block) for block in blocks[len(free) :]]
        matrix = np.vstack([*blocks, y])
        del blocks
        if self.within is not None or self.weighted:
            matrix[:-1] = self.clean(matrix[:-1])
        grams = np.stack([matrix[:, fold] @ matrix[:, fold].T for fold in self.folds])
        penalty = np.zeros(len(matrix) - 1)
        if penalised:
            penalties, _ = marginal_likelihood(grams.sum(axis=0), sizes, self.dof)
            penalty[-sum(sizes) :] = np.repeat(penalties, sizes)
        # The likelihood takes rows to be independent and alike. If they are not, it is too eager.
        doubtful = penalised and (self.units is not None or self.weighted)
        best: tuple[Smoother, Array] | None = None
        for factor in STIFFER if doubtful else (1,):
            betas = fold_coefficients(grams, factor * penalty, self.n)
            fits = [beta @ matrix[:-1, fold] for beta, fold in zip(betas, self.folds)]
            residuals = y - np.concatenate(fits)
            if best is not None and residuals @ residuals >= best[1] @ best[1]:
                break
            best = Smoother((*free, *penalised), factor * penalty), residuals
        assert best is not None
        return best


def _subsample(task: Task, rng: np.random.Generator) -> Array:
    design = task.design
    share = ROWS_PER_ROOT_N / np.sqrt(design.n)
    if share >= 1:
        return np.arange(design.n)
    # Small absorbed units are kept whole, or their fixed effects would leave nothing.
    if design.absorb and design.absorb[0].count * share > 1000:
        unit = design.absorb[0]
        return np.flatnonzero((rng.random(unit.count) < share)[unit.codes])
    return np.flatnonzero(rng.random(design.n) < share)
