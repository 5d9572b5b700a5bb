"""Learners that choose a weighted sum of linear smoothers, and then cross-fit them."""

from abc import abstractmethod
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from ...design import Array
from ...sampling import Folds
from ..base import Learned, Learner, Predictor, Surface, Task
from .blocks import Passes
from .sample import TuningSample
from .tuning import Smoother

Mixture = dict[str, tuple[float, Smoother]]


class Choice(NamedTuple):
    mixture: Mixture  # named smoothers, with their weights
    parameters_per_unit: float = 0
    surface: Surface | None = None


class SmoothingLearner(Learner):
    """Shapes and penalties are chosen once, on all folds. The coefficients are cross-fitted."""

    def __init__(self, task: Task, name: str) -> None:
        super().__init__(task, name)
        self.sample = TuningSample(task)
        self._chosen: dict[bytes, Choice] = {}

    @abstractmethod
    def choose(self, y: Array) -> Choice:
        """Choose the smoothers for a target from `sample.target`."""

    def chosen(self, target: Array) -> Choice:
        """Choose once for each target, on however many sets of folds it is then fitted."""
        y = self.sample.target(target)
        if (key := blake2b(y.tobytes()).digest()) not in self._chosen:
            self._chosen[key] = self.choose(y)
        return self._chosen[key]

    def parameters_per_unit(self, target: Array) -> float:
        return self.chosen(target).parameters_per_unit

    def shrinkage(self, target: Array) -> float:
        return sum(w * smoother.bias for w, smoother in self.chosen(target).mixture.values())

    def surface(self, target: Array) -> Surface | None:
        return self.chosen(target).surface

    def _parts(self, target: Array, mixture: Mixture) -> tuple[float, Array, list[Any]]:
        # Centred, so that a large mean costs no precision.
        mean = float(np.average(target, weights=self.task.design.weights))
        parts = [(w, Passes(self.task, self.sample.columns, s)) for w, s in mixture.values()]
        return mean, self.task.effects.remove(target - mean), parts

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        return self.crossfit_like(target, target, label, folds)

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        mixture = self.chosen(other).mixture
        mean, y, parts = self._parts(target, mixture)
        # A flexible fit can run wild at a lone held-out row, so it is held to the target's range.
        limits = (y.min(), y.max()) if self.flexible else (-np.inf, np.inf)
        fits: Any = sum(w * passes.crossfit(y, folds).clip(*limits) for w, passes in parts)
        members = {name: w for name, (w, _) in mixture.items() if self.flexible}
        return Learned(self.task.effects.remove(mean + fits), members)

    def predictor(self, target: Array, label: str) -> Predictor:
        return self.mixture_predictor(target, self.chosen(target).mixture)

    def mixture_predictor(self, target: Array, mixture: Mixture) -> Predictor:
        mean, y, parts = self._parts(target, mixture)
        fitted = [(w, passes.predictor(y)) for w, passes in parts]
        low, high = target.min(), target.max()
        binary = ((target == low) | (target == high)).all() and self.task.effects.within is None
        limits = (low, high) if binary and self.flexible else (-np.inf, np.inf)
        return lambda x, units: np.clip(mean + sum(w * f(x, units) for w, f in fitted), *limits)
