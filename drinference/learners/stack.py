"""Convex combinations of learners, weighted by their out-of-fold fit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from ..design import Array
from ..folds import Folds
from .base import Findings, Learned, Learner, Predictor, Task


def convex_weights(residuals: Array, least_gain: float = 1) -> Array:
    """Return the weights, at least 0 and summing to 1, that minimise |weights' residuals|².

    A member that saves less than `least_gain` rows' squared error gets none, so that it need
    not be fitted. Between equals, the first wins.
    """
    gram = residuals @ residuals.T
    gram /= gram.diagonal().min() + 1e-12 * gram.diagonal().max() + 1e-300
    spread, axes = np.linalg.eigh(gram)
    system = np.vstack([(axes * np.sqrt(np.maximum(spread, 1e-10))).T, np.ones(len(gram))])

    def solve(members: list[int]) -> Array:
        # With a row of ones, non-negative least squares is proportional to the convex solution.
        weights = np.zeros(len(gram))
        weights[members] = nnls(system[:, members], np.eye(len(system))[-1], maxiter=1000)[0]
        return weights / weights.sum()

    members = list(range(len(gram)))
    weights = solve(members)
    for member in reversed(range(len(gram))):
        if others := [other for other in members if other != member]:
            trial = solve(others)
            if trial @ gram @ trial - weights @ gram @ weights < least_gain / residuals.shape[1]:
                members, weights = others, trial
    return weights


class Stack(Learner):
    """The learners of a list, combined."""

    def __init__(self, task: Task, members: Sequence[Learner]) -> None:
        names = [member.name for member in members]
        super().__init__(task, " + ".join(names))
        unique = [
            f"{name} {i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)
        ]
        self.members = dict(zip(unique, members))
        self.flexible = any(member.flexible for member in members)
        self.classifier = any(member.classifier for member in members)
        self.findings = Findings.of_stack([member.findings for member in members])

    def chosen_for(self, outcome: Array) -> Learner:
        members = [member.chosen_for(outcome) for member in self.members.values()]
        return self if members == list(self.members.values()) else Stack(self.task, members)

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        learned = [member.crossfit(target, label, folds) for member in self.members.values()]
        predictions = np.stack([each.predictions for each in learned])
        weights = self._weights(self.task.effects.remove(target) - predictions)
        return Learned(
            np.tensordot(weights, predictions, 1),
            members=dict(zip(self.members, weights.tolist())),
        )

    def crossfit_propensity(self, event: Array, label: str, folds: Folds) -> Array:
        each = np.stack([m.crossfit_propensity(event, label, folds) for m in self.members.values()])
        return np.tensordot(self._weights(event - each), each, 1)

    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        each = np.stack(
            [m.crossfit_arms(target, label, rows, folds) for m in self.members.values()]
        )
        return np.tensordot(self._weights(target - (rows[:, None] * each).sum(axis=1)), each, 1)

    def _weights(self, residuals: Array) -> Array:
        return convex_weights((residuals * np.sqrt(self.task.design.w)).reshape(len(residuals), -1))

    def predictor(self, target: Array, label: str) -> Predictor:
        weights = self.crossfit(target, label, self.task.folds).members
        fitted = [
            (w, self.members[name].predictor(target, label)) for name, w in weights.items() if w
        ]
        return lambda x, units: np.sum([w * f(x, units) for w, f in fitted], axis=0)
