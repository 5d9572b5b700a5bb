"""Fitting a smoother's basis on some of the rows, or with a log or logistic link.

Both are weighted least squares. A link is fitted to all the rows by Newton's method, and each
training set then takes one more step from there, which removes the other rows to first order.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...design import Array
from ...errors import LearnerError
from ...sampling import Folds
from ..base import Task
from .blocks import Passes
from .columns import Columns
from .tuning import Smoother

MOST_STEPS, TOLERANCE = 25, 1e-4
LEAST_WEIGHT = 1e-9  # so that a fixed effect whose rows are all left out still has a value
LONGEST_STEP = 3  # in the index: a straight line overshoots wherever the mean is near its limit


class Family(NamedTuple):
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]  # which is also the mean's slope in the index


FAMILIES = {
    "gaussian": Family(np.positive, np.positive, np.ones_like),
    "poisson": Family(np.log, np.exp, np.positive),
    "binomial": Family(logit, expit, lambda mean: mean * (1 - mean)),
}


def crossfit_family(
    task: Task,
    columns: Columns,
    smoother: Smoother,
    y: Array,
    folds: Folds,
    train: Array,
    family: str,
) -> Array:
    """Return each row's out-of-fold mean, (splits * copies, n), learned from those in `train`."""
    model, weights = FAMILIES[family], task.design.w * np.maximum(train, LEAST_WEIGHT)
    centre = np.average(y[train], weights=weights[train])
    index = np.full(len(y), model.link(centre))
    reach = np.inf if family == "gaussian" else LONGEST_STEP

    def step(folds: Folds) -> Array:
        mean = model.mean(index)
        variance = np.maximum(model.variance(mean), LEAST_WEIGHT * model.variance(centre))
        working = index + np.where(train, y - mean, 0) / variance
        # Scaled so that the penalties keep the weight that they were tuned to have.
        own = weights * variance / np.average(variance, weights=weights)
        effects = task.effects.reweighted(own)
        passes = Passes(
            replace(task, design=effects.design, effects=effects), columns, smoother, folds
        )
        within = effects.remove(working)
        fits = passes.crossfit(within[None], np.empty((0, len(y))))[0][0]
        return (working - within + fits - index).clip(-reach, reach)

    for _ in range(MOST_STEPS * (family != "gaussian")):
        before, index = index, index + step(Folds.none(len(y)))[0]
        change = np.average(abs(model.mean(index) - model.mean(before)), weights=weights)
        if change < TOLERANCE * model.variance(centre):
            break
    else:
        if family != "gaussian":
            raise LearnerError(f"The {family} fit did not converge in {MOST_STEPS} steps.")
    return model.mean(index + step(folds))
