"""An estimator's own cross-validation, by cluster.

A search that split clusters would reward a model for memorising them. scikit-learn cannot pass
groups to every `cv`, such as that of a stack. But a nested `cv` meets only the training sets of
those around it, so each set that it can meet is known, with its clusters, before the fit.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit
from sklearn.utils.metadata_routing import get_routing_for_object

from ...design import Array
from ...errors import LearnerError
from .parts import children, parts, settings

Rows = tuple[Array, Array]  # the target and the cluster of each row in a training set
Splits = list[tuple[Array, Array]]


def keep_clusters_whole(estimator: Any, y: Array, clusters: Array) -> Array | slice:
    """Replace each `cv` in an estimator, and return the order in which it must get these rows."""
    rows: Array | slice = slice(None)
    tuned = [part for part in parts(estimator) if "cv" in settings(part)]
    nested = any(sum("cv" in settings(inner) for inner in parts(part)) > 1 for part in tuned)
    if nested and len(np.unique(y)) < len(y):
        # Sorted zeros and ones would look alike in different training sets.
        rows = np.random.default_rng(0).permutation(len(y))
    _replace(estimator, [(y[rows], clusters[rows])])
    return rows


def _replace(estimator: Any, sets: list[Rows]) -> None:
    name, given = type(estimator).__name__, settings(estimator)
    if "cv" in given and not isinstance(given["cv"], str):  # "prefit" splits nothing
        estimator.set_params(cv=ClusterSplitter(name, given["cv"], sets))
        sets = sets + [
            (y[train], clusters[train])
            for y, clusters in sets
            for train, _ in _splits(given["cv"], y, clusters)
        ]
    # A search may set the `cv` of what it tunes.
    grids = given.get("param_grid", given.get("param_distributions", []))
    for grid in [grids] if isinstance(grids, dict) else grids:
        for key in grid:
            if key.split("__")[-1] == "cv":
                grid[key] = [ClusterSplitter(name, cv, sets) for cv in grid[key]]
    for child in children(estimator):
        _replace(child, sets)


class ClusterSplitter:
    """Splits any of the given training sets by cluster. It knows them by their targets."""

    def __init__(self, owner: str, cv: Any, sets: list[Rows]) -> None:
        counted = cv is None or isinstance(cv, Integral)
        if isinstance(cv, PredefinedSplit) or not (counted or hasattr(cv, "split")):
            raise LearnerError(
                f"The cv of {owner} lists rows by position, so it cannot keep the clusters of each "
                "training set whole. Give it a count, such as cv=5."
            )
        self.owner, self.cv, self.sets = owner, cv, sets

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        found = [rows for rows in self.sets if _same_order(rows[0], np.ravel(y))]
        splits = _splits(self.cv, *found[0]) if found else []
        if not splits or not all(_whole(splits, clusters) for _, clusters in found):
            raise LearnerError(
                f"{self.owner} cannot keep clusters whole in its cross-validation, because the "
                "estimator around it resamples the rows. Use it by itself, or put an estimator "
                "without cv in its place."
            )
        return iter(splits)

    def get_n_splits(self, X: Any, y: Any, groups: Any = None) -> int:
        return len(list(self.split(X, y)))


def _splits(cv: Any, y: Array, clusters: Array) -> Splits:
    _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
    if cv is None or isinstance(cv, Integral):
        cv = GroupKFold(min(cv or 5, len(first)))
    if get_routing_for_object(cv).consumes("split", ["groups"]):
        return list(cv.split(y[:, None], y, clusters))
    # A splitter that knows no groups deals out whole clusters as it would rows.
    return [
        (np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test)))
        for train, test in cv.split(first[:, None], y[first])
    ]


def _same_order(known: Array, y: Array) -> bool:
    """Say whether `y` is a known target, perhaps after a monotone transformation."""
    if len(known) != len(y):
        return False
    order = np.argsort(known)
    steps = np.diff(y[order].astype(float))
    ties_kept = not steps[np.diff(known[order]) == 0].any()
    return ties_kept and bool((steps >= 0).all() or (steps <= 0).all())


def _whole(splits: Splits, clusters: Array) -> bool:
    return not any(np.isin(clusters[test], clusters[train]).any() for train, test in splits)
