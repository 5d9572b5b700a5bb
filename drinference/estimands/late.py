"""The local average treatment effect: that on the compliers, whom a 0/1 instrument moves.

It is the instrument's average effect on the outcome over that on the treatment (Imbens and Angrist
1994; Frölich 2007). Both are right if the instrument's propensity is, or if the outcome learner is.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..design import Array, Design
from ..errors import OptionError
from ..folds import Folds
from ..inference import Influence, estimated, stack
from ..options import Options
from ..vcov import Vcov
from .average.arms import Arms, read_arms
from .average.scores import AIPW
from .average.weighted import Weighted
from .base import once_by_method
from .learner_fit import LearnerFit, by_split
from .setup import Tools, set_up
from .variation import VARYING, Variation


class Late(Weighted):
    heading = "Local Average Treatment Effect"

    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        if design.instruments is None:
            raise OptionError('estimand="late" needs instruments=, a column of 0 and 1.')
        by_instrument = replace(design, treatments=design.instruments, instruments=None)
        offered = read_arms(by_instrument, "late", two=True, role="instrument")
        taken = read_arms(replace(design, instruments=None), "late", two=True)[1]
        if not any(np.ptp(1 * taken[arm]) for arm in offered):
            raise OptionError(
                f"{design.instruments.names[0]} fixes the treatment in every row, so all are "
                'compliers. Leave instruments out, and write estimand="ate".'
            )
        self.ready(design, design, options, set_up(design, options, tools))
        seen = replace(self.task.design, treatments=design.instruments, instruments=None)
        self.outcomes = Arms(replace(self.task, design=seen), *self.learners, offered)
        self.uptake = Uptake.like(self.outcomes, 1.0 * taken, design.treatments.names[0])

    @once_by_method
    def scores(self, method: str) -> tuple[AIPW, AIPW]:
        """Return the equations of the reduced form and of the first stage."""
        return self.aipw(self.outcomes, method), self.aipw(self.uptake, method)

    @once_by_method
    def solved(self, method: str) -> list[Influence]:
        return [score.solved() for score in self.scores(method)]

    @property
    def score(self) -> AIPW:
        return self.scores(self.options.method)[0]

    def effects(self, method: str) -> tuple[Influence, Influence]:
        reduced, first = self.solved(method)
        # How the instrument's own effect varies says nothing of the treatment's.
        kept = tuple(step for step in reduced.adjustments if step.name != VARYING)
        return replace(reduced, adjustments=kept), replace(first, inflation=reduced.inflation)

    @property
    def _effects(self) -> tuple[Influence, Influence]:
        return self.effects(self.options.method)

    def influence(self, method: str) -> Influence:
        reduced, first = self.effects(method)
        return reduced.over(first)

    def null_score(self, value: Array, refit: bool) -> Influence:
        """The instrument has no effect on Y - θA, however weak it is (Anderson and Rubin 1949)."""
        (reduced, first), theta = self._effects, value[0]
        params, rows = reduced.params - theta * first.params, reduced.rows - theta * first.rows
        return replace(reduced, params=params, rows=rows)

    def expanded(self, value: float) -> Influence:
        return stack([self.null_score(np.array([value]), refit=False), self._effects[1]])

    def uncorrected(self, method: str) -> Array:
        reduced, first = self.scores(method)
        return reduced.uncorrected() / first.uncorrected()

    @cached_property
    def first_stage(self) -> tuple[float, float]:
        """The instrument's effect on the treatment, and its standard error."""
        found = estimated(self.solved(self.options.method)[1])
        return found.params[0], found.cov[0, 0] ** 0.5

    @cached_property
    def first_stage_f(self) -> dict[str, float]:
        effect, error = self.first_stage
        return {self.design.treatments.names[0]: (effect / error) ** 2}

    @property
    def notes(self) -> list[str]:
        (effect, error), instrument = self.first_stage, self.design.exogenous.names[0]
        note = (
            f"The effect is that on the compliers, whose treatment {instrument} decides. They are "
            f"{abs(effect):.1%} of the rows (standard error {error:.1%}). It assumes that "
            f"{instrument} moves nobody the other way."
        )
        if self.uptake.fixed.any():
            note += " Non-compliance is one-sided."
        return [note, *super().notes]

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        reduced, first = self.scores(self.options.method)
        outcome, instrument = reduced.arms.describe(reduced.folds)
        # The treatment's fit is on the controls alone, as under the default estimand.
        a, name = first.design.y, first.design.outcome_name
        left = by_split(a - np.sum(first.propensities * first.means, axis=0), first.folds)
        uptake = LearnerFit.of("treatment", name, self.learners[0], a, left, self.design.w)
        return [outcome, uptake, instrument._replace(role="instrument")]


class Uptake(Arms):
    """The treatment in each arm of the instrument. Where all or none take it, it needs no fit."""

    @cached_property
    def fixed(self) -> Array:
        return np.array([np.ptp(self.task.design.y[arm]) == 0 for arm in self.rows])

    def variation(self, vcov: Vcov, folds: Folds) -> Variation | None:
        return None if self.fixed.any() else super().variation(vcov, folds)

    def _fit(self, target: Array, folds: Folds) -> Array:
        if not self.fixed.any():
            return super()._fit(target, folds)
        name = self.task.design.outcome_name
        free = self.outcome.crossfit_arms(target, name, self.rows[~self.fixed], folds)
        return np.where(self.fixed[:, None, None], target[self.rows[self.fixed][0]][0], free)

    def balanced(self, folds: Folds) -> Array:
        return np.where(self.fixed[:, None, None], self.means(folds), super().balanced(folds))
