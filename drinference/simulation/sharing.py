"""Fits of one sample that share their learners' predictions.

A study that replaces each side's learner in turn asks the other side for the same predictions
again. Remembering them halves its time, and changes no number.
"""

from collections.abc import Hashable
from typing import Any

from ..core.inference import Estimate
from ..core.scores import Residuals
from ..design import Array, Design
from ..estimator import Fit
from ..learners.base import Learned, Learner, Predictor
from ..options import Options


class Remembering(Learner):
    """A learner that fits each target once."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner.task, learner.name)
        self.flexible, self.linear = learner.flexible, learner.linear
        self.classifier = learner.classifier
        self._learner = learner
        self._learned: dict[bytes, Learned] = {}

    def crossfit(self, target: Array, label: str) -> Learned:
        key = target.tobytes()
        if key not in self._learned:
            self._learned[key] = self._learner.crossfit(target, label)
        return self._learned[key]

    def predictor(self, target: Array, label: str) -> Predictor:
        return self._learner.predictor(target, label)


class SharingFit(Fit):
    """A fit that keeps its learners in `shared`, for others with the same rows, folds and seed."""

    def __init__(self, design: Design, options: Options, shared: dict[Hashable, Learner]) -> None:
        self._shared = shared
        super().__init__(design, options)

    def _run(self) -> tuple[Residuals, Estimate]:
        options = self.options
        self.outcome_learner = self._share(options.outcome_learner, self.outcome_learner)
        self.treatment_learner = self._share(options.treatment_learner, self.treatment_learner)
        return super()._run()

    def _share(self, given: Any, learner: Learner) -> Learner:
        key = given if isinstance(given, str) else id(given)
        return self._shared.setdefault(key, Remembering(learner))
