"""The score test's p-value as a function of the effect tested."""

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator

from ..design import Array
from ..fit import Fit
from ..vcov import critical_value

KNOTS, POINTS = 13, 400


def pvalue_curve(fit: Fit, alpha: float, refit: bool) -> tuple[Array, Array]:
    """Return values and their p-values, which cross `alpha` at the limits of the score set.

    z is computed at a few knots. Unless `refit` is set, most come from the quick test, shifted to
    meet the refitted one at the limits and at zero, where the fits exist already.
    """
    pieces, critical = fit.score_set(alpha), critical_value(alpha, fit.test_df)
    limits = np.array([limit for piece in pieces for limit in piece if np.isfinite(limit)])
    centre, scale = _noise(fit)

    # z is close to a sine wave in this angle, however weak an instrument is.
    def angle(values: Array) -> Array:
        return np.arctan((values - centre) / scale)

    def z(values: Array, refit: bool) -> Array:
        return np.array([fit.score_test(value, refit)[0] for value in values[:, None]])

    ends = _span(fit.estimate.params[0], pieces, limits, centre, scale)
    exact = np.unique([*limits, 0.0] if ends[0] < 0 < ends[1] else limits)
    if not len(limits):  # the whole line is accepted, so other points must pin the curve
        exact = np.unique([0.0, centre - scale, centre + scale])
    first, last = angle(ends)
    grid = np.linspace(first, last, KNOTS)
    apart = abs(grid[:, None] - angle(exact)).min(axis=1) > (grid[1] - grid[0]) / 2
    apart[[0, -1]] = True
    knots = np.union1d(centre + scale * np.tan(grid[apart]), exact)
    shift = z(exact, True) - z(exact, False)
    heights = z(knots, False) + np.interp(angle(knots), angle(exact), shift)
    inside = np.any([(low <= knots) & (knots <= high) for low, high in pieces], axis=0)
    doubtful = refit | (inside != (abs(heights) <= critical))
    heights[doubtful] = z(knots[doubtful], True)

    curve = PchipInterpolator(angle(knots), heights)
    peaks = centre + scale * np.tan(curve.roots(extrapolate=False))
    dense = centre + scale * np.tan(np.linspace(first, last, POINTS))
    values = np.unique([*dense, *np.linspace(ends[0], ends[1], POINTS), *exact, *peaks])
    return values, 2 * stats.t.sf(abs(curve(angle(values))), fit.test_df)


def _noise(fit: Fit) -> tuple[float, float]:
    """Return the value at which ψ varies least, and the distance at which its variance doubles."""
    (psi, fall), w = fit.estimand.expanded(fit.estimate.params[0]).rows, fit.design.w
    size = np.mean((w * fall) ** 2)
    if not size:  # the test is Wald's, whose variance is the same at every value
        return fit.estimate.params[0], fit.estimate.standard_errors[0] * fit.design.n**0.5
    slope = np.mean(w**2 * fall * psi) / size
    spread = np.mean((w * (psi - slope * fall)) ** 2)
    return fit.estimate.params[0] + slope, np.sqrt(spread / size)


def _span(
    theta: float, pieces: list[tuple[float, float]], limits: Array, centre: float, scale: float
) -> Array:
    """Return the range to show: the set's limits with a margin, and zero if it is near."""
    shown = [theta, *limits]
    if not np.isfinite(pieces).all():
        shown += [centre - 3 * scale, centre + 3 * scale]
    low, high = min(shown), max(shown)
    width = high - low
    ends = [low - 0.35 * width, high + 0.35 * width]
    if low - width < 0 < high + width:
        ends += [-0.1 * width, 0.1 * width]
    return np.array([min(ends), max(ends)])
