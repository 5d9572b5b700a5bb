"""The model of how the effect varies: τ(L) = θ + β'W, for a few functions W of the controls.

It needs only residuals, so it serves every estimand and every learner. With z and v for what the
controls leave of the instruments and of the treatments, β solves Σ z W (r_Y - τ v) = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..correction import ranks
from ..design import Array
from ..inference import Adjustment, Freedom
from ..learners import Modifier, Task, find_modifiers
from ..learners.smoothers.solve import independent
from ..sampling import Sampling
from ..sampling.base import remaining

BASELINE = "the outcome that the controls predict"
# Many effects are a share of the outcome, so the baseline is one test that is made in any case.
# The controls are searched, and share a smaller chance of a false alarm.
BASELINE_LEVEL, CONTROLS_LEVEL = 0.05, 0.01
PRECISION_BINS, ROWS_A_BIN = 9, 100
LEAST_VARIANCE = 0.01  # of the mean, so that rows with no noise do not take all the weight
# Of the residual's variance. A larger part has steered the learners, so they are fitted again.
STEERING = 0.1
MOST_COLUMNS = 6  # of the treatment: each has a slope on every modifier


@dataclass(frozen=True, eq=False)
class Variation:
    """The fit of the effects of k treatment columns on some modifiers."""

    modifiers: list[Modifier]
    z: Array  # (k, n)
    v: Array  # (k, n)
    r_y: Array  # (n,)
    sampling: Sampling
    weights: Array | float  # of each row in this fit, besides the user's

    @cached_property
    def _functions(self) -> tuple[Array, Array]:
        """The constant and the independent modifiers, (q, n), and the modifier that each is of."""
        w, values = self.sampling.weights, [each.values for each in self.modifiers]
        owner = np.repeat(range(-1, len(values)), [1, *map(len, values)])
        functions = np.vstack([np.ones(len(w)), *values])
        functions[1:] -= functions[1:] @ w[:, None] / len(w)
        functions[1:] /= functions[1:].std(axis=1, keepdims=True) + 1e-300
        kept = independent(functions @ functions.T, len(w))
        return functions[kept], owner[kept]

    def times(self, columns: Array) -> Array:
        """Return the product of each function with each of k columns, (q k, n)."""
        return (self._functions[0][:, None] * columns).reshape(-1, columns.shape[1])

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array, Array]:
        """The coefficients, and each row's pull on them, its regressors and its residual."""
        w, functions = self.sampling.weights * self.weights, self._functions[0]
        # The modifiers enter alone too. Or where one arm has no rows, and v is as smooth as they
        # are, they would turn the outcome learner's misses into wild effects.
        fit = np.linalg.pinv(functions * w @ functions.T) @ functions * w
        sides = self.times(self.z), self.times(self.v), self.r_y
        z, v, r_y = (each - each @ fit.T @ functions for each in sides)
        pull = np.linalg.pinv(z * w @ v.T, rcond=1e-12) @ z * self.weights
        coefficients = pull @ (self.sampling.weights * r_y)
        return coefficients, pull, v, r_y - coefficients @ v

    @property
    def effects(self) -> Array:
        """Each row's effects, (k, n)."""
        return self._fit[0].reshape(-1, len(self.v)).T @ self._functions[0]

    @property
    def steers(self) -> bool:
        """Whether the variation is much of what a constant effect leaves of the outcome."""
        w, both = self.sampling.weights, np.vstack([(self.effects * self.v).sum(axis=0), self.r_y])
        part, left = _constant_effect(self.z, self.v, both, w * self.weights)[1]
        return bool(w @ part**2 > STEERING * (w @ left**2))

    def influence(self, combinations: Array) -> Array:
        """Return each row's influence on some combinations, (j, q k), of the coefficients."""
        _, pull, v, residual = self._fit
        leverage = self.sampling.weights * np.einsum("in,in->n", pull, v)
        influence = combinations @ pull * residual / remaining(leverage)
        return influence - np.average(influence, 1, self.sampling.weights, keepdims=True)

    def pvalues(self) -> Array:
        """Return the p-value of the jackknife's Wald test of each modifier."""
        (coefficients, pull, v, residual), sampling = self._fit, self.sampling
        cov = sampling.jackknife((pull * residual)[:, None], pull[:, None, None], v[:, None, None])
        freedom = Freedom(sampling.small_df, sampling, sampling.weights * pull)
        owner, pvalues = self._functions[1].repeat(len(self.v)), np.ones(len(self.modifiers))
        for j in range(len(pvalues)):
            own = owner == j
            if 0 < own.sum() < sampling.small_df:
                block = cov[0][np.ix_(own, own)]
                chi2 = coefficients[own] @ np.linalg.pinv(block) @ coefficients[own]
                factor, df = freedom.joint(np.eye(len(own))[own])
                pvalues[j] = special.fdtrc(own.sum(), df, factor * chi2 / own.sum())
        return pvalues

    def adjustment(self, average: str) -> Adjustment:
        *first, last = dict.fromkeys(name for each in self.modifiers for name in each.names)
        names = " and ".join(filter(None, [", ".join(first), last]))
        note = f"The effect appears to vary with {names}. The estimate is its average {average}."
        return Adjustment("varying effect", note)


def _constant_effect(z: Array, v: Array, r_y: Array, w: Array) -> tuple[Array, Array]:
    """Return the slopes of one or more outcomes on v, and what those leave."""
    theta = np.linalg.solve(w * z @ v.T, w * z @ r_y.T).T
    return theta, r_y - theta @ v


def find_variation(
    task: Task,
    sampling: Sampling,
    a: Array,
    z: Array,
    v: Array,
    r_y: Array,
    weights: Array | float = 1.0,
) -> Variation | None:
    """Return how the effect of the columns a, (k, n), varies, or None if nothing shows that it does.

    r_y is Y less its mean given the controls. `weights` say how far each row's residuals can be
    trusted.
    """
    design, w = task.design, sampling.weights
    if len(v) > MOST_COLUMNS or not design.controls.names:
        return None
    theta, residual = _constant_effect(z, v, r_y, weights * w)
    if not residual.std() > 1e-9 * design.y.std():
        return None
    level = _baseline(task, theta @ a, residual)
    baseline = Modifier((BASELINE,), level[None])
    # The tests and the search count noisy rows for less, or a skewed outcome would blind them.
    root = np.sqrt(weights * _precision(level, np.sqrt(weights * w) * residual))

    def shown(modifiers: list[Modifier]) -> list[Modifier]:
        """Drop the modifier that is furthest from its level, until all of them pass."""
        while modifiers:
            pvalues = Variation(modifiers, z, v, r_y, sampling, root**2).pvalues()
            each_control = CONTROLS_LEVEL / len(design.controls.names)
            levels = [BASELINE_LEVEL if each is baseline else each_control for each in modifiers]
            if (excess := pvalues / levels).max() < 1:
                break
            modifiers = [each for j, each in enumerate(modifiers) if j != excess.argmax()]
        return modifiers

    modifiers = shown([baseline])
    known = baseline.values[: len(modifiers)] / (level.std() or 1)
    if found := find_modifiers(task, root * z, root * residual, known):
        modifiers = shown(modifiers + found)
    # The fit does not: those rows have the largest effects, and the average needs them right.
    return Variation(modifiers, z, v, r_y, sampling, weights) if modifiers else None


def _precision(level: Array, residual: Array) -> Array:
    """Return one over the residual's variance, in a few bins of the outcome's level."""
    count = min(PRECISION_BINS, len(level) // ROWS_A_BIN | 1) - 0.01  # odd, with one in the middle
    share = (ranks(level) - level.min()) / (np.ptp(level) or 1)
    bins = np.rint(count * (share - 0.5)).astype(int) + PRECISION_BINS
    variance = np.bincount(bins, residual**2)[bins] / np.bincount(bins)[bins]
    return 1 / (variance / variance.mean() + LEAST_VARIANCE)


def _baseline(task: Task, effect: Array, residual: Array) -> Array:
    """Return the outcome that the controls predict at the mean treatment, less its own mean."""
    design = task.design
    level = design.y - effect - residual
    # A fixed effect holds its rows' own noise, whose square may differ between the arms. That
    # would shift the test's z by up to the ratio of these two.
    if task.effects.count * residual.std() > design.n**0.5 * level.std():
        level = task.effects.remove(level)
    return level - level.mean()
