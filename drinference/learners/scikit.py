"""Any scikit-learn regressor or classifier as a learner."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from ..design import Array
from ..errors import DRInferenceWarning, LearnerError
from ..folds import Folds
from .arms import shared_effects
from .base import Findings, Learned, Learner, Predictor, Task
from .external import Estimator
from .smoothers.columns import Columns
from .smoothers.sample import TuningSample
from .smoothers.written import Written

EDGE = 0.05  # of the rarer arm's share


class Scikit(Learner):
    """Fits a fresh copy of the estimator on each training set.

    With `standardise` it sees columns and targets without units, as our named learners should.
    """

    findings = Findings(misses_detail=True)  # nothing tells us otherwise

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

    def _features(self, x: Array, units: sparse.csr_array | None = None) -> Array:
        x = x if self.columns is None else self.columns(x).T
        if units is None or not self.task.effects.has_units:
            return x
        # A held-out unit's dummy cannot be learned, so its mean controls stand in for it.
        means = units @ self._unit_means
        # A tree would split on the rounding error of a control that is constant within units.
        return np.hstack([x, means, np.where(np.isclose(x, means, 1e-12, 0), 0, x - means)])

    @cached_property
    def _unit_means(self) -> Array:
        design, dummies = self.task.design, self.task.effects.blocks[0]
        sums = dummies.T @ (design.w[:, None] * self._features(design.controls.values))
        return sums / np.maximum(design.w @ dummies, 1e-300)[:, None]

    @property
    def _x(self) -> Array:
        units = next(iter(self.task.effects.blocks), None)
        return np.ascontiguousarray(self._features(self.task.design.controls.values, units))

    def _scaled(self, target: Array, label: str) -> tuple[Array, float, float]:
        """Return what the estimator is to fit, with the origin and unit of its predictions."""
        if self.classifier:
            values = np.unique(target)
            if len(values) != 2:
                raise LearnerError(
                    f"{self.name} is a classifier, but {label!r} has {len(values)} values and not "
                    "2. Use a regressor, or set outcome_learner= and treatment_learner= apart."
                )
            return (target == values[1]).astype(int), values[0], values[1] - values[0]
        origin, unit = (target.mean(), target.std() or 1) if self.columns else (0, 1)
        return (target - origin) / unit, origin, unit

    def _prepared(self, target: Array, label: str) -> tuple[Array, float, float]:
        """Return `_scaled`, net of a panel's fixed effects."""
        effects = self.task.effects
        if self.classifier or not effects.has_units:
            return self._scaled(target, label)
        y, origin, unit = self._scaled(effects.remove(target), label)
        # Demeaning also took each unit's mean of m away. A first fit puts most of it back.
        first = self._out_of_fold(y, self.task.folds.first(), label)[0]
        return y + first - effects.remove(first), origin, unit

    def _training(self, x: Array, y: Array, rows: Array) -> tuple[Any, ...]:
        design = self.task.design
        weights = None if design.weights is None else design.w[rows]
        clusters = None if design.fold_units is None else design.fold_units.codes[rows]
        return x[rows], y[rows], weights, clusters

    def _out_of_fold(self, y: Array, folds: Folds, label: str, rows: Array | bool = True) -> Array:
        x, predictions = self._x, np.empty((folds.splits * folds.copies, len(y)))
        tasks = (
            (x[places.any(axis=0)], *self._training(x, y, train & rows))
            for train, places in folds.pairs()
        )
        count = folds.splits * len(folds.plan[0])
        parts = self.task.workers.map(self.estimator.fit_and_predict, tasks, count)
        for part, (_, places) in zip(parts, folds.pairs()):
            predictions.T[places.T] = part
        if not np.isfinite(predictions).all():
            raise LearnerError(
                f"{self.name} predicted NaN or infinity for {label!r}, on "
                f"{(~np.isfinite(predictions)).any(axis=0).sum()} rows. Check its settings, or "
                "use another learner."
            )
        return predictions

    @cached_property
    def _lines(self) -> Written | None:
        """Under fixed effects a linear fit goes first: it alone removes them exactly.

        Our own trees get one beside any factor too, because they would shrink its levels.
        """
        has_factor = self.columns is not None and self.task.design.controls.dummies
        if self.classifier or not (self.task.effects.has_units or has_factor):
            return None
        sample = TuningSample(self.task)
        few = sample.are_few(range(sample.columns.p), lambda units: units / 5)
        return Written(self.task, "ols", ()) if few else None

    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        lines = np.zeros((1, 1))
        if self._lines:
            lines = self._lines.crossfit(target, label, folds).predictions
        y, origin, unit = self._prepared(target - lines.mean(axis=0), label)
        predictions = self._out_of_fold(y, folds, label)
        return Learned(lines + self.task.effects.remove(origin + unit * predictions))

    def _trained_on(self, train: Array | bool, target: Array, label: str, folds: Folds) -> Array:
        """Predict every row from the rows marked in `train`, with no fixed effects."""
        y, origin, unit = self._scaled(target, label)
        return origin + unit * self._out_of_fold(y, folds, label, train)

    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        shared = 0 if self.classifier else shared_effects(self.task, target, rows)
        each = [self._trained_on(arm, target - shared, label, folds) for arm in rows]
        return shared + np.stack(each)

    def crossfit_propensity(self, event: Array, label: str, folds: Folds) -> Array:
        fits = self._trained_on(True, 1.0 * event, label, folds)
        if self.classifier:
            return fits
        # A regressor's predictions stray to 0 and beyond, so a logistic fit calibrates them.
        edge, w = EDGE * min(event.mean(), 1 - event.mean()), self.task.design.w
        odds, propensities = logit(fits.clip(edge, 1 - edge))[..., None], LogisticRegression()
        return np.stack([propensities.fit(x, event, w).predict_proba(x)[:, 1] for x in odds])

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
