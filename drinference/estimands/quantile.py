"""Quantile treatment effects: the gaps between the quantiles of two arms' potential outcomes.

An arm's τ-quantile q makes the average of 1(Y ≤ q) equal to τ. That outcome is fitted at a guess of
q, after Kallus, Mao and Uehara (2024), and again if the guess proves far off. The learners see only
ranks, whose ties are broken at random, so neither skew nor a mass can upset them.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..design import Array, Design, Ordering
from ..errors import DataError, NotAvailableError
from ..folds import Folds
from ..inference import Influence, stack
from ..options import Options
from ..vcov import Vcov
from .average.arms import Arms, read_arms
from .average.scores import AIPW
from .average.weighted import Weighted
from .base import once_by_method
from .learner_fit import LearnerFit
from .setup import Tools, set_up

QUARTILES = (0.25, 0.5, 0.75)
LEAST_BEYOND = 5  # rows of each arm, on each side of a quantile
MOST_FITS = 4
Z = 1.96


class Solved(NamedTuple):
    score: AIPW
    effect: Influence
    masses: list[float]  # the values that many rows share, at either arm's quantile


class Quantiles(Weighted):
    heading, scale = "Quantile Treatment Effects", "the quantiles of "

    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        rows = read_arms(design, "quantile", two=True)
        self.taus = options.quantiles or QUARTILES
        for tau in self.taus:
            if (fewest := rows.sum(axis=1).min()) * round(min(tau, 1 - tau), 10) < LEAST_BEYOND:
                raise DataError(
                    f"An arm has {fewest:,} rows, so fewer than {LEAST_BEYOND} lie beyond its "
                    f"quantile {tau:g}. Give quantiles= nearer to 0.5."
                )
        ties = np.random.default_rng([options.random_state, 9]).random(design.n)
        order = np.lexsort([ties, design.y])
        self.ranks, self.in_order = order.argsort(), [order[arm[order]] for arm in rows]
        ranked = replace(design, y=self.ranks / design.n)
        self.ready(design, by_quantile(design, self.taus), options, set_up(ranked, options, tools))
        self.arms = Arms(self.task, *self.learners, rows)

    @once_by_method
    def solved(self, method: str) -> list[Solved]:
        return [self._solve(tau, method) for tau in self.taus]

    def influence(self, method: str) -> Influence:
        return stack([each.effect for each in self.solved(method)])

    def _solve(self, tau: float, method: str) -> Solved:
        y, w, name = self.design.y, self.design.w, self.design.outcome_name
        weights = self.aipw(Below.like(self.arms, self.task.design.y, name), method).weights
        at = self._rows_at(self._cdfs(weights, np.zeros(2)), tau)
        for _ in range(MOST_FITS):
            below = 1.0 * (self.ranks <= self.ranks[at] @ self.arms.rows)
            score = self.aipw(Below.like(self.arms, below, name), method)
            alpha, q = score.fitted
            alpha = alpha / np.average(alpha, -1, w, keepdims=True)
            # What the outcome's fit adds to the weighted share of the rows below the cut.
            augmentation = np.average((1 - alpha) * q, -1, w).mean(axis=1)
            cdfs = self._cdfs(alpha, augmentation)
            missed = np.average(alpha * below, -1, w).mean(axis=1) + augmentation - tau
            at = self._rows_at(cdfs, tau)
            psi = alpha * ((self.ranks <= self.ranks[at, None, None]) - q) + q - tau
            errors = (
                np.sqrt(self.vcov.covariance(psi.mean(axis=1)[:, None])[0].diagonal()) / w.sum()
            )
            if (abs(missed) < errors).all():
                break
        each = [
            sparsity(y[own], f, tau, error) for own, f, error in zip(self.in_order, cdfs, errors)
        ]
        slopes = np.array([slope for slope, _ in each]) * [-1, 1]
        rows = -np.tensordot(slopes, psi, 1)[None] / w.sum()
        masses = [value for _, values in each for value in values]
        # Each replicate's own solution is a step away, unless a mass holds it.
        steps = np.zeros(rows.shape[:2]) if masses else rows @ w
        effect = replace(
            score.solved(),
            params=np.diff(y[at]) + (steps - steps.mean()),
            rows=rows,
            estimator_weights=(slopes @ alpha.mean(axis=1) * w / w.sum())[None],
        )
        return Solved(score, effect, masses)

    def _cdfs(self, weights: Array, shifts: Array) -> list[Array]:
        """Return each arm's weighted share up to each of its own rows, in order, plus a shift."""
        weights = self.design.w * weights.mean(axis=1)
        each = zip(weights, self.in_order, shifts)
        return [w[own].cumsum() / w.sum() + shift for w, own, shift in each]

    def _rows_at(self, cdfs: list[Array], tau: float) -> Array:
        return np.array([own[rank_at(cdf, tau)] for own, cdf in zip(self.in_order, cdfs)])

    @property
    def score(self) -> AIPW:
        return self.solved(self.options.method)[len(self.taus) // 2].score

    @property
    def notes(self) -> list[str]:
        notes = [
            "Each effect is the gap between a quantile of the outcome if all were treated and if "
            "none were. It is not the effect on those at that quantile, who may change places."
        ]
        for tau, each in zip(self.taus, self.solved(self.options.method)):
            if each.masses:
                values = " and ".join(f"{value:g}" for value in sorted(set(each.masses)))
                notes.append(
                    f"The outcome has a mass at the quantile {tau:g}: many rows equal {values}. So "
                    "that estimate moves in jumps, and its interval and test are only rough."
                )
        return notes + super().notes

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        outcome, treatment = self.score.arms.describe(self.score.folds)
        name = f"{outcome.variable} below its quantile {self.taus[len(self.taus) // 2]:g}"
        return [outcome._replace(variable=name), treatment]

    @property
    def resid(self) -> Array:
        raise NotAvailableError("Quantile effects fit no mean, so they have no residuals.")


class Below(Arms):
    """Whether a row is below its arm's cut. The two cuts differ, so no effect is modelled."""

    def variation(self, vcov: Vcov, folds: Folds) -> None:
        return None

    def in_leaves(self, z: Array, residual: Array) -> None:
        return None


def by_quantile(design: Design, taus: tuple[float, ...]) -> Design:
    """Return the design with a copy of the treatment's column for each quantile."""
    own, count = design.treatments, len(taus)
    names = tuple(f"{own.names[0]}[{tau:.10g}]" for tau in taus)
    columns = replace(own, values=own.values[:, [0] * count], names=names, source=(0,) * count)
    ordering = Ordering("quantile", taus, tuple(range(count)), 0)
    return replace(design, treatments=columns, ordering=ordering)


def rank_at(cdf: Array, tau: float) -> int:
    """Corrected weights can be negative, so this counts ranks, which sorts the cdf into shape."""
    return min(int((cdf < tau).sum()), len(cdf) - 1)


def sparsity(values: Array, cdf: Array, tau: float, error: float) -> tuple[float, list[float]]:
    """Return the slope of the quantile function at τ, and any masses within reach of τ.

    `error` is the standard error of the cdf. The slope is a difference quotient with Hall and
    Sheather's (1988) bandwidth, for as many rows as would give that error.
    """
    cdf, reach = np.sort(cdf), Z * error
    ranks = np.searchsorted(cdf, [tau - reach, tau, tau + reach]).clip(max=len(cdf) - 1)
    near = values[ranks]
    first, last = np.searchsorted(values, near), np.searchsorted(values, near, "right") - 1
    before = np.r_[0, cdf][first]
    # A value that one row alone makes heavy is no mass.
    heaviest = np.array(
        [np.diff(np.r_[b, cdf[i : j + 1]]).max() for b, i, j in zip(before, first, last)]
    )
    masses = near[cdf[last] - before - heaviest > error]

    n, x = tau * (1 - tau) / error**2, ndtri(tau)
    h = (Z**2 * 1.5 * np.exp(-(x**2)) / (2 * np.pi) / (2 * x**2 + 1) / n) ** (1 / 3)
    low, high = max(tau - h, 0), min(tau + h, 1)
    slope = (values[rank_at(cdf, high)] - values[rank_at(cdf, low)]) / (high - low)
    if not len(masses) and slope:
        return slope, []
    # The function is then a staircase. The interval must take in each step that the cdf's own does,
    # as Woodruff's (1952), and deep inside a mass the next step sets its scale.
    slopes = [slope, *abs(near - near[1]) / reach]
    for rank, distance in (first[1] - 1, tau - before[1]), (last[1] + 1, cdf[last[1]] - tau):
        if 0 <= rank < len(values):
            slopes.append(abs(values[rank] - near[1]) / max(distance, reach))
    return max(slopes), list(masses)
