"""The exact projection, which stands in for the paper's two updates.

A kernel regression is no projection, so the updates leave part of G in one residual and part of M
in the other. Least squares leaves none.
"""

import numpy as np

from ..design import Array
from .groups import Groups

ROUNDING = 1e-12  # of a sum of squares


def project(r_a: Array, r_y: Array, G: Array, M: Array, groups: Groups) -> tuple[Array, Array]:
    """Return ψ = u e, and u. Here u and e are the residuals of r_A and r_Y on 1, G and M."""
    basis = [np.broadcast_to(1.0, G.shape)]

    def residual(values: Array) -> Array:
        for direction in basis:
            values = groups.off(values, direction)
        return values

    for fitted, source in ((G, r_y), (M, r_a)):
        new = residual(fitted)
        basis.append(
            new
            * (groups.product(new, new) > ROUNDING * groups.product(source, source))[groups.label]
        )
    u = residual(r_a)
    return u * residual(r_y), u
