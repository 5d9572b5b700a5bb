"""The set of values that the score test does not reject, for one treatment column."""

from collections.abc import Callable

import numpy as np

from ..design import Array
from ..sampling import Sampling
from .score import Estimand
from .solve import moments

TOLERANCE = 0.01  # in z, which is about 0.001 in p
MAX_REFITS = 14


def score_set(
    estimand: Estimand,
    sampling: Sampling,
    theta: float,
    z_at: Callable[[float], float],
    alpha: float,
) -> list[tuple[float, float]]:
    """Return the pieces of the set. `theta` is the estimate, and `z_at` the test's statistic."""
    score = estimand.score(np.array([[theta]]))
    rows = np.concatenate([score.psi, score.fall(np.ones((*score.theta.shape, 1)))])
    total, cov = moments(rows, sampling, estimand)
    return invert(z_at, theta, total, cov, sampling.critical_value(alpha))


def invert(
    z_at: Callable[[float], float], theta: float, total: Array, cov: Array, critical: float
) -> list[tuple[float, float]]:
    """Return the pieces of {value: |z| <= critical}: an interval, two rays or the whole line.

    `total` and `cov` are the moments of the score at `theta` and of its slope. On the path the
    score is linear in δ = value - theta, so the set solves a quadratic inequality, as Anderson
    and Rubin's does. Its limits are then polished with `z_at`, which refits.
    """
    form = np.outer(total, total) - critical**2 * cov
    a, b, c = form[1, 1], form[0, 1], form[0, 0]  # accept where a δ² - 2 b δ + c <= 0
    whole_line = [(-np.inf, np.inf)]
    if b * b <= a * c:
        return whole_line
    centre = theta + total[0] / total[1]
    roots = theta + (b + np.array([-1, 1]) * np.sqrt(b * b - a * c)) / a
    if a > 0:
        low, high = (_polish(z_at, centre, root, critical) for root in roots)
        return [(low, high)]
    # The slope may be zero, as with a weak instrument, so only a gap between two rays is rejected.
    near, far = sorted(roots, key=lambda root: abs(root - centre))
    # |z| peaks about halfway between the roots in 1 / (value - centre), not in the value.
    gap = centre + 2 / (1 / (near - centre) + 1 / (far - centre))
    if abs(z_at(gap)) <= critical:
        return whole_line
    low, high = sorted(_polish(z_at, gap, root, critical, accepted=False) for root in roots)
    return [piece for piece in [(-np.inf, low), (high, np.inf)] if piece[0] < piece[1]]


def _polish(
    z_at: Callable[[float], float],
    start: float,
    guess: float,
    critical: float,
    accepted: bool = True,
) -> float:
    """Find where |z| crosses the critical value, on the ray from `start` through `guess`.

    A refit can make z jump, so this keeps the crossing bracketed and returns the best value tried.
    """
    sign = 1 if accepted else -1
    # Each point is (distance in units of guess - start, how far z is past the crossing).
    before, after, best = (0.0, -critical), None, (np.inf, 1.0)
    distance = 1.0
    for attempt in range(MAX_REFITS):
        excess = sign * (abs(z_at(start + distance * (guess - start))) - critical)
        best = min(best, (abs(excess), distance))
        if abs(excess) < TOLERANCE:
            break
        if excess < 0:
            before = (distance, excess)
        else:
            after = (distance, excess)
        if after is None:
            distance *= 1 + min(-excess / critical * 2.0**attempt, 3)
        else:
            share = before[1] / (before[1] - after[1])
            distance = before[0] + np.clip(share, 0.02, 0.98) * (after[0] - before[0])
    if after is None and best[0] > 10 * TOLERANCE:
        return float(np.sign(guess - start) * np.inf)
    return float(start + best[1] * (guess - start))
