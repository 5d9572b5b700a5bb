"""The sets of rows within which the correction is computed: each fold of each split."""

from dataclasses import dataclass

import numpy as np

from ..design import Array


@dataclass(frozen=True)
class Groups:
    """Labels and weights for a (splits, n) array."""

    label: Array  # from 0 to count - 1, and different in different splits
    count: int
    weights: Array
    clusters: Array | None = None

    @classmethod
    def of(cls, folds: Array, weights: Array, clusters: Array | None = None) -> "Groups":
        """Group by split and fold, where `folds` numbers the folds of each split from 0."""
        per_split = int(folds.max()) + 1
        label = (
            folds[:, : None if per_split > 1 else 1] + per_split * np.arange(len(folds))[:, None]
        )
        if per_split == 1:
            return Splits(label, len(folds), weights, clusters)
        return cls(label, per_split * len(folds), weights, clusters)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.label.ravel(), minlength=self.count)

    def sum(self, values: Array) -> Array:
        """Return the weighted sum in each group."""
        return np.bincount(self.label.ravel(), (self.weights * values).ravel(), self.count)

    def product(self, x: Array, y: Array) -> Array:
        return self.sum(x * y)

    def limits(self, values: Array) -> tuple[Array, Array]:
        """Return the least and the greatest value in each group."""
        low, high = np.full(self.count, np.inf), np.full(self.count, -np.inf)
        np.minimum.at(low, self.label.ravel(), values.ravel())
        np.maximum.at(high, self.label.ravel(), values.ravel())
        return low, high

    def slope(self, y: Array, x: Array) -> Array:
        """Return Σ w x y / Σ w x² in each group, or 0 where x is all zero."""
        size = self.product(x, x)
        return np.divide(self.product(x, y), size, out=np.zeros(self.count), where=size > 0)

    def off(self, y: Array, x: Array) -> Array:
        """Return y less its regression on x in each group."""
        return y - self.slope(y, x)[self.label] * x


class Splits(Groups):
    """Each split is one group, so its label is a single column, and its sums need no lookup."""

    @property
    def sizes(self) -> Array:
        return np.full(self.count, self.weights.shape[-1])

    def sum(self, values: Array) -> Array:
        return np.einsum("...n,...n->...", self.weights, values)

    def product(self, x: Array, y: Array) -> Array:
        return np.einsum("...n,...n,...n->...", self.weights, x, y)

    def limits(self, values: Array) -> tuple[Array, Array]:
        return values.min(axis=1), values.max(axis=1)
