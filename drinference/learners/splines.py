"""Natural cubic splines."""

import numpy as np
from scipy.interpolate import PPoly

from ..design import Array


def quantile_knots(distinct: Array, df: int) -> tuple[float, ...]:
    """Return df + 1 knots, evenly spread over some sorted distinct values. Doubling df nests."""
    if len(distinct) <= df + 1:
        return tuple(distinct)
    position = np.linspace(0, len(distinct) - 1, df + 1)
    below = np.minimum(position.astype(int), len(distinct) - 2)
    return tuple(distinct[below] + (position - below) * (distinct[below + 1] - distinct[below]))


def natural_splines(knots: tuple[float, ...], penalised: bool = False) -> PPoly:
    """Return splines that are straight beyond the knots, as one vector-valued polynomial.

    They are the cardinal ones, each 1 at its own knot and 0 at the others. If `penalised`, they
    leave out straight lines, and the sum of their squared coefficients is ∫ f''².
    """
    h = np.diff(knots)[:, None]
    values = np.eye(len(knots))
    slopes = np.diff(values, axis=0) / h
    # ∫ f''² = γ' B γ, where γ holds f'' at the inner knots, and smoothness requires B γ = Δslopes.
    off = h[1:-1, 0] / 6
    band = np.diag((h[:-1, 0] + h[1:, 0]) / 3) + np.diag(off, 1) + np.diag(off, -1)
    jumps = np.diff(slopes, axis=0)
    if penalised:
        values = np.linalg.pinv(jumps) @ np.linalg.cholesky(band)
        slopes = np.diff(values, axis=0) / h
        jumps = np.diff(slopes, axis=0)
    second = np.zeros_like(values)
    second[1:-1] = np.linalg.solve(band, jumps)

    pieces = np.zeros((4, len(knots) + 1, values.shape[1]))
    pieces[0, 1:-1] = np.diff(second, axis=0) / (6 * h)
    pieces[1, 1:-1] = second[:-1] / 2
    pieces[2, 1:-1] = slopes - h * (2 * second[:-1] + second[1:]) / 6
    pieces[3, 1:] = values
    pieces[2, 0], pieces[2, -1] = pieces[2, 1], slopes[-1] + h[-1] * second[-2] / 6
    pieces[3, 0] = values[0] - pieces[2, 0]
    return PPoly.construct_fast(pieces, np.array([knots[0] - 1, *knots, knots[-1] + 1]))
