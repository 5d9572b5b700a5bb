"""Rows in independent clusters."""

import numpy as np
import pandas as pd

from ..design import Array, Design, Factor, constant_within
from ..effects import Effects, indicators
from .base import Sampling, remaining, row_leverage, satterthwaite, scatter, slope_of

SLIGHT = 0.01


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

    def without_each(self, sums: Array, z: Array, v: Array, owner: Array) -> Array:
        """Turn sums of influence into the changes in θ̂ when their clusters, `owner`, are left out.

        Those are (I - H)⁻¹ s, where H is the cluster's share of the score's slope. Where H is
        slight its trace stands for it, and so at most about 100 clusters a column need a matrix.
        """
        trace = self.sums(row_leverage(z, v))
        changes = sums / remaining(trace)[:, owner]
        heavy = np.flatnonzero((abs(trace).max(axis=0) > SLIGHT) & (len(z) > 1))
        if not len(heavy):
            return changes
        # In the columns' own scales, which may differ by many powers of ten.
        size, rows_of = np.sqrt(np.einsum("krpn,krpn->k", v, v)), self._summing.tocsc()
        for cluster in heavy:
            span = slice(*rows_of.indptr[cluster : cluster + 2])
            rows, own = rows_of.indices[span], owner == cluster
            share = slope_of(z[..., rows], v[..., rows], rows_of.data[span])
            left, kept, right = np.linalg.svd(np.eye(len(z)) - share * size[:, None] / size)
            inverse = ((left / remaining(1 - kept)[:, None]) @ right).swapaxes(1, 2)
            changes[..., own] = np.einsum(
                "rij,jrg->irg", inverse * size / size[:, None], sums[..., own]
            )
        return changes

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        sums = self.sums(influence)
        return self._scatter(self.without_each(sums, z, v, np.arange(sums.shape[-1])))

    def effective_df(self, pull: Array) -> float:
        return satterthwaite(np.bincount(self.codes, pull**2))

    def concentration(self, squares: Array) -> Array:
        return np.bincount(self.codes, squares)[self.codes]
