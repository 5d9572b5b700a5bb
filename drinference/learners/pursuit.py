"""Projection pursuit: curves of a weighted sum of columns, which no column shows alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..design import Array
from .bases import Basis, Curve, Lines, stacked
from .sample import Sample
from .solve import least_squares, orthonormal
from .splines import Splines, distinct, quantile_knots

DF, MAX_DF = 6, 24
ROWS_PER_PARAMETER = 8  # with fewer, the search would find a curve in noise
MAX_CURVES, MAX_STEPS = 3, 8
ONE_COLUMN = 0.97  # a sum this correlated with a column is left to forward selection


class Ridge(NamedTuple):
    """A spline of the index direction' x, where x is whitened, fitted beside the known terms."""

    rss: float
    direction: Array
    df: int
    splines: Splines
    beta: Array


def pursue(
    sample: Sample, base: Sequence[Basis], columns: list[int], y: Array, rival: float
) -> list[Basis]:
    """Return curves to add to `base`. The first must about match `rival`, the χ² of products."""
    z = sample.z[columns]
    covariance = z @ z.T / sample.n
    spread, axes = np.linalg.eigh(covariance)
    whitening = (axes[:, spread > 1e-8] / np.sqrt(spread[spread > 1e-8])).T
    search = Search(sample, whitening @ z, sample.clean(stacked(base, sample.z)), y)
    curves: list[Basis] = []
    while len(curves) < MAX_CURVES and (ridge := search.best(enough=rival / 4)):
        weights = ridge.direction @ whitening
        alignment = abs(covariance @ weights) / np.sqrt(np.diag(covariance) + 1e-12)
        net = search.chi2(ridge) - 3 * (ridge.df + len(whitening))
        if net < max(0.8 * rival, 4) or alignment.max() > ONE_COLUMN:
            break
        curves.append(Curve(Lines(columns, weights[None]), ridge.splines))
        known = np.vstack([search.known, sample.clean(curves[-1](sample.z))])
        search, rival = Search(sample, search.x, known, y), 0
    return curves


class Search:
    """Looks for one curve of the whitened columns x that y needs beside the known functions."""

    def __init__(self, sample: Sample, x: Array, known: Array, y: Array) -> None:
        self.sample, self.x, self.y = sample, x, y
        self.known = orthonormal(known, sample.n)
        self.r = y - (self.known @ y) @ self.known

    def _regress(self, functions: Array) -> tuple[Array, float]:
        matrix = np.vstack([self.sample.clean(functions), self.r])
        overlap = matrix @ self.known.T
        gram = matrix @ matrix.T - overlap @ overlap.T
        # The line along the index is known already, and all that is left of it is rounding error.
        gram[np.diag_indices(len(functions))] += 1e-8 * self.sample.n
        return least_squares(gram, self.sample.n)[:2]

    def _fit(self, direction: Array, df: int) -> Ridge:
        direction = direction / np.linalg.norm(direction)
        index = direction @ self.x
        splines = Splines(quantile_knots(distinct(index), df))
        beta, rss = self._regress(splines(index))
        return Ridge(rss, direction, df, splines, beta)

    def _noise(self, ridge: Ridge) -> float:
        return max(ridge.rss / max(self.sample.dof - len(self.known), 1), 1e-12)

    def chi2(self, ridge: Ridge) -> float:
        return float(self.r @ self.r - ridge.rss) / self._noise(ridge)

    def best(self, enough: float) -> Ridge | None:
        """Return the best curve found, unless its first guess gains less than `enough`."""
        x, root_w = self.x, self.sample.root_w
        most_df = min(MAX_DF, self.sample.dof // ROWS_PER_PARAMETER - len(x) - len(self.known))
        if most_df < DF:
            return None
        # The linear fit points along a curve that rises, and the Hessian along one that turns.
        curvature, turns = np.linalg.eigh((x * (self.r * root_w)) @ x.T)
        starts = [x @ (self.y * root_w), turns[:, abs(curvature).argmax()]]
        fits = [self._fit(start, DF) for start in starts if start @ start > 1e-12]
        ridge = min(fits, key=lambda ridge: ridge.rss)
        if self.chi2(ridge) < max(2 * DF + 4, enough):
            return None
        while True:
            ridge = self._turned(ridge)
            finer = self._fit(ridge.direction, 2 * ridge.df)
            if finer.df > most_df or ridge.rss - finer.rss < (2 * ridge.df + 2) * self._noise(
                finer
            ):
                return ridge
            ridge = finer

    def _turned(self, ridge: Ridge) -> Ridge:
        """Improve the direction by Gauss–Newton steps."""
        for _ in range(MAX_STEPS):
            index = ridge.direction @ self.x
            slope = ridge.splines.slope(index, ridge.beta)
            linearised = np.vstack([ridge.splines(index), slope * self.x])
            step = self._regress(linearised)[0][-len(self.x) :]
            # A move along the direction itself would only rescale the index.
            step -= ridge.direction * (ridge.direction @ step)
            trial = self._fit(ridge.direction + step, ridge.df)
            improvement = (ridge.rss - trial.rss) / self._noise(ridge)
            if improvement > 0:
                ridge = trial
            if improvement < max(1, 0.002 * self.chi2(ridge)):
                break
        return ridge
