"""A log or logit link: Newton steps, each a weighted partially linear fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ...design import Array, Design
from ...errors import IdentificationError, OptionError
from ...fixed_effects import find_ids, written_blocks
from ...folds import with_repeats_together
from ...inference import Influence
from ...learners import Task, finds_ids
from ...options import CLASSICAL, Options
from ...workers import Workers
from ..base import Estimand
from ..linear.corrected import Corrected
from ..linear.determined import identified
from ..linear.estimand import PartiallyLinear
from ..linear.model import LinearModel
from ..setup import Tools
from .families import FAMILIES

CLASSICAL_STEPS = 30
ROWS_A_COLUMN = 20  # with fewer, the controls as written would overfit the starting point
LEAST_ROWS_A_COLUMN = 5  # with fewer, they would separate a logit's rows by their number alone
VANISHED = 1e8  # in the variance of an effect: the floor under the weights stops it near 1e12
NEAR = 0.3  # in the index: one Newton step from so near leaves under 0.05


def _may_differ(options: Options) -> bool:
    """Say whether the outcome's fit can be wrong while the treatment's is right.

    The default learner has one set of terms for both, and then the efficient score does better.
    """
    return options.method == "dr" and not all(each == "auto" for each in options.learners)


class Step(PartiallyLinear):
    """A fit of a working design."""

    @staticmethod
    def _more_effects(task: Task) -> Task:
        # Each step would find other curves, and in a logit they would overstate the effect.
        return task

    def _model(self, method: str) -> LinearModel:
        # The working outcome and weights hold for one ratio in all rows.
        return identified(self._score(method))

    def _score(self, method: str) -> LinearModel:
        model = super()._score(method)
        if isinstance(model, Corrected):
            # A wrong r is too high in some rows and too low in others. The working slope is right
            # only over all of them, so none may count for less.
            model.weighs_leverage = not _may_differ(self.options)
        return model


class Generalised(Step):
    """Its `design` is the working one of the last step."""

    methods = Estimand.methods
    classical_name = "glm"

    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        assert options.family is not None
        self.family, self.options = FAMILIES[options.family], options
        self.classical_label, self.scale = self.family.label, self.family.scale
        self.heading = f"Partially Linear {self.family.label} Regression Results"
        self.family.check(design)
        self._tools = Tools(Workers(options.n_jobs))  # each step has learners of its own
        self.observed = observed = self._with_ids(design)
        self.index = self._start() if tools.start is None else tools.start
        if not tools.settled or observed.numeric_ids:
            self.index, tools = (
                self._learned(self.index, learned=tools.learned),
                Tools(tools.workers),
            )
        super().__init__(self._working(self.index), options, tools)
        self.observed, self.needs_refits = observed, True
        self._check_effects(self, np.max(abs(self.estimate.params) / self.estimate.standard_errors))

    def linear(self, wanted: str, in_levels: bool = False) -> PartiallyLinear:
        if in_levels:
            raise OptionError(
                f"{wanted} does not cover family=. It works in shares of variance and gaps from "
                "OLS, which say nothing of a ratio. compare() shows the classical twin, and "
                "fit(family=None) gives the linear model."
            )
        return self

    def leftover(self) -> None:
        """The working outcome is too noisy to show one."""

    @property
    def notes(self) -> list[str]:
        note = (
            f"exp(coef) is {'an' if self.family.name == 'binomial' else 'a'} {self.family.ratio}, "
            "which is what summary(exponentiate=True) shows."
        )
        return [note, *super().notes]

    def _working(self, index: Array) -> Design:
        return self.family.working(self.observed, index, robust=_may_differ(self.options))

    def _stepped(self, step: PartiallyLinear, index: Array, theta: Array) -> Array:
        """Return the index that a working fit gives, at some θ."""
        return self.family.stepped(self.observed, index, step.design.y - step.residual_at(theta))

    def _start(self) -> Array:
        """Return the index of the generalised linear model, which also shows any separation."""
        design, p = self.observed, len(self.observed.controls.names)
        if self.options.in_sample or ROWS_A_COLUMN * p <= design.n:
            return self._classical(design)
        if LEAST_ROWS_A_COLUMN * p <= design.n:
            self._classical(design)
        return self._classical(replace(design, controls=design.controls.select([])))

    def _classical(self, design: Design) -> Array:
        """Step until the model as written settles.

        Under separation, the rows that show some effect are fitted ever more exactly. Their weights
        then vanish, and with them all the information on that effect.
        """
        index, spreads = self.family.start(design), design.treatments.values.std(axis=0)
        theta, variances = np.zeros_like(spreads), []
        for _ in range(CLASSICAL_STEPS):
            step = PartiallyLinear(
                self.family.working(design, index, robust=False), CLASSICAL, self._tools
            )
            self._check_effects(step)
            variances.append(np.sum(step.estimate.estimator_weights**2 / step.design.w, axis=1))
            if (growth := variances[-1] / variances[0]).max() > VANISHED:
                raise self._separation(growth.argmax(), "it, alone or with some controls,")
            moves, theta = abs(step.estimate.params - theta) * spreads, step.estimate.params
            before, index = index, self._stepped(step, index, theta)
            change = np.average(abs(index - before), weights=step.design.w)
            if max(moves.max(), change) < (1e-7 if self.options.in_sample else 1e-3):
                return index
        raise self._separation(moves.argmax(), "the regressors")

    def _separation(self, column: np.intp, culprit: str) -> IdentificationError:
        name = self.observed.treatments.names[column]
        return self.family.separation(self.observed, name, culprit)

    def _with_ids(self, design: Design) -> Design:
        """Find the numbers that act as labels once, since a working outcome is too noisy for it."""
        if not finds_ids(self.options.learners):
            return design
        rate = design.y if design.offset is None else design.y / softmax(design.offset)
        steady = replace(with_repeats_together(design), y=np.sqrt(rate), numeric_ids=None)
        codes = find_ids(steady, written_blocks(design))
        return replace(design, numeric_ids=tuple(each.column for each in codes))

    def _learned(self, index: Array, held: Array | None = None, learned: bool = False) -> Array:
        """Step until the learners' fit settles, with θ free or `held` at a value."""
        once = 1 if isinstance(self.options.folds, int) else self.options.repeats
        options = replace(self.options, method="dml", repeats=once)

        def goal(index: Array) -> Array:
            step = PartiallyLinear(self._working(index), options, self._tools)
            self._check_effects(step)
            return step.design.y - step.residual_at(step.estimate.params if held is None else held)

        return self.family.settled(self.observed, index, goal, learned)

    def _check_effects(self, step: PartiallyLinear, z: float = 0) -> None:
        effects = step.task.effects
        self.family.check_effects(effects.names, effects.count, step.design.n, z)

    def null_score(self, value: Array, refit: bool) -> Influence:
        if not refit:
            return super().null_score(value, refit)
        index = self._stepped(self, self.index, value)
        if np.average((index - self.index) ** 2, weights=self.design.w) > NEAR**2:
            index = self._learned(index, held=value)
        null = Step(self._working(index), self.options, self._tools)
        return null.null_score(value, null.needs_refits)

    @cached_property
    def resid(self) -> Array:
        return self.observed.y - self.family.mean(
            self._stepped(self, self.index, self.estimate.params)
        )
