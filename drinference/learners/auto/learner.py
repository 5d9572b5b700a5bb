"""The default learner: one linear smoother, chosen for the treatment and the outcome together.

What reaches θ is the product of the two sides' errors. With one basis for both, a shape that either
side shows is removed from both, and the fit of Y - θA is that of Y less θ times that of A.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial

import numpy as np

from ...design import Array, Controls
from ...folds import Folds
from ...numerics.axes import find_axes
from ...numerics.splines import Splines, quantile_knots
from ..base import Findings, Task
from ..smoothers.bases import Basis, ColumnSplines, Kernel, Lines, constant
from ..smoothers.blocks import on_rows
from ..smoothers.sample import TuningSample
from ..smoothers.smoothing import SmoothingLearner
from ..smoothers.tuning import BasisModel, Smoother, tuned
from ..smoothers.written import written_model
from .arms import crossfit_arms
from .dense import Dense
from .proposals import Proposer, best
from .pursuit import pursue
from .relevance import bends, is_joint, slopes
from .ridges import LEAST_EVIDENCE, Remainder, Ridge
from .scan import MIN_ROWS
from .selection import Selection
from .surface import is_detailed, main_surface

MOST_AXES = 4  # of the treatments, and of the instruments: more would only dilute the search
ROUNDS = 4  # in each of the two stages of the search
FAINT_EVIDENCE = 3  # for a ridge, in χ²: many weak controls confound before they show clearly
LEAST_CURVES, CURVE_DF = 8, 4
MOST_SHAPED = 30  # columns in an index or the kernel
# The kernel's centres. Past 12,000 rows they share a budget of cells, down to the least count.
CENTRES_PER_ROOT_N, LEAST_CENTRES, MOST_CENTRES, KERNEL_CELLS = 6, 40, 250, 3e6


def free_lines(sample: TuningSample, controls: Controls) -> tuple[Sequence[int], bool]:
    """Return the columns whose lines take no penalty, and whether that is all of them.

    Lines cost a degree of freedom each and no bias, so all are free unless they are many. The
    dummies of a factor stay free even then: shrinking them would leave its confounding.
    """
    every = range(sample.columns.p)
    dummies = controls.dummies if sample.are_few(every, lambda units: units / 2 - 1) else ()
    others = sorted(set(every) - set(dummies))
    few = sample.are_few(others, lambda units: max(units / 20, min(10, units / 5)))
    return every if few else dummies, few


class Auto(SmoothingLearner):
    linear = True
    logit_undersmoothing = 4.0

    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        sample, controls = self.sample, task.design.controls
        self.p = sample.columns.p
        free, every = free_lines(sample, controls)
        self.wide, lines = not every, [*free, *sample.columns.excess.values()]
        self.base: list[Basis] = [constant, Lines(lines)]
        self._search(task.design.y)

    def chosen_for(self, outcome: Array) -> "Auto":
        other = copy(self)
        other._chosen, other._leverage = {}, None
        other._search(outcome)
        return other

    def trained_in(self, task: Task) -> "Auto":
        """Return the learner with the terms that it has chosen, for the same rows reweighted."""
        other = copy(self)
        other.task, other._leverage = task, np.zeros(1)  # nothing then asks for the leverage
        return other

    def _search(self, outcome: Array) -> None:
        task, sample, controls, base = self.task, self.sample, self.task.design.controls, self.base
        self.outcome = outcome
        selection = self._select(base, targets := self._targets())
        remainder = Remainder(selection.model, selection.r)
        self.free: list[Basis] = [*base, selection.basis]
        ridge = self._add_ridge(remainder) if self.wide else Findings()
        for group in written_model(sample, controls.smooths).groups:
            remainder.offer("s()", group)
        self.bends = self._curves(selection)
        if len(self.bends) >= LEAST_CURVES:
            remainder.offer("splines", self.bends)
        if kernel := self._kernel(selection):
            # Where columns act jointly, more of that is likely than selection has found.
            remainder.offer("kernel", [kernel], expected=is_joint(selection))
        self.members = {" + ".join(["selection", *remainder.names]): 1.0}
        self.smoother = remainder.smoother(self.free)
        self.findings = Findings(
            sample.per_unit(self.free) + ridge.parameters_per_unit,
            ridge.shrinkage,
            is_detailed(selection, targets[:-1], remainder.size("kernel")),
            main_surface(selection, remainder.size("kernel")),
            partial(on_rows, task, sample.columns, self.smoother),
        )
        # Free of a penalty, a few dozen terms would separate the arms of a logistic fit.
        shapes = [[basis] for basis in self.smoother.bases[1:] if len(basis(sample.z[:, :1]))]
        self.logit_model = BasisModel([constant], shapes)

    def choose(self, y: Array) -> Smoother:
        return self.smoother

    def for_prediction(self, target: Array) -> Smoother:
        """For a new row noise costs as much as bias, so the ridges are tuned for this target."""
        free, ridges = self.free, self.smoother.bases[len(self.free) :]
        model = BasisModel(free, [[basis] for basis in ridges])
        return tuned(self.sample, model, self.sample.target(target))

    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        if len(rows) == 1:  # it has nothing to share with another arm
            return super().crossfit_arms(target, label, rows, folds)
        fit = self.task, self.sample, self.smoother, self.free, self.bends
        return crossfit_arms(*fit, target, rows, folds)

    def _targets(self) -> Array:
        """Return the instruments and treatments that the controls best predict, and the outcome."""
        design, effects, sample = self.task.design, self.task.effects, self.sample

        def on_axes(columns: Array) -> Array:
            net = effects.remove(columns.T).T if columns.shape[1] > 1 else columns
            axes = find_axes(columns, net, design.controls.values, design.w)
            return np.array([sample.target(column) for column in axes.of(columns).T[::-1]])

        def thick(columns: Array) -> Array:
            # A term could single out the rows of a thin lead or lag, and would leave nothing of it.
            kept = np.count_nonzero(columns, axis=0) >= MIN_ROWS
            return columns[:, kept] if kept.any() else columns

        regressors = filter(None, (design.instruments, design.treatments))
        searched = [on_axes(thick(r.values if effects.has_units else r.base)) for r in regressors]
        a, y = on_axes(design.treatments.values), sample.target(self.outcome)
        y = y - np.linalg.lstsq(a.T, y, rcond=None)[0] @ a
        return np.vstack([*(each[:MOST_AXES] for each in searched), y])

    def _select(self, base: list[Basis], targets: Array) -> Selection:
        propose = Proposer(self.sample, has_lines=not self.wide)
        selection = Selection(propose, base, targets)
        selection.grow(ROUNDS if self.wide else 1, interacting=0)
        shaped = self._shaped(selection)[0]
        if len(shaped) > 1 and propose.curvable[shaped].any():
            selection.add_indices(pursue(selection.model, shaped, selection.r, selection.targets))
        # Surfaces and then indices wait their turn, or they would stand in for a plain box.
        selection.grow(1, self.p, surfaces=False)
        for rounds, interacting in (ROUNDS - 1, self.p), (ROUNDS, len(propose.x)):
            selection.grow(rounds, interacting)
            selection.settle()
        return selection

    def _shaped(self, selection: Selection) -> tuple[list[int], Array]:
        """Return the columns that may act jointly, and the χ² that each has earned so far."""
        chi2 = bends(selection).sum(axis=1) + slopes(selection)
        relevance = np.where(selection.propose.shapeable[: self.p], chi2, -np.inf)
        return sorted(best(relevance, MOST_SHAPED, above=0 if self.wide else -np.inf)), relevance

    def _curves(self, selection: Selection) -> list[Basis]:
        """Return a spline for each column. Among many, the bends may be faint but add up."""
        curved = [j for j in self._shaped(selection)[0] if selection.propose.curvable[j]]
        knots = {j: quantile_knots(self.sample.distinct[j], CURVE_DF) for j in curved}
        return [ColumnSplines(j, Splines(knots[j], penalised=True)) for j in curved]

    def _kernel(self, selection: Selection) -> Kernel | None:
        sample, (shaped, relevance) = self.sample, self._shaped(selection)
        if len(shaped) < 2:
            return None
        count = np.clip(KERNEL_CELLS / sample.n_all, LEAST_CENTRES, MOST_CENTRES)
        centres = sample.shuffled[: int(min(count, CENTRES_PER_ROOT_N * sample.n**0.5))]
        # A column's length scale shortens as it earns more. The mean squared distance is about 8.
        shares = np.maximum(relevance[shaped], 2) ** 0.75
        return Kernel(shaped, 2 * np.sqrt(shares / shares.sum()), sample.z[:, centres])

    def _add_ridge(self, remainder: Remainder) -> Findings:
        """Add a ridge on all the columns, relaxed until the bias that it leaves is tolerable."""
        sample, dense = self.sample, Dense(self.sample)
        ridge = Ridge(remainder.model, [dense.basis], remainder.noise)
        found = ridge.tuned(remainder.r)
        # Where least squares could fit all the columns, a false alarm costs only its precision.
        feasible = sample.are_few(range(self.p), lambda units: 0.75 * units)
        if found.evidence.sum() < (FAINT_EVIDENCE if feasible else 2 * FAINT_EVIDENCE):
            return Findings()
        # Y itself stands for the outcome: an estimate that is still confounded hides part of m.
        y = ridge.tuned(remainder.model.residuals(sample.target(self.outcome)[None]))
        penalty, both = found.best.min(), min(found.evidence[:-1].max(), y.evidence[0])
        prior = (both > 0) / np.sqrt(found.best[:-1].min() * y.best[0])
        relaxed, bias = dense.relaxed(penalty / 4, prior)
        remainder.add("ridge", ridge, penalty, relaxed)
        return Findings(dense.per_unit(relaxed), bias * (both > LEAST_EVIDENCE))
