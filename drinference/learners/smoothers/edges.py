"""Predictions beyond the rows that trained a fit."""

import numpy as np
from scipy import sparse

from ...design import Array
from ..base import Predictor

ROWS_A_COLUMN = 5


def held_at_edges(fitted: Predictor, x: Array) -> Predictor:
    """Return a fit that is the same on its rows x, and beyond them goes on only as a line.

    Curves and products cancel among the training rows, and need not anywhere else. So the fit is
    split into its least-squares line and a rest. The rest is read at the nearest value that each
    column had, and is kept to its own range, because a new row can also lie in an empty corner.
    """
    (n, p), values = x.shape, fitted(x, None)
    centre, scale, low, high = x.mean(axis=0), x.std(axis=0), x.min(axis=0), x.max(axis=0)
    z = (x - centre) / scale
    # Columns that are nearly as many as the rows would leave no rest, so those get a ridge.
    gram = z.T @ z + max(p - n / ROWS_A_COLUMN, 0) * np.eye(p)
    slopes = np.linalg.lstsq(gram, values @ z, rcond=1e-12)[0] / scale
    rest = values - (x - centre) @ slopes
    least, most = rest.min(), rest.max()

    def predict(new: Array, units: sparse.csr_array | None) -> Array:
        inside = new.clip(low, high)
        rest = fitted(inside, units) - (inside - centre) @ slopes
        return (new - centre) @ slopes + rest.clip(least, most)

    return predict
