"""When to compare rows within the leaves of trees, for any estimand's two residuals."""

from collections.abc import Sequence

import numpy as np

from ..correction.leaves import grow_leaves
from ..design import Array
from ..inference import Adjustment
from ..learners import Learner, Task

LEAST_ROWS = 8000  # up to here the default learner searches all the rows
MANY_ROWS, ROWS_A_LEVEL = 50_000, 100
MOST_AXES = 4  # of the treatments: more would only dilute the trees
MOST_LOST = 0.5  # of the variance: past this, the leaves have singled out whole clusters

LEAVES = Adjustment(
    "leaves",
    "In so large a sample the learners may miss some detail, so rows are also compared within "
    "the leaves of trees. This widens the interval a little.",
)


def in_leaves(
    task: Task, learners: Sequence[Learner], z: Array, residual: Array, weights: Array | float = 1.0
) -> Array | None:
    """Return the part of z, (k, n), that the leaves share, or None where none are called for.

    z is what the score multiplies `residual` by. In a time series the rows of a leaf are near in
    time, and what they share is noise or feedback.
    """
    design = task.design
    if design.n <= LEAST_ROWS or design.serial:
        return None
    # No learner sees a large factor, so none knows how it interacts with the other controls.
    unseen = task.effects.has_units and design.n > max(MANY_ROWS, ROWS_A_LEVEL * task.effects.count)
    if not any(each.findings.misses_detail or unseen and each.flexible for each in learners):
        return None
    columns = list(design.controls.values.T)
    if task.effects.has_units:
        # The trees know a large factor's levels by their mean treatment.
        first = design.exogenous.values[:, 0]
        columns.append(first - task.effects.remove(first))
    w, points = design.w * weights, np.empty((design.n, len(columns)), np.float32)
    for point, values in zip(points.T, columns):
        point[:] = (values - values.mean()) / (values.std() or 1)
    leaves = grow_leaves(points, np.vstack([z[-MOST_AXES:], residual]), w, task.workers)
    shared = task.effects.remove(z - leaves.remove(z))
    return None if (shared**2 @ w > MOST_LOST * (z**2 @ w)).any() else shared
