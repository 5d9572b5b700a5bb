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
    """Shapes and penalties are chosen once, on all folds. The coefficients are cross-fitted."""

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.task)

    @abstractmethod
    def choose(self, y: Array) -> Mixture:
        """Return named smoothers with their weights, for a target from `sample.target`."""

    def _parts(
        self, target: Array, mixture: Mixture
    ) -> tuple[float, Array, dict[str, tuple[float, Passes]]]:
        # Centred, so that a large mean costs no precision.
        mean = float(np.average(target, weights=self.task.design.weights))
        columns = self.sample.columns
        parts = {name: (w, Passes(self.task, columns, s)) for name, (w, s) in mixture.items()}
        return mean, self.task.demean(target - mean), parts

    def crossfit(self, target: Array, label: str) -> Learned:
        return self._crossfit(target, self.choose(self.sample.target(target)))

    def _crossfit(self, target: Array, mixture: Mixture) -> Learned:
        mean, y, parts = self._parts(target, mixture)
        # A flexible fit can run wild at a lone held-out row, so it is held to the target's range.
        limits = (y.min(), y.max()) if self.flexible else (-np.inf, np.inf)
        fits = np.sum(
            [w * passes.crossfit(y).clip(*limits) for w, passes in parts.values()], axis=0
        )
        predictions = self.task.demean(mean + fits[:-1])
        # With d parameters a unit, residuals shrink by about 1 - d in sample and grow as much out.
        ratio = self._loss(y - fits[-1:]) / (self._loss(y - fits[:-1]) + 1e-300)
        return Learned(
            predictions,
            members={name: w for name, (w, _) in parts.items() if self.flexible},
            df_share=float(np.clip(1 - np.sqrt(ratio), 0, 0.9)),
            bias=sum(w * passes.smoother.bias for w, passes in parts.values()),
        )

    def _loss(self, residuals: Array) -> float:
        """Return the scatter of weighted residuals, by row and by cluster, resisting outliers."""
        design = self.task.design
        levels = [design.w * residuals]
        if design.cluster:
            levels.append(np.array([np.bincount(design.cluster.codes, row) for row in levels[0]]))
        return sum(float(abs(scores).mean() ** 2 * scores.shape[1]) for scores in levels)

    def predictor(self, target: Array, label: str) -> Predictor:
        mean, y, parts = self._parts(target, self.choose(self.sample.target(target)))
        fitted = [(w, passes.predictor(y)) for w, passes in parts.values()]
        low, high = target.min(), target.max()
        binary = ((target == low) | (target == high)).all() and self.task.within is None
        limits = (low, high) if binary and self.flexible else (-np.inf, np.inf)
        return lambda x, units: np.clip(mean + sum(w * f(x, units) for w, f in fitted), *limits)
