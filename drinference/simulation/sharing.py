"""Fits of one sample that share their learners' predictions.

A study that replaces each side's learner in turn asks the other side for the same predictions
again. Remembering them halves its time, and changes no number.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from ..design import Array
from ..folds import Folds
from ..learners import make_learner
from ..learners.base import Learned, Learner, Predictor, Task


class Remembering(Learner):
    """A learner that fits each target once."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner.task, learner.name)
        self.flexible, self.linear = learner.flexible, learner.linear
        self.classifier, self.findings = learner.classifier, learner.findings
        self._learner = learner
        self._learned: dict[Hashable, Learned] = {}

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        return self.crossfit_all(target[None], [label], folds)[0]

    def crossfit_all(self, targets: Array, labels: Sequence[str], folds: Folds) -> list[Learned]:
        keys = [(target.tobytes(), folds.copies, folds.cells.tobytes()) for target in targets]
        if new := [i for i, key in enumerate(keys) if key not in self._learned]:
            fits = self._learner.crossfit_all(targets[new], [labels[i] for i in new], folds)
            self._learned.update(zip((keys[i] for i in new), fits))
        return [self._learned[key] for key in keys]

    def chosen_for(self, outcome: Array) -> Learner:
        other = self._learner.chosen_for(outcome)
        return self if other is self._learner else other

    def predictor(self, target: Array, label: str) -> Predictor:
        return self._learner.predictor(target, label)

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        return self._learner.crossfit_like(other, target, label, folds)

    def crossfit_propensity(self, event: Array, label: str, folds: Folds) -> Array:
        return self._learner.crossfit_propensity(event, label, folds)

    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        return self._learner.crossfit_arms(target, label, rows, folds)

    def leverage(self, folds: Folds) -> Array | None:
        return self._learner.leverage(folds)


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
