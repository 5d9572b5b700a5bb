"""Learners that choose a linear smoother, and then cross-fit it."""

from abc import abstractmethod
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from ...design import Array
from ...sampling import Folds
from ..base import Learned, Learner, Predictor, Task
from .blocks import Passes
from .links import crossfit_family
from .sample import TuningSample
from .tuning import Smoother

PROBES = 16  # they measure each leverage to about a third of itself, and one near 1 exactly


class SmoothingLearner(Learner):
    """Shapes and penalties are chosen once, on all folds. The coefficients are cross-fitted."""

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

    def crossfit_family(
        self, target: Array, folds: Folds, train: Array | None = None, family: str = "gaussian"
    ) -> Array:
        """Predict every row's mean from the rows marked in `train`, with a family's own link."""
        train = np.ones(len(target), dtype=bool) if train is None else train
        smoother, columns = self.chosen(target), self.sample.columns
        return crossfit_family(self.task, columns, smoother, target, folds, train, family)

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
        low, high = target.min(), target.max()
        binary = ((target == low) | (target == high)).all() and self.task.effects.within is None
        limits = (low, high) if binary and self.flexible else (-np.inf, np.inf)
        return lambda x, units: np.clip(mean + fitted(x, units), *limits)
