"""The set of values that the score test does not reject, for one treatment column."""

from collections.abc import Callable

import numpy as np

from ..design import Array
from .covariance import sandwich
from .influence import Influence

TOLERANCE = 0.01  # in z, which is about 0.001 in p
MOST_TRIES = 14


def score_set(
    expanded: Callable[[float], Influence],
    theta: float,
    on_path: Callable[[float], float],
    refitted: Callable[[float], float],
    critical: float,
) -> list[tuple[float, float]]:
    """Return the pieces of the set.

    `expanded` gives the score at a value and its slope. The other two functions give the test's z,
    without and with a refit.
    """
    total, cov = sandwich(expanded(theta))
    if total[1] ** 2 < critical**2 * cov[1, 1]:
        # The slope may be zero, so θ̂ may be anywhere. The test is sharpest where ψ varies least.
        theta += cov[0, 1] / cov[1, 1]
        total, cov = sandwich(expanded(theta))

    def limit(start: float, guess: float, accepted: bool) -> float:
        """Find the limit on the path, and move it by what one refit there changes."""
        value = _polish(on_path, start, guess, critical, accepted)
        if np.isinf(value) or abs(shift := refitted(value) - on_path(value)) < TOLERANCE:
            return value
        return _polish(lambda each: on_path(each) + shift, start, value, critical, accepted)

    return invert(on_path, limit, theta, total, cov, critical)


def invert(
    z_at: Callable[[float], float],
    limit: Callable[[float, float, bool], float],
    theta: float,
    total: Array,
    cov: Array,
    critical: float,
) -> list[tuple[float, float]]:
    """Return the pieces of {value: |z| <= critical}: an interval, two rays or the whole line.

    `total` and `cov` are the moments of the score at `theta` and of its slope. On the path the
    score is nearly linear in δ = value - theta, so the set solves a quadratic inequality, as
    Anderson and Rubin's does. `limit` polishes each root.
    """
    form = np.outer(total, total) - critical**2 * cov
    a, b, c = form[1, 1], form[0, 1], form[0, 0]  # accept where a δ² - 2 b δ + c <= 0
    whole_line = [(-np.inf, np.inf)]
    if b * b <= a * c:
        return whole_line
    centre = theta + total[0] / total[1]
    roots = theta + (b + np.array([-1, 1]) * np.sqrt(b * b - a * c)) / a
    if a > 0:
        low, high = (limit(centre, root, True) for root in roots)
        return [(low, high)]
    # The slope may be zero, as with a weak instrument, so only a gap between two rays is rejected.
    near, far = sorted(roots, key=lambda root: abs(root - centre))
    # |z| peaks about halfway between the roots in 1 / (value - centre), not in the value.
    gap = centre + 2 / (1 / (near - centre) + 1 / (far - centre))
    if abs(z_at(gap)) <= critical:
        return whole_line
    low, high = sorted(limit(gap, root, False) for root in roots)
    return [piece for piece in [(-np.inf, low), (high, np.inf)] if piece[0] < piece[1]]


def _polish(
    z_at: Callable[[float], float],
    start: float,
    guess: float,
    critical: float,
    accepted: bool,
) -> float:
    """Find where |z| crosses the critical value, on the ray from `start` through `guess`.

    A new bandwidth can make z jump, so this brackets the crossing and returns the best value tried.
    """
    sign = 1 if accepted else -1
    # Each point is (distance in units of guess - start, how far z is past the crossing).
    before, after, best = (0.0, -critical), None, (np.inf, 1.0)
    distance = 1.0
    for attempt in range(MOST_TRIES):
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
