"""Which columns add nothing to those before them."""

import numpy as np
from scipy import linalg

from ..design import Array

ROUNDING = 1e-11  # of a column's length: a year's fourth power leaves 1e-9 beside its lower ones


def independent_in_order(columns: Array, lengths: Array | None = None) -> Array:
    """Mark the columns that the earlier ones do not span. Each is judged by its own length."""
    lengths = np.linalg.norm(columns, axis=0) if lengths is None else lengths
    (triangle,) = linalg.qr(columns / (lengths + 1e-300), mode="raw", overwrite_a=True)[1:]
    kept, basis = np.zeros(columns.shape[1], dtype=bool), np.zeros((len(triangle),) * 2)
    if len(triangle) == len(kept) and abs(triangle.diagonal()).min(initial=1) > ROUNDING:
        return ~kept
    # After a dependent column the diagonal no longer tells, so go through the rest in turn.
    for j, column in enumerate(triangle.T):
        known = basis[: kept.sum()]
        for _ in range(2):  # the second pass mends the rounding of the first
            column = column - known @ column @ known
        if (size := np.linalg.norm(column)) > ROUNDING:
            basis[kept.sum()], kept[j] = column / size, True
    return kept
