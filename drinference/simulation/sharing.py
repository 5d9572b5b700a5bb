"""Fits of one sample that share their learners' predictions.

A study that replaces each side's learner in turn asks the other side for the same predictions
again. Remembering them halves its time, and changes no number.
"""

from collections.abc import Hashable
from typing import Any

from ..design import Array
from ..learners import make_learner
from ..learners.base import Learned, Learner, Predictor, Surface, Task
from ..sampling import Folds


class Remembering(Learner):
    """A learner that fits each target once."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner.task, learner.name)
        self.flexible, self.linear = learner.flexible, learner.linear
        self.classifier = learner.classifier
        self._learner = learner
        self._learned: dict[Hashable, Learned] = {}

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        key = target.tobytes(), folds.copies, folds.cells.tobytes()
        if key not in self._learned:
            self._learned[key] = self._learner.crossfit(target, label, folds)
        return self._learned[key]

    def predictor(self, target: Array, label: str) -> Predictor:
        return self._learner.predictor(target, label)

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        return self._learner.crossfit_like(other, target, label, folds)

    def parameters_per_unit(self, target: Array) -> float:
        return self._learner.parameters_per_unit(target)

    def shrinkage(self, target: Array) -> float:
        return self._learner.shrinkage(target)

    def surface(self, target: Array) -> Surface | None:
        return self._learner.surface(target)


class SharedLearners:
    """Makes each learner once, for fits that have the same rows, folds and seed."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Learner] = {}

    def __call__(self, choice: Any, task: Task) -> Learner:
        key = (
            choice if isinstance(choice, str) else id(choice),
            task.effects.count,
            task.design.n_units,
        )
        if key not in self._made:
            self._made[key] = Remembering(make_learner(choice, task))
        return self._made[key]
