"""The s() terms of a formula as plain columns, to be fitted beside other columns."""

import numpy as np

from ...design import Array
from ...numerics.rank import independent_in_order
from ..base import Task
from .bases import stacked
from .sample import TuningSample
from .tuning import tuned
from .written import written_model


class Curves:
    """Their functions have a mean of zero, and their penalties suit one target.

    A straight part that the columns `beside` them span is left out.
    """

    def __init__(self, task: Task, target: Array, beside: Array, straight: bool) -> None:
        design, sample = task.design, TuningSample(task)
        beside = np.column_stack([np.ones(design.n), beside])
        rest = target - beside @ np.linalg.lstsq(beside, target, rcond=None)[0]
        model = written_model(sample, () if straight else design.controls.smooths)
        smoother = tuned(sample, model, sample.target(rest))
        self._columns, self._bases = sample.columns, smoother.bases
        functions = stacked(self._bases, self._columns(design.controls.values))
        free = smoother.penalty.diagonal() == 0
        lines = np.vstack([beside.T, functions[free]])
        found = independent_in_order(task.effects.remove(lines).T, np.linalg.norm(lines, axis=1))
        self._kept = ~free
        self._kept[free] = found[beside.shape[1] :]
        self._means = functions[self._kept] @ design.w / design.n
        sizes, axes = np.linalg.eigh(smoother.penalty[np.ix_(self._kept, self._kept)])
        self.root_penalty = np.sqrt(sizes.clip(0))[:, None] * axes.T

    def __call__(self, controls: Array) -> Array:
        return stacked(self._bases, self._columns(controls))[self._kept].T - self._means
