"""Learners that choose a weighted sum of linear smoothers, and then cross-fit them."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ..design import Array
from .base import Learned, Learner, Predictor
from .blocks import Passes
from .sample import Sample
from .tuning import Smoother

Mixture = dict[str, tuple[float, Smoother]]


class SmoothingLearner(Learner):
    """The shapes and penalties are chosen once. Every coefficient comes from the training folds."""

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.task)

    @abstractmethod
    def choose(self, y: Array) -> Mixture:
        """Return named smoothers with their weights, for a target from `sample.target`."""

    def limits(self, target: Array) -> tuple[float, float]:
        return -np.inf, np.inf

    def _parts(self, target: Array) -> tuple[float, Array, dict[str, tuple[float, Passes]]]:
        # Centred, so that a large mean costs no precision.
        mean = float(np.average(target, weights=self.task.design.weights))
        columns, mixture = self.sample.columns, self.choose(self.sample.target(target))
        parts = {name: (w, Passes(self.task, columns, s)) for name, (w, s) in mixture.items() if w}
        return mean, self.task.demean(target - mean), parts

    def crossfit(self, target: Array, label: str) -> Learned:
        mean, y, parts = self._parts(target)
        predictions = mean + sum(w * passes.crossfit(y) for w, passes in parts.values())
        predictions = self.task.demean(np.clip(predictions, *self.limits(target)))
        if not self.flexible:
            return Learned(predictions)
        df = sum(w * passes.smoother.df for w, passes in parts.values())
        share = df / self.sample.dof * self.sample.n / len(y)
        return Learned(predictions, {name: w for name, (w, _) in parts.items()}, share)

    def predictor(self, target: Array, label: str) -> Predictor:
        mean, y, parts = self._parts(target)
        fitted = [(w, passes.predictor(y)) for w, passes in parts.values()]
        limits = self.limits(target)
        return lambda x, units: np.clip(mean + sum(w * f(x, units) for w, f in fitted), *limits)
