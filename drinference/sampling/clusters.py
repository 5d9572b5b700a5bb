"""Rows in independent clusters."""

import numpy as np
import pandas as pd

from ..design import Array, Design, Factor, constant_within
from ..effects import Effects, indicators
from .base import MOST_LEVERAGE, Sampling, satterthwaite, scatter


class Clusters(Sampling):
    """The textbook has C / (C - 1) Σ (s - s̄)(s - s̄)' over C clusters' sums, and t(C - 1)."""

    name = "cluster"

    def __init__(
        self, design: Design, effects: Effects, clusters: Factor, lost_share: float = 0
    ) -> None:
        self.codes, self.description = clusters.codes, f"clustered by {clusters.name}"
        # A fixed effect inside a cluster costs its score nothing. One that spans them costs a row.
        spanning = [f for f in design.absorb if not constant_within(self.codes, f.codes)]
        super().__init__(design.w, lost_share + sum(f.count - 1 for f in spanning) / design.n)
        # A cluster that is one row with a dummy of its own says nothing, as with absorb=.
        self.count = max(len(pd.unique(self.codes[~effects.singletons])), 2)
        self.df = self.count - 1
        self._summing = (
            indicators([self.codes], [clusters.count]).multiply(design.w[:, None]).tocsr()
        )

    def sums(self, rows: Array) -> Array:
        """Return the weighted sum in each cluster."""
        return (rows.reshape(-1, len(self.codes)) @ self._summing).reshape(*rows.shape[:-1], -1)

    def covariance(self, rows: Array) -> Array:
        return self._scatter(self.sums(rows)) * self.count / (self.count - 1)

    def _scatter(self, sums: Array) -> Array:
        return scatter(sums, self.count) / (1 - self.lost_share)

    def without_each(self, sums: Array, z: Array, v: Array, owner: Array | slice) -> Array:
        """Turn sums of influence into the changes in θ̂ when their clusters, `owner`, are left out.

        Those are (I - H)⁻¹ s, where H is the cluster's share of the score's slope.
        """
        changes, size = np.empty_like(sums), np.sqrt(np.einsum("krpn,krpn->k", v, v))
        for r in range(sums.shape[1]):
            # In the columns' own scales, which may differ by many powers of ten.
            columns = v[:, r] / size[:, None, None]
            share = np.stack([self.sums((row * columns).mean(axis=1)) for row in z[:, r]])
            left = np.eye(len(z)) - (share * size[:, None, None]).transpose(2, 0, 1)
            left += (1 - MOST_LEVERAGE) ** 2 * np.eye(len(z))
            changes[:, r] = np.einsum(
                "gij,jg->ig", np.linalg.inv(left)[owner], sums[:, r] * size[:, None]
            )
        return changes / size[:, None, None]

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        return self._scatter(self.without_each(self.sums(influence), z, v, slice(None)))

    def effective_df(self, pull: Array) -> float:
        return satterthwaite(np.bincount(self.codes, pull**2))

    def concentration(self, squares: Array) -> Array:
        return np.bincount(self.codes, squares)[self.codes]
