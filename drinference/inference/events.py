"""A floor on the variance where the outcome is mostly one value, and otherwise an event.

A small arm without events has no scatter, so a sandwich takes its rate to be certain.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..design import Array

# Two standard errors then reach 4 events beyond none, and 7 beyond 3. The exact limits of a count,
# at 95% on one side, are 3 and 7.8. Fewer events than this could not reject anything anyway.
EVENTS = 4


class Events(NamedTuple):
    size: float  # the mean square of an event, measured from the usual value
    noise: float  # the variance of the outcome's residual, pooled over all rows


def events_of(y: Array, noise: float) -> Events | None:
    """Describe the events, if half the rows share one value. `noise` is the residual variance."""
    middle = [(len(y) - 1) // 2, len(y) // 2]
    events = min((y[y != usual] - usual for usual in np.partition(y, middle)[middle]), key=len)
    if not 0 < (share := len(events) / len(y)) <= 0.5:
        return None
    # Where the model explains which rows are unusual, only what it leaves of them is chance.
    return Events(min(float(np.mean(events**2)), noise / share / (1 - share)), noise)


def floored_where_unseen(cov: Array, sandwich: Array, omega: Array, noise: float) -> Array:
    """Give the pooled noise to each direction in which no unit's sum can show its own.

    A dummy for a cluster makes that cluster's residuals add up to zero, whatever its noise.
    """
    scale = np.linalg.norm(omega, axis=1)
    root, outer = linalg.qr((omega / scale[:, None]).T, mode="raw")[1], np.outer(scale, scale)
    whitened = linalg.solve_triangular(root, sandwich / outer, trans="T")
    variances, axes = linalg.eigh(linalg.solve_triangular(root, whitened.T, trans="T"))
    back = root.T @ axes[:, variances < 1e-6 * noise]
    return cov + noise * back @ back.T * outer


def floored(cov: Array, omega: Array, events: Events) -> Array:
    """Raise the covariance of omega @ noise where it rests on few events.

    A combination's variance is at least that of a few events. It is also moved towards the variance
    pooled over all rows, by at most as much again. With many events neither matters.
    """
    scale = np.linalg.norm(omega, axis=1)
    omega, outer = omega / scale[:, None], np.outer(scale, scale)
    gram = omega @ omega.T
    variances, axes = linalg.eigh(cov / outer, gram)
    few = EVENTS * events.size * ((axes.T @ omega) ** 4).sum(axis=1)
    few = np.minimum(few, events.size / 4)  # the most that a yes or no can vary
    rise = np.maximum(np.clip(events.noise, few, variances + few) - variances, 0)
    back = gram @ axes
    return cov + (back * rise) @ back.T * outer
