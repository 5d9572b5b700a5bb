"""How the corrected score allows for the errors that the learners can tell they have made."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from .core.neighbours import from_neighbours
from .design import Array, Design
from .errors import DRInferenceWarning
from .learners import Learned, Surface, Task

LEAST_SHARE = 0.02  # less would add under 1% to an error, so the test stays just the paper's
MOST_MISSED = 0.5**2  # shapes that are only faint have shown no more bias than half an error


def correlated_folds(share: float) -> float:
    """Return the factor by which the learners' noise raises the variance, unseen by the sandwich.

    Each fold's errors enter the other folds' learners, which correlates the folds' scores by
    about `share`, the parameters per unit that both sides have.
    """
    return 1 / (1 - (share if share > LEAST_SHARE else 0))


def shared_bias(design: Design, outcome: float, treatment: float) -> float:
    """Return the likely squared bias of θ over its variance, from that of each learner."""
    bias = design.n_units * outcome * treatment
    if 2 * len(design.controls.names) <= design.n:
        return min(bias, MOST_MISSED)
    if bias > 1:
        message = (
            f"The {len(design.controls.names)} controls are too many for {design.n} "
            "rows, and too many of them matter, so some confounding is left in the estimate. "
            "The interval is widened, but may still miss. Use fewer controls, or more rows."
        )
        warnings.warn(message, DRInferenceWarning, stacklevel=6)
    return bias


def net_of_terms(residuals: Array, fits: Sequence[Callable[[Array], Learned]]) -> Array:
    """Take from residuals, (splits, n), what the terms of each treatment's fit still find in them.

    Those terms confound, so they belong in both fits, as in double selection.
    """
    for fit in fits:
        residuals = residuals - fit(residuals.mean(axis=0)).predictions
    return residuals


def contrast(task: Task, r_a: Array, surface: Surface) -> Array:
    """Return the residuals, (k, splits, n), less what their neighbours on the surface predict."""
    design, rng = task.design, np.random.default_rng([task.seed, 2])
    points = design.controls.values[:, surface.columns] / surface.spreads
    points -= points.mean(axis=0)
    units = design.cluster.codes if design.cluster else np.arange(design.n)
    # The rows of one cluster at one point are a single neighbour, or a few would fill every place.
    keys = pd.DataFrame(points).assign(unit=units)
    site = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    first, weights = np.unique(site, return_index=True)[1], np.bincount(site, design.w)
    result = np.empty_like(r_a)
    for s in range(r_a.shape[1]):  # each split draws its own neighbours, to average out the luck
        means = np.array([np.bincount(site, design.w * r) for r in r_a[:, s]]) / weights
        predicted = from_neighbours(means, points[first], weights, units[first], rng)
        result[:, s] = task.demean(r_a[:, s] - predicted[:, site])
    return result
