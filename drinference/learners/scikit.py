"""Any scikit-learn regressor or classifier as a learner."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ..design import Array
from ..errors import DRInferenceWarning, LearnerError
from .base import Learned, Learner, Predictor, Task
from .columns import Columns
from .external import Estimator
from .written import Written


class Scikit(Learner):
    """Fits a fresh copy of the estimator on each training set.

    With `standardise` it sees columns and targets without units, as our named learners should.
    """

    def __init__(self, task: Task, estimator: Any, name: str, standardise: bool = False) -> None:
        super().__init__(task, name)
        self.estimator = Estimator(estimator, name, task.seed, task.design.weights is not None)
        self.classifier = self.estimator.classifier
        self.columns = Columns(task.design.controls) if standardise else None
        if task.folds.count == 1 and not type(estimator).__module__.startswith(
            "sklearn.linear_model"
        ):
            message = (
                f"With folds=1, {name} predicts the rows it was trained on, which can bias the "
                "estimate and shrink its error. Use folds=5."
            )
            warnings.warn(message, DRInferenceWarning, stacklevel=2)

    def _features(self, x: Array, units: Array | None) -> Array:
        x = x if self.columns is None else self.columns(x)[: self.columns.p].T
        if units is None:
            return x
        # A held-out unit's dummy cannot be learned, so its mean controls stand in for it.
        means = self._unit_means[units]
        return np.hstack([x, means, x - means])

    @cached_property
    def _unit_means(self) -> Array:
        design = self.task.design
        codes, x = design.absorb[0].codes, self._features(design.controls.values, None)
        sums = np.column_stack([np.bincount(codes, design.w * column) for column in x.T])
        return sums / np.bincount(codes, design.w)[:, None]

    @property
    def _x(self) -> Array:
        design = self.task.design
        x = self._features(
            design.controls.values, design.absorb[0].codes if design.absorb else None
        )
        return np.ascontiguousarray(x)

    def _prepared(self, target: Array, label: str) -> tuple[Array, float, float]:
        """Return what the estimator is to fit, with the origin and unit of its predictions."""
        if self.classifier:
            values = np.unique(target)
            if len(values) != 2:
                raise LearnerError(
                    f"{self.name} is a classifier, but {label!r} has {len(values)} values and not "
                    "2. Use a regressor, or set outcome_learner= and treatment_learner= apart."
                )
            return (target == values[1]).astype(int), values[0], values[1] - values[0]
        target = self.task.demean(target)
        origin, unit = (target.mean(), target.std() or 1) if self.columns else (0, 1)
        y = (target - origin) / unit
        if self.task.within is not None:
            # Demeaning also took each unit's mean of m away. A first fit puts most of it back.
            first = self._out_of_fold(y, self.task.folds.labels[:1], label)[0]
            y = y + first - self.task.demean(first)
        return y, origin, unit

    def _training(self, x: Array, y: Array, rows: Array) -> tuple[Any, ...]:
        design = self.task.design
        weights = None if design.weights is None else design.w[rows]
        clusters = None if design.cluster is None else design.cluster.codes[rows]
        return x[rows], y[rows], weights, clusters

    def _out_of_fold(self, y: Array, labels: Array, label: str) -> Array:
        x, count = self._x, self.task.folds.count
        held_out = [split == fold for split in labels for fold in range(count)]
        tasks = (
            (x[test], *self._training(x, y, ~test if count > 1 else test)) for test in held_out
        )
        predictions = np.empty(labels.shape)
        parts = self.task.workers.map(self.estimator.fit_and_predict, tasks, len(held_out))
        for i, part in enumerate(parts):
            predictions[i // count, held_out[i]] = part
        if not np.isfinite(predictions).all():
            raise LearnerError(
                f"{self.name} predicted NaN or infinity for {label!r}, on "
                f"{(~np.isfinite(predictions)).any(axis=0).sum()} rows. Check its settings, or "
                "use another learner."
            )
        return predictions

    @cached_property
    def _lines(self) -> Written | None:
        """Under fixed effects a linear fit goes first: it alone removes them exactly."""
        design = self.task.design
        few = len(design.controls.names) < design.n_units / 4
        return (
            Written(self.task, "ols", ()) if design.absorb and few and not self.classifier else None
        )

    def crossfit(self, target: Array, label: str) -> Learned:
        lines = self._lines.crossfit(target, label).predictions if self._lines else np.zeros((1, 1))
        y, origin, unit = self._prepared(target - lines.mean(axis=0), label)
        predictions = self._out_of_fold(y, self.task.folds.labels, label)
        return Learned(lines + self.task.demean(origin + unit * predictions))

    def predictor(self, target: Array, label: str) -> Predictor:
        lines = (
            self._lines.predictor(target, label) if self._lines else lambda x, units: np.zeros(1)
        )
        y, origin, unit = self._prepared(
            target - lines(self.task.design.controls.values, None), label
        )
        fitted = self.estimator.fit(*self._training(self._x, y, np.arange(len(y))))
        return lambda x, units: (
            lines(x, units)
            + origin
            + unit * self.estimator.predict(fitted, self._features(x, units))
        )
