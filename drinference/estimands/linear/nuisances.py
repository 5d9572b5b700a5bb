"""The learners' fits that the methods share.

Z is the instruments, or the treatments A if there are none. Out is the outcome learner. Arrays have
the rows last, after one axis for the fits: each split, or each of its halves.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...design import Array, Regressors
from ...folds import Folds, deal, halved
from ...learners import Learned, Learner, Task, chosen_for
from ...numerics.axes import Axes, find_axes, mixed
from ..learner_fit import LearnerFit, by_split
from .instruments import are_local, first_stage


@dataclass(frozen=True)
class Residuals:
    """The learners' predictions and what they leave, at one value of θ, net of fixed effects."""

    theta: Array  # (k, fits)
    z: Array  # (k, 1 or fits, n): on its axes, or with more instruments than k their combinations
    r_a: Array  # Z - ĝ, on the same axes
    a: Array  # (k, 1, n)
    v: Array  # A - Out(A)
    y: Array  # (n,)
    r_y: Array  # Y - θ'A - m̂

    def g_hat(self, fits: slice | Array = slice(None)) -> Array:
        return np.broadcast_to(self.z, self.r_a.shape)[:, fits] - self.r_a[:, fits]

    def m_hat(self, fits: slice | Array = slice(None)) -> Array:
        """Return the prediction of Y - θ'A from the controls."""
        return self.y - self.theta[:, fits].T @ self.a[:, 0] - self.r_y[fits]

    def at(self, theta: Array) -> "Residuals":
        """Move to θ along the path m̂ - δ' Out(A), which is exact for a linear smoother."""
        delta = theta - self.theta
        return replace(self, theta=self.theta + delta, r_y=self.r_y - combine(delta, self.v))


def combine(coefficients: Array, columns: Array) -> Array:
    """Return Σ_j coefficients[j] columns[j], in each fit."""
    return np.einsum("kf,kfn->fn", coefficients, columns)


@dataclass(frozen=True, eq=False)
class Targets:
    """What a learner fits for some named columns: `values`, which are those on their axes."""

    names: tuple[str, ...]
    values: Array  # (b, n)
    back: Array  # from the targets to the named columns
    modified: bool = False  # the regressors are those columns times their modifiers


class Nuisances:
    """Fits each target once for each set of folds, when a method first asks for it."""

    def __init__(self, task: Task, outcome: Learner, treatment: Learner) -> None:
        self.task, self.design = task, task.design
        self.outcome_learner, self.treatment_learner = outcome, treatment
        # A classifier of the outcome may not fit the treatments, so the other learner stands in.
        self.slope_learner = treatment if outcome.classifier else outcome
        self.role = "instrument" if self.design.instruments else "treatment"
        self.y = task.effects.remove(self.design.y)
        self.a = task.effects.remove(self.design.treatments.values.T)
        self._fits: dict[tuple[Learner, Targets, Folds], list[Learned]] = {}
        self._targets: dict[tuple[bool, bool, bool], Targets] = {}
        self._outcome = Targets((self.design.outcome_name,), self.design.y[None], np.eye(1))
        self._refits: dict[Folds, tuple[Array, Array]] = {}

    @cached_property
    def halves(self) -> Folds:
        """The folds with their halves. The fits are kept by their folds, so these are made once."""
        return halved(self.task.folds, self.design, self.task.seed)

    def without(self, part: Array) -> "Nuisances":
        """Return the same fits, for the outcome less a part that the controls cannot predict."""
        other = copy(self)
        other.y = self.y - self.task.effects.remove(part)
        return other

    def relearned(self, outcome: Array) -> "Nuisances":
        """Return the fits for another outcome. Those that do not depend on it are shared."""
        task = replace(self.task, design=replace(self.design, y=outcome))
        other = Nuisances(task, *chosen_for(outcome, self.outcome_learner, self.treatment_learner))
        other._fits, other._targets, other.halves = self._fits, self._targets, self.halves
        return other

    def _axes(self, columns: Array) -> Axes:
        net = self.task.effects.remove(columns.T).T
        return find_axes(columns, net, self.design.controls.values, self.design.w)

    @cached_property
    def axes(self) -> Axes:
        return self._axes(self.design.exogenous.values)

    @cached_property
    def z(self) -> Array:
        return self.task.effects.remove(self.axes.of(self.design.exogenous.values).T)

    def targets(self, learner: Learner, columns: Regressors, slope: bool = False) -> Targets:
        """Use E[a x | L] = x E[a | L], where that holds.

        Least squares fits a·x directly, as OLS does, and so does any linear learner for the `slope`
        of its m̂. So does any regressor under fixed effects, because those of a, times x, are no
        fixed effects.
        """
        direct = learner.linear and (slope or not learner.flexible)
        direct = direct or (self.task.effects.has_units and not learner.classifier)
        modified = columns.modifier is not None and not direct
        names, values = (
            (columns.base_names, columns.base) if modified else (columns.names, columns.values)
        )
        as_named = learner.classifier or len(names) == 1
        if (key := (columns is self.design.instruments, modified, as_named)) not in self._targets:
            axes = Axes.none(len(names)) if as_named else self._axes(values)
            self._targets[key] = Targets(names, axes.of(values).T, axes.back, modified)
        return self._targets[key]

    def _learned(self, learner: Learner, targets: Targets, folds: Folds) -> list[Learned]:
        """Fit some targets. A linear learner fits all that the methods ask of it in one pass."""
        if (learner, targets, folds) not in self._fits:
            wanted = [targets]
            if learner.linear and learner is self.outcome_learner:
                wanted += [self._outcome, self.targets(learner, self.design.treatments, True)]
            if learner.linear and learner is self.treatment_learner:
                wanted.append(self.targets(learner, self.design.exogenous))
            wanted = [t for t in dict.fromkeys(wanted) if (learner, t, folds) not in self._fits]
            names = [name for each in wanted for name in each.names]
            self.task.workers.begin(f"learning {names[0]}")
            fits = iter(learner.crossfit_all(np.vstack([t.values for t in wanted]), names, folds))
            for each in wanted:
                self._fits[learner, each, folds] = [next(fits) for _ in each.names]
        return self._fits[learner, targets, folds]

    def _named_residuals(self, learner: Learner, targets: Targets, folds: Folds) -> Array:
        predictions = np.stack([fit.predictions for fit in self._learned(learner, targets, folds)])
        return mixed(targets.back, self.task.effects.remove(targets.values)[:, None] - predictions)

    def partialled(
        self, learner: Learner, columns: Regressors, folds: Folds, slope: bool = False
    ) -> Array:
        """Return the columns less their predictions, (k, fits, n)."""
        targets = self.targets(learner, columns, slope)
        residuals = self._named_residuals(learner, targets, folds)
        if columns.modifier is None or not targets.modified:
            return residuals
        products = columns.modifier.T[:, None] * residuals[list(columns.source)]
        return self.task.effects.remove(products)

    def partialled_y(self, folds: Folds) -> Array:
        """Return Y - Out(Y)."""
        return self.y - self._learned(self.outcome_learner, self._outcome, folds)[0].predictions

    def partialled_a(self, folds: Folds) -> Array:
        """Return A - ĝ, or with instruments A - Out(A)."""
        if self.design.instruments:
            return self.v(folds)
        return self.partialled(self.treatment_learner, self.design.treatments, folds)

    def r_z(self, folds: Folds, learner: Learner | None = None) -> Array:
        """Return Z - ĝ on the axes of Z, or what another learner leaves of Z."""
        residuals = self.partialled(learner or self.treatment_learner, self.design.exogenous, folds)
        return mixed(self.axes.to, residuals)

    def instruments(self, folds: Folds, learner: Learner | None = None) -> list[Array]:
        """Return Z and `r_z`, with one column for each treatment column."""
        both = [self.z[:, None], self.r_z(folds, learner)]
        if not self.design.overidentified:
            return both
        v = mixed(self._axes(self.design.treatments.values).to, self.v(folds))
        if self.has_local_instruments:
            rng, rows = np.random.default_rng([self.task.seed, 4]), np.zeros(self.design.n)
            labels = np.stack([deal(rows, folds.count, rng) for _ in folds.labels])
            folds = replace(folds, labels=labels)
        return first_stage(both[1], v, folds, self.design.w, *both)

    @cached_property
    def has_local_instruments(self) -> bool:
        """Whether their first stage must be cross-fitted by rows, within the clusters."""
        design, folds = self.design, self.task.folds
        clustered = design.overidentified and design.fold_units is not None
        return clustered and folds.count > 1 and are_local(self.z, folds)

    def v(self, folds: Folds) -> Array:
        return self.partialled(self.slope_learner, self.design.treatments, folds, slope=True)

    def derivative(self, theta: Array, folds: Folds) -> Array:
        """Return what the terms chosen for Y - θ'A leave of A, which is the slope of r_Y."""
        columns, net = self.design.treatments, self.net_outcome(theta)
        axes = self._axes(columns.values)
        targets = axes.of(columns.values).T
        pairs = zip(targets, columns.names)
        fits = [self.outcome_learner.crossfit_like(net, *pair, folds).predictions for pair in pairs]
        return mixed(axes.back, self.task.effects.remove(targets)[:, None] - np.stack(fits))

    def net_outcome(self, theta: Array) -> Array:
        return self.design.y - self.design.treatments.values @ theta

    @property
    def needs_refits(self) -> bool:
        """Whether m̂ needs a fit of its own at each θ, or is Out(Y) - θ' Out(A)."""
        return not (self.outcome_learner.linear or self.outcome_learner.classifier)

    def residuals(self, theta: Array, folds: Folds) -> Residuals:
        """Return the residuals at θ, with m̂ = Out(Y - θ'A)."""
        (z, r_a), v = self.instruments(folds), self.v(folds)
        thetas = np.repeat(theta[:, None], v.shape[1], axis=1)
        if theta.any() and self.needs_refits:
            r_y = self.y - theta @ self.a - self._refit(theta, folds)
        else:
            r_y = self.partialled_y(folds) - combine(thetas, v)
        return Residuals(thetas, z, r_a, self.a[:, None], v, self.y, r_y)

    def _refit(self, theta: Array, folds: Folds) -> Array:
        if folds not in self._refits or not np.array_equal(self._refits[folds][0], theta):
            name = f"{self.design.outcome_name} net of the effect"
            self.task.workers.begin(f"learning {name}")
            learned = self.outcome_learner.crossfit(self.net_outcome(theta), name, folds)
            self._refits[folds] = theta.copy(), learned.predictions
        return self._refits[folds][1]

    def describe(self, folds: Folds) -> list[LearnerFit]:
        """Return the fit of the outcome, and then of each treatment and instrument."""
        design, out = self.design, self.outcome_learner
        learned = self._learned(out, self._outcome, folds)
        residuals = by_split(self.partialled_y(folds), folds)
        fits = [self._fit("outcome", design.outcome_name, out, design.y, residuals, learned)]
        sides = [("treatment", self.slope_learner, design.treatments)] if design.instruments else []
        for role, learner, columns in [
            *sides,
            (self.role, self.treatment_learner, design.exogenous),
        ]:
            targets = self.targets(learner, columns, slope=role != self.role)
            learned = self._learned(learner, targets, folds)
            values = columns.base if targets.modified else columns.values
            residuals = by_split(self._named_residuals(learner, targets, folds), folds)
            for j, name in enumerate(targets.names):
                own = learned[j : j + 1] if learner.classifier else learned
                fits.append(self._fit(role, name, learner, values[:, j], residuals[j], own))
        return fits

    def _fit(
        self,
        role: str,
        name: str,
        learner: Learner,
        values: Array,
        residuals: Array,
        learned: list[Learned],
    ) -> LearnerFit:
        values = self.task.effects.remove(values)
        members = {
            member: float(np.mean([fit.members.get(member, 0) for fit in learned]))
            for fit in learned
            for member in fit.members
        }
        fit = LearnerFit.of(role, name, learner, values, residuals, self.design.w)
        return fit._replace(members=members)
