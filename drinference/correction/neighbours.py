"""Comparing each row with its nearest neighbours, which removes detail too fine to learn.

What a learner misses near a border is much the same in rows that are close. So a residual less its
neighbours' residuals is nearly free of it, at the price of their noise.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..design import Array, Design

NEIGHBOURS = 32  # their noise adds about (d + 1)² / 32 to the variance, in d columns
PARTS, BLOCK = 10, 20_000
JITTER = 1e-3


def contrast(residuals: Array, points: Array, design: Design, rng: np.random.Generator) -> Array:
    """Return residuals, (..., n), less what their neighbours among the points predict."""
    points = points - points.mean(axis=0)
    if not design.fold_units:
        return residuals - from_neighbours(residuals, points, design.w, design.units, rng)
    # A cluster's rows at one point are a single neighbour, or a few would fill every place.
    keys = pd.DataFrame(points).assign(unit=design.units)
    site = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    first, weights = np.unique(site, return_index=True)[1], np.bincount(site, design.w)
    means = np.apply_along_axis(lambda r: np.bincount(site, design.w * r), -1, residuals) / weights
    predicted = from_neighbours(means, points[first], weights, design.units[first], rng)
    return residuals - predicted[..., site]


def from_neighbours(
    values: Array, points: Array, weights: Array, units: Array, rng: np.random.Generator
) -> Array:
    """Predict each row of `values`, (..., n), from its nearest rows in other units.

    The points are (n, d), on a scale of about 1.
    """
    distance = (np.arange(NEIGHBOURS) + 0.5) ** (1 / points.shape[1])  # of the nearest, the next, …
    # Without a random extra coordinate, all the rows of a tie would get the same few neighbours.
    points = np.column_stack([points, JITTER * rng.random(len(points))])
    part = rng.permutation(units.max() + 1)[units] % PARTS
    result = np.empty_like(values)
    # In the order of a tree's leaves, each query starts where the last one left the cache.
    order = KDTree(points, balanced_tree=False, compact_nodes=False).indices
    for label in np.unique(part):
        own, others = order[part[order] == label], order[part[order] != label]
        tree = KDTree(points[others], balanced_tree=False, compact_nodes=False)
        ranks = np.arange(min(NEIGHBOURS, len(others)))
        for rows in np.split(own, range(BLOCK, len(own), BLOCK)):
            near = others[tree.query(points[rows], ranks + 1)[1]]
            shares = _intercept(weights[near], distance[ranks])
            result[..., rows] = (values[..., near] * shares).sum(axis=-1)
    return result


def _intercept(weights: Array, distance: Array) -> Array:
    """Return each neighbour's share in a least-squares line in distance, read off at distance 0.

    A plain mean would leave about half of the detail, which fades in proportion to distance.
    """
    weights = weights / weights.sum(axis=1, keepdims=True)
    mean = weights @ distance[:, None]
    variance = (weights * (distance - mean) ** 2).sum(axis=1, keepdims=True)
    return weights * (1 - mean * (distance - mean) / (variance + 1e-12))
