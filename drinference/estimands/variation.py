"""The model of how the effect varies: τ(L) = θ + β'W, for a few functions W of the controls.

It needs only residuals, so it serves every estimand and every learner. With z and v for what the
controls leave of the instruments and of the treatments, β solves Σ z W (r_Y - τ v) = 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..design import Array
from ..inference import Adjustment, Freedom
from ..learners import Modifier
from ..learners.smoothers.solve import independent
from ..numerics.axes import constant_effect
from ..vcov import Vcov
from ..vcov.base import remaining

# Of the residual's variance. A larger variation has steered the learners' search, which biases θ̂
# by about its share in standard errors, as on the prices of diamonds.
STEERING = 0.1
LEAST_INFORMATION = 0.5  # of the mean row's: a row that all but had to get its treatment has less
VARYING = "varying effect"


class Sides(NamedTuple):
    """What the controls leave, of k treatment columns."""

    z: Array  # (k, n): of the instruments, or else the same as v
    v: Array  # (k, n): of the treatments
    r_y: Array  # (n,): of the outcome
    trust: Array  # (n,): how much each row counts, besides any weight that the user gave it

    def constant_effect(self, w: Array) -> tuple[Array, Array]:
        return constant_effect(self.z, self.v, self.r_y, w * self.trust)


class Slopes(NamedTuple):
    coefficients: Array  # (q k,): of each function, the constant first, on each treatment column
    estimator_weights: Array  # (q k, n): coefficients = omega @ (w r_Y)
    regressors: Array  # (q k, n)
    residual: Array


@dataclass(frozen=True, eq=False)
class Variation:
    """The fit of the effects on some modifiers."""

    modifiers: list[Modifier]
    sides: Sides
    vcov: Vcov
    shown: bool = True  # beyond doubt, or else only allowed for

    @cached_property
    def _functions(self) -> tuple[Array, Array]:
        """The constant and the independent functions, (q, n), and the modifier that each is of."""
        n, values = len(self.sides.r_y), [each.values for each in self.modifiers]
        owner = np.repeat(range(-1, len(values)), [1, *map(len, values)])
        functions = np.vstack([np.ones(n), *values])
        functions[1:] -= functions[1:].mean(axis=1, keepdims=True)
        functions[1:] /= functions[1:].std(axis=1, keepdims=True) + 1e-300
        kept = independent(functions @ functions.T, n)
        return functions[kept], owner[kept]

    def times(self, columns: Array) -> Array:
        """Return the product of each function with each of k columns, (q k, n)."""
        return (self._functions[0][:, None] * columns).reshape(-1, columns.shape[1])

    @cached_property
    def _slopes(self) -> Slopes:
        (z, v, r_y, trust), functions = self.sides, self._functions[0]
        w = self.vcov.weights * trust
        # The modifiers enter alone too. Or where one arm has no rows, and v is as smooth as they
        # are, they would turn the outcome learner's misses into wild effects.
        inverse = np.linalg.pinv(functions * w @ functions.T)

        def net(values: Array) -> Array:
            return np.subtract(values, values * w @ functions.T @ inverse @ functions, out=values)

        regressors, r_y = net(self.times(v)), net(r_y.copy())
        instruments = regressors if z is v else net(self.times(z))
        omega = np.linalg.pinv(instruments * w @ regressors.T, rcond=1e-12) @ instruments
        omega *= trust
        coefficients = omega @ (self.vcov.weights * r_y)
        return Slopes(coefficients, omega, regressors, r_y - coefficients @ regressors)

    @cached_property
    def effects(self) -> Array:
        """Each row's effects, (k, n)."""
        return self._slopes.coefficients.reshape(-1, len(self.sides.v)).T @ self._functions[0]

    @property
    def effects_within_overlap(self) -> Array:
        """The effects, held to their range in the rows that can show them.

        An average over all rows needs that. One weighted by v² gives the other rows no weight.
        """
        effects = self.effects
        information = abs(self.sides.z * self.sides.v).sum(axis=0)
        seen = effects[:, information >= LEAST_INFORMATION * information.mean()]
        return effects.clip(seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True))

    @property
    def steers(self) -> bool:
        """Whether the variation is much beside the noise of the rows that are trusted."""
        w, effects, sides = self.vcov.weights, self.effects, self.sides
        gaps = effects - np.average(effects, 1, w, keepdims=True)
        spread = (gaps**2 @ w) @ np.average(sides.v**2, 1, w)
        return bool(spread > STEERING * w @ (sides.trust * sides.constant_effect(w)[1]) ** 2)

    def influence(self, combinations: Array) -> Array:
        """Return each row's jackknife influence on some combinations, (j, q k), of the slopes."""
        (_, omega, regressors, residual), w = self._slopes, self.vcov.weights
        leverage = w * np.einsum("in,in->n", omega, regressors)
        influence = combinations @ omega * residual / remaining(leverage)
        return influence - np.average(influence, 1, w, keepdims=True)

    def pvalues(self) -> Array:
        """Return the p-value of the jackknife's Wald test of each modifier."""
        (coefficients, omega, regressors, residual), vcov = self._slopes, self.vcov.for_screening
        sides = omega[:, None, None], regressors[:, None, None]
        cov = vcov.jackknife((omega * residual)[:, None], *sides)[0]
        owner, pvalues = self._functions[1].repeat(len(self.sides.v)), np.ones(len(self.modifiers))
        for j in range(len(pvalues)):
            own = owner == j
            if 0 < own.sum() < vcov.small_df:
                chi2 = coefficients[own] @ np.linalg.pinv(cov[own][:, own]) @ coefficients[own]
                freedom = Freedom(vcov.small_df, vcov, vcov.weights * omega[own])
                factor, df = freedom.joint(np.eye(own.sum()))
                pvalues[j] = special.fdtrc(own.sum(), df, factor * chi2 / own.sum())
        return pvalues

    def adjustment(self, average: str) -> Adjustment:
        """Return the summary's line, which ends with the words for the average that is shown."""
        *first, last = dict.fromkeys(name for each in self.modifiers for name in each.names)
        names = " and ".join(filter(None, [", ".join(first), last]))
        verb = "varies" if self.shown else "may vary"
        return Adjustment(VARYING, f"The effect {verb} with {names}. {average}")
