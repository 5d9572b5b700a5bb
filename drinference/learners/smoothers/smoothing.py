"""Learners that choose a linear smoother, and then cross-fit it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np

from ...design import Array
from ...folds import Folds
from ..arms import shared_effects
from ..base import Learned, Learner, Predictor, Task
from .blocks import Passes
from .edges import held_at_edges
from .links import crossfit_logit
from .sample import TuningSample
from .solve import marginal_likelihood
from .tuning import BasisModel, Smoother, roughness

PROBES = 16  # they measure each leverage to about a third of itself, and one near 1 exactly


class SmoothingLearner(Learner):
    """Shapes and penalties are chosen once, on all folds. The coefficients are cross-fitted."""

    logit_model: BasisModel | None = None  # without one, a propensity has a target's own smoother
    logit_undersmoothing = 1.0

    def __init__(self, task: Task, name: str) -> None:
        super().__init__(task, name)
        self.sample = TuningSample(task)
        self.members: dict[str, float] = {}
        self._chosen: dict[bytes, Smoother] = {}
        self._leverage: Array | None = None

    @abstractmethod
    def choose(self, y: Array) -> Smoother:
        """Choose the smoother for a target from `sample.target`."""

    def chosen(self, target: Array) -> Smoother:
        """Choose once for each target, on however many sets of folds it is then fitted."""
        y = self.sample.target(target)
        if (key := blake2b(y.tobytes()).digest()) not in self._chosen:
            self._chosen[key] = self.choose(y)
        return self._chosen[key]

    def for_prediction(self, target: Array) -> Smoother:
        return self.chosen(target)

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        return self.crossfit_like(target, target, label, folds)

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        return self._crossfit(self.chosen(other), target[None], folds)[0]

    def crossfit_all(self, targets: Array, labels: Sequence[str], folds: Folds) -> list[Learned]:
        if not self.linear:
            return super().crossfit_all(targets, labels, folds)
        return self._crossfit(self.chosen(targets[0]), targets, folds)

    def crossfit_propensity(self, event: Array, label: str, folds: Folds) -> Array:
        model, sample, y = self.logit_model, self.sample, 1.0 * event
        blocks = [roughness(group, sample) for group in model.groups] if model else []

        def smoother_for(gram: Array) -> Smoother:
            if model is None:
                return self.chosen(y)
            penalty = np.zeros((len(gram) - 1,) * 2)
            penalty = marginal_likelihood(gram, blocks, sample.dof) if blocks else penalty
            return Smoother(model.bases, penalty / self.logit_undersmoothing)

        bases = (model or self.chosen(y)).bases
        return crossfit_logit(self.task, sample, bases, smoother_for, y, folds)

    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        shared = shared_effects(self.task, target, rows)
        return shared + np.stack([self._trained_on(arm, target - shared, folds) for arm in rows])

    def _trained_on(self, train: Array, target: Array, folds: Folds) -> Array:
        design = replace(self.task.design, weights=self.task.design.w * train)
        task, mean = replace(self.task, design=design), np.average(target, weights=design.w)
        task = replace(task, effects=task.effects.none())
        passes = Passes(task, self.sample.columns, self.chosen(target), folds)
        return mean + passes.crossfit(target[None] - mean)[0][0]

    def _centred(self, targets: Array) -> tuple[Array, Array]:
        """Return the means, and the targets less those and the fixed effects."""
        means = np.average(targets, -1, self.task.design.weights, keepdims=True)
        return means, self.task.effects.remove(targets - means)

    def _crossfit(self, smoother: Smoother, targets: Array, folds: Folds) -> list[Learned]:
        design, (means, y) = self.task.design, self._centred(targets)
        # The fitted values of random signs have the leverage as their mean square.
        count = PROBES * (self.flexible and self._leverage is None)
        rng = np.random.default_rng([0, 4])
        signs = 2 * rng.integers(0, 2, (count, design.n), dtype=np.int8) - 1
        fits, leverage = Passes(self.task, self.sample.columns, smoother, folds).crossfit(y, signs)
        if count:
            self._leverage = np.minimum(leverage, 1)
        fits += means[:, None]
        return [Learned(self.task.effects.remove(each), self.members) for each in fits]

    def leverage(self, folds: Folds) -> Array | None:
        if self.flexible and self._leverage is None:
            self.crossfit(self.task.design.y, self.task.design.outcome_name, folds)
        return self._leverage

    def predictor(self, target: Array, label: str) -> Predictor:
        mean, y = self._centred(target)
        smoother, whole = self.for_prediction(target), Folds.none(len(y))
        fitted = Passes(self.task, self.sample.columns, smoother, whole).predictor(y)
        if self.flexible:
            fitted = held_at_edges(fitted, self.task.design.controls.values)
        low, high = target.min(), target.max()
        binary = ((target == low) | (target == high)).all() and self.task.effects.within is None
        limits = (low, high) if binary and self.flexible else (-np.inf, np.inf)
        return lambda x, units: np.clip(mean + fitted(x, units), *limits)
