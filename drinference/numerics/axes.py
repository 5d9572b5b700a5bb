"""The combinations of several treatment columns that the learners fit.

If x and x² each had a nonlinear fit, their errors would not cancel as the columns nearly do, and
centring x would change the answer. These axes depend only on what the columns span.
"""

from typing import NamedTuple

import numpy as np

from ..design import Array

TIE_BREAK = 1e-3


class Axes(NamedTuple):
    """columns = centre + axes @ back, where the axes are uncorrelated and of variance 1."""

    centre: Array
    to: Array  # (k, k)
    back: Array  # its inverse

    @classmethod
    def none(cls, k: int) -> "Axes":
        return cls(np.zeros(k), np.eye(k), np.eye(k))

    def of(self, columns: Array) -> Array:
        as_it_is = self.to.tolist() == [[1]] and not self.centre.any()
        return columns if as_it_is else (columns - self.centre) @ self.to


def find_axes(columns: Array, net: Array, controls: Array, weights: Array) -> Axes:
    """Whiten the columns, and order the axes by how well the controls predict them.

    `net` is the columns less their fixed effects. A single column is left as it is.
    """
    n, k = columns.shape
    if k == 1:
        return Axes.none(1)
    root = np.sqrt(weights)[:, None]
    q, r = np.linalg.qr(root * (net - weights @ net / n))
    scale = np.array([column.std() for column in controls.T]) * np.sqrt(n)
    correlations = controls.T @ (root * q) / scale[:, None]
    # Fourth moments settle the axes that the controls leave tied.
    moments = n / k * (q.T * np.sum(q**2, axis=1)) @ q
    rotation = np.linalg.eigh(correlations.T @ correlations + TIE_BREAK * moments)[1]
    rotation *= np.where(np.sqrt(np.arange(n)) @ q @ rotation < 0, -1, 1)
    back = rotation.T @ r / np.sqrt(n)
    return Axes(weights @ columns / n, np.linalg.solve(r, rotation) * np.sqrt(n), back)


def mixed(matrix: Array, columns: Array) -> Array:
    """Apply a matrix of `Axes` to an array that has the columns first."""
    return columns if len(matrix) == 1 else np.tensordot(matrix.T, columns, 1)


def constant_effect(z: Array, v: Array, r_y: Array, w: Array) -> tuple[Array, Array]:
    """Return the slopes of r_Y on v, with the instruments z, both (k, n), and what they leave."""
    theta = np.linalg.solve(w * z @ v.T, w * z @ r_y)
    return theta, r_y - theta @ v
