"""Projection pursuit: curves of a weighted sum of columns, which no column shows alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...design import Array
from ..smoothers.bases import Basis, Curve, Lines, stacked, whitened
from ..smoothers.sample import TuningSample
from ..smoothers.solve import least_squares, orthonormal
from ..smoothers.splines import Splines, distinct, quantile_knots
from .noise import design_effect, robust_chi2

DF, MAX_DF = 6, 24
ROWS_PER_PARAMETER = 8  # with fewer, the search would find a curve in noise
MAX_CURVES, MAX_STEPS = 3, 8
ONE_COLUMN = 0.97  # a sum this correlated with a column is left to forward selection


class Found(NamedTuple):
    """A spline of the index direction' x, where x is whitened, fitted beside the known terms."""

    rss: float
    direction: Array
    df: int
    splines: Splines
    beta: Array


def pursue(
    sample: TuningSample, base: Sequence[Basis], columns: list[int], y: Array, rival: float
) -> list[Basis]:
    """Return curves to add to `base`. The first must about match `rival`, the χ² of products."""
    z, inputs = sample.z[columns], whitened(sample.z, columns)
    search = Search(sample, inputs(sample.z), sample.clean(stacked(base, sample.z)), y)
    curves: list[Basis] = []
    while len(curves) < MAX_CURVES and (found := search.best(enough=rival / 4)):
        index = found.direction @ search.x
        alignment = abs(z @ index) / np.linalg.norm(z, axis=1) / np.linalg.norm(index)
        cost = 3 * (found.df + len(search.x))
        net = search.chi2(found) - cost
        if net < max(0.8 * rival, 4) or alignment.max() > ONE_COLUMN:
            break
        curve = Curve(Lines(columns, found.direction[None] @ inputs.mixing), found.splines)
        functions = sample.clean(curve(sample.z))
        new = orthonormal(functions - (functions @ search.known.T) @ search.known, sample.n)
        if robust_chi2(sample, search.known, search.r, new) < cost:
            break
        curves.append(curve)
        search, rival = (
            Search(sample, search.x, np.vstack([search.known, new]) * sample.n**0.5, y),
            0,
        )
    return curves


class Search:
    """Looks for one curve of the whitened columns x that y needs beside the known functions."""

    def __init__(self, sample: TuningSample, x: Array, known: Array, y: Array) -> None:
        self.sample, self.x, self.y = sample, x, y
        self.known = orthonormal(known, sample.n)
        self.r = y - (self.known @ y) @ self.known
        self.design_effect = design_effect(sample, self.known, self.r, x)

    def _regress(self, functions: Array) -> tuple[Array, float]:
        matrix = np.vstack([self.sample.clean(functions), self.r])
        overlap = matrix @ self.known.T
        gram = matrix @ matrix.T - overlap @ overlap.T
        # The line along the index is known already, and all that is left of it is rounding error.
        gram[np.diag_indices(len(functions))] += 1e-8 * self.sample.n
        return least_squares(gram, self.sample.n)[:2]

    def _fit(self, direction: Array, df: int) -> Found:
        direction = direction / np.linalg.norm(direction)
        index = direction @ self.x
        splines = Splines(quantile_knots(distinct(index), df))
        beta, rss = self._regress(splines(index))
        return Found(rss, direction, df, splines, beta)

    def _noise(self, found: Found) -> float:
        rows = max(self.sample.dof - len(self.known), 1)
        return max(self.design_effect * found.rss / rows, 1e-12)

    def chi2(self, found: Found) -> float:
        return float(self.r @ self.r - found.rss) / self._noise(found)

    def best(self, enough: float) -> Found | None:
        """Return the best curve found, unless its first guess gains less than `enough`."""
        x, root_w = self.x, self.sample.root_w
        room = self.sample.dof / self.design_effect / ROWS_PER_PARAMETER
        most_df = min(MAX_DF, room - len(x) - len(self.known) / self.design_effect)
        if most_df < DF:
            return None
        # The linear fit points along a curve that rises, and the Hessian along one that turns.
        curvature, turns = np.linalg.eigh((x * (self.r * root_w)) @ x.T)
        starts = [x @ (self.y * root_w), turns[:, abs(curvature).argmax()]]
        fits = [self._fit(start, DF) for start in starts if start @ start > 1e-12]
        found = min(fits, key=lambda found: found.rss)
        if self.chi2(found) < max(2 * DF + 4, enough):
            return None
        while True:
            found = self._turned(found)
            finer = self._fit(found.direction, 2 * found.df)
            gain = (found.rss - finer.rss) / self._noise(finer)
            if finer.df > most_df or gain < 2 * found.df + 2:
                return found
            found = finer

    def _turned(self, found: Found) -> Found:
        """Improve the direction by Gauss–Newton steps."""
        for _ in range(MAX_STEPS):
            index = found.direction @ self.x
            slope = found.splines.slope(index, found.beta)
            linearised = np.vstack([found.splines(index), slope * self.x])
            step = self._regress(linearised)[0][-len(self.x) :]
            # A move along the direction itself would only rescale the index.
            step -= found.direction * (found.direction @ step)
            trial = self._fit(found.direction + step, found.df)
            improvement = (found.rss - trial.rss) / self._noise(found)
            if improvement > 0:
                found = trial
            if improvement < max(1, 0.002 * self.chi2(found)):
                break
        return found
