"""The fitted outcome model along some controls, with the others at their means."""

from itertools import combinations_with_replacement

import numpy as np

from ..design import Array, Controls
from ..estimands import PartiallyLinear
from ..learners import Predictor, make_learner
from ..workers import single_threaded_blas


class FittedShape:
    """The controls as written, fitted to Y - θ̂A, as a function of the columns one sets."""

    def __init__(self, fit: PartiallyLinear) -> None:
        design = fit.design
        self.controls, self.w, self.predictor = design.controls, design.w, fitted_gam(fit)
        target = design.y - design.treatments.values @ fit.estimate.params
        left = fit.task.effects.remove(target - self.predictor(self.controls.values, None))
        self.residuals = left - np.mean(self.w * left)

    def __call__(self, columns: dict[int, Array | float]) -> Array:
        controls = self.controls
        rows = np.tile(
            self.w @ controls.values / len(self.w), (np.broadcast(*columns.values()).size, 1)
        )
        for j, values in columns.items():
            rows[:, j] = values
        for j, parents in enumerate(controls.parents):
            if j not in columns and columns.keys() & set(parents):
                rows[:, j] = _derived(controls, j, rows)
        return self.predictor(rows, None)


def _derived(controls: Controls, j: int, rows: Array) -> Array:
    """Return a column such as x:g or log(x) at new values of its parents, if the data tell how."""
    x, parents = controls.values, controls.parents[j]
    for first, second in combinations_with_replacement(parents, 2):
        if np.allclose(x[:, first] * x[:, second], x[:, j], rtol=1e-9, atol=0):
            return rows[:, first] * rows[:, second]
    if len(parents) == 1:
        seen, where = np.unique(x[:, parents[0]], return_index=True)
        return np.interp(rows[:, parents[0]], seen, x[where, j])
    return rows[:, j]


def fitted_gam(fit: PartiallyLinear) -> Predictor:
    """Return the controls as written, s() terms included, fitted to Y - θ̂A."""
    with single_threaded_blas():
        target = fit.nuisances.net_outcome(fit.estimate.params)
        return make_learner("gam", fit.task).predictor(target, fit.design.outcome_name)
