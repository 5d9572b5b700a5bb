"""The strength of instruments."""

import numpy as np

from ...design import Array
from ...inference import moments
from ...sampling import Sampling


def first_stage_f(z: Array, v: Array, sampling: Sampling) -> Array:
    """For each treatment column, the robust F of the instruments, given the other columns.

    It tests the instruments against the part of a column that the first stages of the others
    leave, after Sanderson and Windmeijer (2016), so two columns cannot share one instrument.
    """
    w = sampling.weights
    z = z / z.std(axis=(1, 2), keepdims=True)
    zz, zv = (np.einsum("isn,jsn->ij", w * z, other) for other in (z, v))
    moved = np.tensordot(np.linalg.solve(zz, zv).T, z, axes=1)
    # Row j combines the columns so that only the first stage of column j is left.
    alone = np.linalg.inv(np.einsum("isn,jsn->ij", w * moved, moved))
    signal, error = np.tensordot(alone, moved, 1), np.tensordot(alone, v - moved, 1)
    strength = sampling.total(signal**2).mean(axis=0)
    return strength**2 / np.diag(moments(signal * error, sampling)[1])
