"""A formula with no bar: one fit for each group of terms, given all the others."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from .. import inference
from ..design import Array, Design
from ..errors import IdentificationError
from ..estimands import LearnerFit
from ..estimands.variation import VARYING
from ..inference import Estimand, Estimate
from ..learners import MakeLearner
from ..options import ABOUT_ERRORS, Options
from ..workers import Workers
from .base import Fit
from .linear import LinearFit


class TableFit(Fit):
    """The parts share their rows and their seed, and the first stands for the model as a whole."""

    needs_refits = True

    def __init__(
        self, design: Design, options: Options, kind: Callable[[Design, Options], Fit]
    ) -> None:
        self.kind, self.as_written = kind, list[str]()
        super().__init__(design, options)

    def _learn(self, make: MakeLearner) -> None:
        design, options = self.design, self.options
        workers, each = Workers(progress=options.progress), replace(options, progress=False)
        self._parts: list[Fit] = []
        with workers.showing(len(design.parts)):
            for part in design.parts:
                workers.begin(f"estimating {part.treatments.names[0]}")
                self._parts.append(self._fitted(part, replace(each, random_state=self.seed)))
        first = self._parts[0]
        self.folds, self.effects, self.task = first.folds, first.effects, first.task
        self.learners, self.methods, self.heading = first.learners, first.methods, first.heading
        self.classical_name, self.classical_label = first.classical_name, first.classical_label
        self.sampling = self._sampling()
        self.estimate = self.estimate_by(options.method)

    def _fitted(self, part: Design, options: Options) -> Fit:
        """Where the other terms determine a term, only their written form can show its effect."""
        try:
            return self.kind(part, options)
        except IdentificationError:
            written = replace(options, learner="gam", outcome_learner=None, treatment_learner=None)
            fit = self.kind(part, written)
            self.as_written += part.treatments.names
            return fit

    @property
    def parts(self) -> list[Fit]:
        return self._parts

    def _estimand(self, method: str) -> Estimand:
        return self._parts[0].estimand_of(method)

    def linear(self, wanted: str, term: str | None = None) -> LinearFit:
        return self.part(term).linear(wanted)

    @property
    def notes(self) -> list[str]:
        notes = [
            "Each coefficient is a term's slope with the other variables held fixed, in whatever "
            "shape they enter. With a |, as in y ~ a | x1 + x2, you get fewer, and sooner."
        ]
        if self.as_written:
            notes.append(
                f"The other terms determine {', '.join(self.as_written)}, so for these they enter "
                "as written, as in OLS."
            )
        if curves := [smooth.name for smooth in self.design.controls.smooths]:
            notes.append(f"The variables of {', '.join(curves)} are controls, with no coefficient.")
        own = (note for part in self._parts for note in part.notes)
        return notes + list(dict.fromkeys(own))

    def _solved(self, method: str) -> Estimate:
        estimates = [part.estimate_by(method) for part in self._parts]
        whole = inference.joined(estimates, self.sampling)
        varying = [
            name
            for part, estimate in zip(self._parts, estimates)
            for name in part.design.treatment_terms
            if any(step.name == VARYING for step in estimate.adjustments)
        ]
        note = (
            f"The slopes of these terms may vary with the others: {', '.join(varying)}. Each "
            "estimate is an average, weighted by the variance of its term."
        )
        steps = (s._replace(note=note) if s.name == VARYING else s for s in whole.adjustments)
        return replace(whole, adjustments=tuple(steps))

    def _statistic(self, value: Array, refit: bool) -> float:
        ends = np.cumsum([len(part.estimate.params) for part in self._parts])
        pairs = zip(self._parts, np.split(value, ends[:-1]))
        scores = [part.null_score(own, refit and part.needs_refits) for part, own in pairs]
        return inference.joint_score_test(scores, self.sampling)

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        first, *others = (part.learner_fits for part in self._parts)
        return first + [fit for fits in others for fit in fits[1:]]

    @property
    def resid(self) -> Array:
        return self._parts[0].resid

    def with_errors(self, options: Options) -> Fit:
        errors = {name: getattr(options, name) for name in ABOUT_ERRORS}
        other = copy(self)
        other._parts = [p.with_errors(replace(p.options, **errors)) for p in self._parts]
        return Fit.with_errors(other, options)

    def on(self, design: Design, options: Options | None = None) -> Fit:
        return TableFit(design, options or replace(self.options, random_state=self.seed), self.kind)
