"""Average effects of the arms of a treatment, over all rows or over the treated.

With I = 1(A = a), propensity g and outcome fit Q, an arm's mean has the score α(Y - Q) + TQ. T
marks the rows averaged over, and the weight α = I E[T | L] / g makes the arm stand for them. The
bias is the product of the errors in α and Q, so the linear model's correction applies: G regresses
Y - Q on the propensity, and M regresses α - T on Q, after Benkeser and others (2017).
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from ...correction import Groups, calibrate, read_bandwidth
from ...design import Array
from ...folds import Folds
from ...inference import Adjustment, Equation, Score
from ...vcov import Vcov
from ..detail import LEAVES
from .arms import Arms

NOTABLE_WIDENING = 1.1  # of the standard error
MOST_EXCESS = 0.3  # of the variance. With none, intervals for the prices of diamonds cover 0.92


def truncation(n: float, share: Any) -> Any:
    """Return Gruber and others' (2022) bound, 5 / (√n log n), for the n units that train a fit.

    It is lowered for an arm that is rare everywhere.
    """
    n = max(n, 40)
    return 5 / np.sqrt(n) / np.log(n) * np.minimum(2 * share, 1)


class AIPW(Equation):
    """Augmented inverse weighting. Arrays are (arms, replicates, n), the reference arm first."""

    least_propensity = 0.01  # as in DoubleML

    def __init__(self, arms: Arms, vcov: Vcov, treated: bool, bandwidth: object) -> None:
        self.arms, self.vcov, self.bandwidth = arms, vcov, bandwidth
        self.treated, self.design, self.splits = treated, arms.task.design, arms.task.folds.splits
        self.target = 1.0 * arms.rows[1] if treated else np.ones(self.design.n)
        self.weighted = np.arange(1 if treated else len(arms.rows))  # the treated need no weights

    @cached_property
    def folds(self) -> Folds:
        return self.arms.task.folds

    @property
    def truncation(self) -> Array:
        """The least that each arm's propensity counts as, where it divides."""
        return np.full((len(self.arms.rows), 1, 1), self.least_propensity)

    @cached_property
    def propensities(self) -> Array:
        return self.arms.propensities(self.folds)

    @cached_property
    def means(self) -> Array:
        return self.arms.means(self.folds)

    @cached_property
    def weights(self) -> Array:
        """α, before any correction."""
        weights = self.arms.rows[:, None] / np.maximum(self.propensities, self.truncation)
        if self.treated:
            weights[0] *= self.propensities[1]
            weights[1] = self.target
        return weights

    @cached_property
    def fitted(self) -> tuple[Array, Array]:
        """The α and Q of the score."""
        return self.weights, self.means

    @property
    def truncated(self) -> Array:
        """How far each weighted arm's propensity is below its floor, as a share of that."""
        return np.maximum(1 - self.propensities / self.truncation, 0)[self.weighted]

    @cached_property
    def poor_overlap(self) -> float:
        """The share of the rows averaged over that an arm has too few like to stand for."""
        worst = self.truncated.max(axis=0).mean(axis=0)
        return float(np.average(worst, weights=self.design.w * self.target))

    @cached_property
    def _effects(self) -> Array:
        """Each row's part of each effect."""
        return self._contrasts(*self.fitted)

    def _contrasts(self, alpha: Array, q: Array) -> Array:
        rows = alpha * (self.design.y - q) + self.target * q
        return rows[1:] - rows[0]

    def start(self) -> Array:
        return self._effects @ self.vcov.weights / (self.target @ self.vcov.weights)

    def uncorrected(self) -> Array:
        """Return standard DML's estimate from these same fits."""
        rows = self._contrasts(self.weights, self.folds.swapped(self.means)).mean(axis=1)
        return rows @ self.vcov.weights / (self.target @ self.vcov.weights)

    def score(self, theta: Array) -> Score:
        # Scaled so that Σ z v is the score's slope, ΣT, and z is the factor on a row's noise.
        alpha, w = self.fitted[0], self.vcov.weights
        alpha = alpha * (self.target @ w / (alpha @ w))[..., None]
        z, theta = alpha[1:] - alpha[0], np.broadcast_to(theta, self._effects.shape[:2])
        arms = self.arms.rows[1:, None]
        v = np.broadcast_to(arms - np.mean(w * arms, axis=-1, keepdims=True), z.shape)
        psi = self._effects - theta[..., None] * self.target
        return Score(theta, psi, z[:, :, None], v[:, :, None])

    @cached_property
    def residual(self) -> Array:
        """Y less the fit of a row's own arm, in each replicate."""
        return self.design.y - self.arms.own(self.means)

    def noise(self, theta: Array) -> float:
        return float(np.mean(self.design.w * self.residual.mean(axis=0) ** 2))


class CorrectedAIPW(AIPW):
    """The same on crossed halves, with α and Q calibrated on G and M."""

    jackknife = True

    def __init__(self, arms: Arms, vcov: Vcov, treated: bool, bandwidth: object) -> None:
        super().__init__(arms, vcov, treated, bandwidth)
        self.variation = arms.variation(vcov, self.folds) if self.folds.count > 1 else None
        if self.variation:
            self.arms = arms.given(self.variation)

    @cached_property
    def folds(self) -> Folds:
        return self.arms.halves

    @property
    def truncation(self) -> Array:
        shares = self.arms.rows @ self.design.w / self.design.n
        return truncation(self.design.n_units * self.folds.plan[0].mean(), shares)[:, None, None]

    @cached_property
    def means(self) -> Array:
        return self.arms.balanced(self.folds)

    @cached_property
    def fitted(self) -> tuple[Array, Array]:
        # The weights come from one half and Q from the other, so each index shares no noise with
        # the residual that its regression will multiply.
        swapped, design = self.folds.swapped, self.design
        alpha, q = self.weights.copy(), swapped(self.means).copy()
        labels = np.zeros(q.shape[1:], int)
        clusters = design.fold_units.codes if design.fold_units else None
        groups = Groups.of(labels, self.vcov.weights, clusters)
        bandwidths = read_bandwidth(self.bandwidth, ("all",), len(labels))
        index = swapped(logit(self.propensities.clip(self.truncation, 1 - self.truncation)))
        for arm in self.weighted:
            sides = alpha[arm], design.y - q[arm], index[arm], self.means[arm]
            alpha[arm], shift = calibrate(*sides, self.target, groups, bandwidths)
            q[arm] += shift
        return alpha, q

    @cached_property
    def _within_leaves(self) -> Array | None:
        """What the leaves of trees change in the factor on each row's residual, (k, n)."""
        alpha, w = self.fitted[0].mean(axis=1), self.vcov.weights
        z = alpha[1:] - alpha[0]
        shared = self.arms.in_leaves(z, self.residual.mean(axis=0))
        if shared is None:
            return None
        # Each arm's rows must still stand for all the rows averaged over.
        own = self.arms.rows[1:] * w
        return np.linalg.solve((z - shared) @ own.T, z - shared) * (z * own).sum(1)[:, None] - z

    @cached_property
    def _effects(self) -> Array:
        effects = self._contrasts(*self.fitted) + self._from_slopes[:, None]
        if self._within_leaves is None:
            return effects
        residual = self.design.y - self.arms.own(self.fitted[1])
        return effects + self._within_leaves[:, None] * residual

    @cached_property
    def _from_slopes(self) -> Array:
        """Each row's influence through the variation's slopes, (k, n).

        Those count wherever the weights leave a gap, and so most where an arm has no rows.
        """
        if self.variation is None or not self.arms.known.any():
            return np.zeros((1, 1))
        gaps = self.vcov.weights * (self.target - self.fitted[0].mean(axis=1))
        # An arm's Q gains each effect times its own dummy less the propensity.
        gains = np.eye(len(gaps))[:, 1:, None] - self.propensities[1:].mean(axis=1)
        sums = np.array([self.variation.times(gain) @ gap for gain, gap in zip(gains, gaps)])
        return self.variation.influence(sums[1:] - sums[0])

    @cached_property
    def _variances(self) -> tuple[float, float]:
        """The least variance of an effect: from each crossing's scores, and from their mean's."""
        rows = self.score(self.start()).psi / (self.target @ self.vcov.weights)
        each, averaged = map(self.vcov.covariance, (rows, rows.mean(axis=1, keepdims=True)))
        return each.mean(axis=0).diagonal().min(), averaged[0].diagonal().min()

    @property
    def _without_excess(self) -> float:
        """The share of the variance that is kept.

        A crossing's scores have more of the learners' noise than the estimate does, and that excess
        covers their bias. But a smoother's can be only a few wild rows of a skewed outcome.
        """
        each, averaged = self._variances
        return min((1 + MOST_EXCESS) * averaged / each, 1) if self.arms.outcome.linear else 1

    @property
    def _for_poor_overlap(self) -> float:
        """Where an arm has no rows, the scatter of the scores cannot show the error of its Q.

        So that error counts as half of the outcome's noise, for the rows that are unmatched.
        """
        variance = self._without_excess * self._variances[0]
        return 1 + (self.poor_overlap / 2) ** 2 * self.noise(self.start()) / variance

    @cached_property
    def inflation(self) -> float:
        return float(self._without_excess * self._for_poor_overlap)

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        note = (
            f"For {self.poor_overlap:.1%} of the rows averaged over, an arm has next to no similar "
            "rows. Their effect is extrapolated, which multiplies the standard error by "
            f"{self._for_poor_overlap**0.5:.1f}."
        )
        found = []
        if self.variation:
            rows = "the treated rows" if self.treated else "all rows"
            found.append(self.variation.adjustment(f"The estimate is its average over {rows}."))
        if self._within_leaves is not None:
            found.append(LEAVES)
        if self._without_excess * NOTABLE_WIDENING < 1:
            found.append(Adjustment("averaged cross-fits"))
        if self._for_poor_overlap > NOTABLE_WIDENING**2:
            found.append(Adjustment("poor overlap", note))
        return tuple(found)
