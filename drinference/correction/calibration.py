"""The correction for a weighted mean, whose two residuals are α - T and, in one arm, Y - Q."""

from dataclasses import replace

import numpy as np

from ..design import Array
from .groups import Groups
from .kernel import nadaraya_watson
from .projection import ROUNDING
from .regressions import Bandwidths

OUTSIDE = 1e-6  # the weight of rows outside the arm, so that G is 0 where the arm has none near
SHOWN = 0.1  # of the sum of squares among the rows averaged over


def calibrate(
    alpha: Array,
    r_y: Array,
    g_hat: Array,
    q_hat: Array,
    target: Array,
    groups: Groups,
    bandwidths: Bandwidths,
) -> tuple[Array, Array]:
    """Return weights that balance 1, G and M exactly, and the fit of r_Y on those, to add to Q.

    This is the exact projection under the weights α, which are 0 outside the arm.
    """
    (h_G, h_M), inside = bandwidths or (None, None), alpha > 0
    in_arm = replace(groups, weights=groups.weights * np.where(inside, 1, OUTSIDE))
    G = nadaraya_watson(g_hat, r_y * inside, in_arm, h_G, noise=1)[0]
    M = nadaraya_watson(q_hat, alpha - target, groups, h_M, noise=r_y.std())[0]
    weighted = replace(groups, weights=groups.weights * alpha)
    tilt, shift, basis = np.ones_like(alpha), np.zeros_like(alpha), list[Array]()
    for fitted in np.ones_like(G), G, M:
        new = fitted
        for direction in basis:
            new = weighted.off(new, direction)
        # A direction that the arm hardly shows would be balanced only by wild weights.
        size = weighted.sum(new**2)
        seen = size > np.maximum(
            SHOWN * groups.sum(target * new**2), ROUNDING * groups.sum(fitted**2)
        )
        basis.append(new := new * seen[groups.label])
        tilt += (groups.sum((target - alpha) * new) / np.where(seen, size, 1))[groups.label] * new
        shift += weighted.slope(r_y, new)[groups.label] * new
    return alpha * tilt, shift
