"""The line of a formula with no bar: the learned slopes, and least squares for all the rest.

The rest is the intercept, any terms that have no slope of their own, and any s() curves. It is
fitted to what the learned slopes leave of the outcome, so the line goes through the means.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..design import MANY_LEVELS, Array, Design, Regressors
from ..errors import OptionError
from ..fixed_effects import FixedEffects
from ..folds import Folds
from ..inference import Estimate, Freedom, Influence, joined, mapped
from ..inference.events import events_of, floored_where_unseen
from ..learners import Curves, Task
from ..options import Options
from ..vcov import NamedCovariance, vcov_of
from ..workers import Workers
from .base import Estimand, once_by_method
from .generalised.families import FAMILIES
from .learner_fit import LearnerFit
from .setup import Setup

NO_LEARNERS: Any = ()
STEPS, SETTLED = 40, 1e-8
MOST_JACKKNIFED = 5 * MANY_LEVELS  # columns: each cluster's step costs their cube


class Solution(NamedTuple):
    """Least squares on the rest, at the last of any Newton steps."""

    working: Design
    effects: FixedEffects
    coefficients: Array
    columns: Array  # (n, k), net of any fixed effects
    omega: Array  # (k, n): the coefficients are omega @ the working outcome
    unseen: Array  # (k, m): and any curves' penalty leaves an error like this @ noise
    residual: Array
    eta: Array  # the index: the fitted values, on the scale of any link


class Line(Estimand):
    """Its own estimates are those of the rest, and `completed` joins them to the slopes."""

    heading = "Regression Results"
    overruled: Sequence[str] = ()  # the terms of which the learners left too little
    classical_name, classical_label = "ols", "OLS"

    def __init__(
        self, design: Design, options: Options, slopes: Sequence[Estimand], why_written: str
    ) -> None:
        assert design.line is not None
        self.columns, self.why_written = design.line, why_written
        self.family = FAMILIES[options.family] if options.family else None
        if self.family:
            self.family.check(design)
            self.heading = f"{self.family.label} Regression Results"
            self.classical_name, self.classical_label = "glm", self.family.label
            self.scale = self.family.scale
        effects = FixedEffects(design, search=False)
        task = Task(design, effects, Folds.none(design.n), options.random_state, Workers())
        self.ready(
            design, design, options, Setup(task, vcov_of(design, effects, True), NO_LEARNERS)
        )
        self._divide(slopes)
        if slopes:
            self.methods = slopes[0].methods
        self._curves: Curves | None = None
        if self.family:
            large = self._large_factors
            count = effects.count + sum(large.values())
            self.family.check_effects([*effects.names, *large], count, design.n)

    # Which columns are whose

    def _divide(self, slopes: Sequence[Estimand]) -> None:
        """Keep the slopes whose columns the line spans, and find the columns that are left."""
        design = self.design
        ones = Regressors.plain(np.ones((design.n, 1)), ("Intercept",))
        none = np.empty((len(design.treatments.names), 0))
        constant = none if design.absorb else self._in_line(ones)
        # A learner fits a constant of its own, so a line through the origin can take no slope.
        found = [(each, self._in_line(each.observed.treatments)) for each in slopes]
        found = [pair for pair in found if pair[1] is not None and constant is not None]
        self.slopes = [each for each, _ in found]
        if constant is None:
            self.why_written = "a learner needs a constant, and the formula has none"
        self._constant = none if constant is None else constant
        self._learned = np.hstack([none, *(own for _, own in found)])
        taken = np.hstack([self._learned, self._constant])
        replaced = linalg.qr(taken.T, pivoting=True)[2][: taken.shape[1]] if taken.size else []
        self.written = np.setdiff1d(np.flatnonzero(self.columns.estimated), replaced)

    def _in_line(self, columns: Regressors) -> Any:
        """Return some columns as combinations of the line's, or None if they are not."""
        own, estimated = self.design.treatments, self.columns.estimated
        places = {name: j for j, name in enumerate(own.names) if estimated[j]}
        mixing = np.zeros((len(own.names), len(columns.names)))
        if places.keys() >= set(columns.names):
            mixing[[places[name] for name in columns.names], range(len(columns.names))] = 1
            return mixing
        x = own.values[:, estimated]
        sizes = np.linalg.norm(x, axis=0)
        mixing[estimated] = linalg.lstsq(x / sizes, columns.values)[0] / sizes[:, None]
        return mixing if np.allclose(own.values @ mixing, columns.values, 0, 1e-8) else None

    @property
    def _large_factors(self) -> dict[str, int]:
        terms, counts = np.unique(
            [":".join(self.columns.terms[j]) for j in self.written], return_counts=True
        )
        return {str(term): int(count) for term, count in zip(terms, counts) if count > MANY_LEVELS}

    # Fitting

    @once_by_method
    def solution(self, method: str) -> Solution:
        design, theta = self.design, self._theta(method)
        known = design.treatments.values @ (self._learned @ theta)
        if not self.family:
            return self._least_squares(design, self.task.effects, known)
        offset = design.offset_or_zero
        index = self.family.start(design)
        for _ in range(STEPS):
            working = self.family.working(design, index, robust=False)
            step = self._least_squares(working, self.task.effects.reweighted(working.w), known)
            moves = abs(step.eta + offset - index)
            index = self.family.stepped(design, index, step.eta)
            # A fixed effect may run off, with its rows' weight. A coefficient may not.
            if np.max(moves * (working.w if design.absorb else 1)) < SETTLED:
                return step._replace(eta=index)
        drift = abs(step.omega @ step.residual) * step.columns.std(axis=0)
        names = [design.treatments.names[j] for j in self.written] or ["the intercept"]
        worst = drift[self._constant.shape[1] :][: len(names)].argmax() if names[1:] else 0
        raise self.family.separation(design, names[worst], "it, alone or with some other terms,")

    def _theta(self, method: str) -> Array:
        each = (slope.estimate_by(method, self.options).params for slope in self.slopes)
        return np.concatenate([[], *each])

    def _least_squares(self, working: Design, effects: FixedEffects, known: Array) -> Solution:
        target, root = working.y - known, np.sqrt(working.w)
        columns = self.design.treatments.values[:, self.written]
        penalty = np.zeros((0, 0))
        if self.design.controls.names:
            self._curves = self._curves or self._choose_curves(working, effects, target)
            columns = np.hstack([columns, self._curves(self.design.controls.values)])
            penalty = self._curves.root_penalty
        if self._constant.size:
            columns = np.hstack(
                [np.ones((working.n, 1)), columns - working.w @ columns / working.n]
            )
        columns, net = effects.remove(columns.T).T, effects.remove(target)
        prior = np.pad(penalty, [(0, 0), (columns.shape[1] - len(penalty), 0)])
        q, r = linalg.qr(np.vstack([columns * root[:, None], prior]), mode="economic")
        omega, unseen = np.hsplit(linalg.solve_triangular(r, q.T) if len(r) else q.T, [working.n])
        omega = omega * root
        coefficients = omega @ net
        residual = net - columns @ coefficients
        index = working.y - residual
        return Solution(working, effects, coefficients, columns, omega, unseen, residual, index)

    def _choose_curves(self, working: Design, effects: FixedEffects, target: Array) -> Curves:
        task = replace(self.task, design=working, effects=effects)
        return Curves(
            task, target, self.design.treatments.values, straight=self.options.learners[0] == "ols"
        )

    def _noise(self, fit: Solution) -> float:
        return float(fit.working.w @ fit.residual**2) / self.df_resid

    def influence(self, method: str) -> Influence:
        fit, jackknife = self.solution(method), method == "dr"
        noise, n, k = self._noise(fit), self.design.n, len(fit.omega)
        z, v, inflation = fit.omega / fit.working.w, fit.columns.T.copy(), 1.0
        # Each covariance counts the constant's leverage itself.
        v[: self._constant.shape[1]] *= 1e-9
        rows = z * fit.residual
        if jackknife and k > MOST_JACKKNIFED and self.design.dependent:
            z, v, inflation = np.zeros((1, n)), np.zeros((1, n)), n / (n - k)
        return Influence(
            fit.coefficients[:, None],
            rows[:, None],
            vcov_of(fit.working, fit.effects, in_sample=True),
            1,
            fit.omega,
            z[:, None, None],
            v[:, None, None],
            jackknife,
            inflation,
            noise,
            events_of(fit.working.y, noise)
            if k > 1 and not (self.slopes or self._curves)
            else None,
        )

    def named_covariance(self, method: str, errors: Options) -> NamedCovariance | None:
        if (named := super().named_covariance(method, errors)) is None:
            return None
        fit, constant = self.solution(method), self._constant.shape[1]
        columns = fit.columns[:, constant:]
        effects = fit.effects.reweighted(fit.working.w)
        effects.design = replace(
            effects.design,
            treatments=Regressors.plain(columns, ("",) * columns.shape[1]),
            controls=self.design.controls.select([]),
        )
        has_constant = bool(constant or self.design.absorb)
        return NamedCovariance(named.name, errors.cov_kwds or {}, effects, True, has_constant)

    def completed(self, method: str, errors: Options) -> Estimate:
        """Return the coefficients of the line's columns, and then those of any curves."""
        fit = self.solution(method)
        each = [slope.estimate_by(method, errors) for slope in self.slopes]
        if len(fit.omega):
            each.append(self._own_estimate(method, errors))
        estimate = mapped(joined(each, self.vcov), self._mixing(fit))
        estimate = replace(estimate, params=self._coefficients(fit, self._theta(method)))
        if errors.cov_type != "nonrobust":
            return estimate
        freedom = Freedom(np.inf if self.family else self.df_resid)
        scale = self.dispersion * (self.pearson if errors.cov_kwds else 1)
        return replace(estimate, cov=scale * self.unscaled(estimate), freedom=freedom)

    def _own_estimate(self, method: str, errors: Options) -> Estimate:
        own, fit = self.estimate_by(method, errors), self.solution(method)
        noise = self._noise(fit)
        prior = noise * fit.unseen @ fit.unseen.T
        if not self.slopes and own.freedom.estimator_weights is None:  # the textbook's, as it is
            return replace(own, cov=own.cov + prior)
        plain = self.vcov.covariance(own.influence.T[:, None] / self.vcov.weights)[0] + prior
        omega = np.hstack([fit.omega, fit.unseen])
        return replace(own, cov=floored_where_unseen(own.cov + prior, plain, omega, noise))

    def _from_rest(self, fit: Solution) -> Array:
        """Return the matrix that takes the rest's coefficients to the line's and the curves'."""
        k, curved = len(self._learned), len(fit.omega) - len(self.written) - self._constant.shape[1]
        mixing = linalg.block_diag(np.eye(k)[:, self.written], np.eye(curved))
        if not self._constant.size:
            return mixing
        x = self.design.treatments.values[:, self.written]
        x = np.hstack([x, self._curves(self.design.controls.values)]) if self._curves else x
        constant = np.pad(self._constant, [(0, curved), (0, 0)])
        return np.hstack([constant, mixing - constant * (fit.working.w @ x / len(x))])

    def _coefficients(self, fit: Solution, theta: Array) -> Array:
        found = self._from_rest(fit) @ fit.coefficients
        found[: len(self._learned)] += self._learned @ theta
        return found

    def _mixing(self, fit: Solution) -> Array:
        """Return how the errors of the slopes, and the rest's own, reach each coefficient."""
        from_rest = self._from_rest(fit)
        from_slopes = -from_rest @ (fit.omega @ (self.design.treatments.values @ self._learned))
        from_slopes[: len(self._learned)] += self._learned
        return np.hstack([from_slopes, from_rest])

    # What the results show

    @property
    def fitted(self) -> Solution:
        return self.solution(self.options.method)

    def curves_at(self, controls: Array) -> Array:
        """Return the functions of any s() terms, whose coefficients follow the line's."""
        return self._curves(controls) if self._curves else controls[:, :0]

    @cached_property
    def df_resid(self) -> int:
        """The rows, less the coefficients, any fixed effects and the curves' effective number."""
        fit = self.fitted
        used = np.einsum("kn,nk->", fit.omega, fit.columns) + self._learned.shape[1]
        return max(self.design.n - round(used) - fit.effects.rank, 1)

    @property
    def dispersion(self) -> float:
        """The variance of the working outcome in a row of weight 1, if the model is right."""
        fit = self.fitted
        if not self.family:
            return self._noise(fit)
        return self.design.n / float(self.design.w @ self.family.variance(fit.eta))

    @property
    def pearson(self) -> float:
        """How many times the family's own variance the outcome has."""
        return self._noise(self.fitted) / self.dispersion

    def unscaled(self, estimate: Estimate) -> Array:
        """Return the covariance for a `dispersion` of 1, which for least squares is (X'WX)⁻¹."""
        return estimate.estimator_weights / self.fitted.working.w @ estimate.estimator_weights.T

    @property
    def explained(self) -> float:
        """R², or with a family the share of the deviance that the terms explain."""
        design, index = self.design, self.fitted.eta
        if self.family:
            null = self.family.deviance(design, self.family.start(design))
            return 1 - self.family.deviance(design, index) / null
        centre = design.w @ design.y / design.n if self.has_constant else 0
        return 1 - (design.w @ (design.y - index) ** 2) / (design.w @ (design.y - centre) ** 2)

    @property
    def has_constant(self) -> bool:
        return bool(self._constant.size or self.design.absorb)

    def all_slopes(self) -> Array:
        """Return the restrictions that leave the line a constant, if it has one."""
        matrix, constant = np.eye(len(self._constant)), self._constant.ravel()
        kept = self.columns.estimated.copy()
        if constant.size:
            pivot = abs(constant).argmax()
            matrix[:, pivot] -= (constant / constant[pivot]).round(10)
            kept[pivot] = False
        if not kept.any():
            raise OptionError("The line has no slope to test. Name the hypothesis.")
        return matrix[kept]

    @property
    def title(self) -> str:
        return self.slopes[0].title if self.slopes else self.classical_label + ", as written"

    @property
    def learner_fits(self) -> list[LearnerFit]:
        return []

    def linear(self, wanted: str, in_levels: bool = False) -> Any:
        raise OptionError(f"{wanted} concerns what a learner fits, but here no term has one.")
