"""Rows in independent clusters."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ..design import Array, Design, Factor, constant_within
from ..fixed_effects import FixedEffects, indicators, side_by_side
from .base import MOST_LOST, Vcov, remaining, row_leverage, satterthwaite, scatter, slope_of

SLIGHT = 0.01
MOST_CELLS = 1_000_000  # of clusters by levels: with more, `absorbed_share` alone pays for them


class Clusters(Vcov):
    """The textbook has C / (C - 1) Σ (s - s̄)(s - s̄)' over C clusters' sums, and t(C - 1)."""

    name = "cluster"

    def __init__(
        self, design: Design, effects: FixedEffects, clusters: Factor, absorbed_share: float = 0
    ) -> None:
        self.codes, self.description = clusters.codes, f"clustered by {clusters.name}"
        # A fixed effect inside a cluster costs its score nothing. One that spans them costs a row.
        spanning = [f for f in design.absorb if not constant_within(self.codes, f.codes)]
        super().__init__(design.w, absorbed_share + sum(f.count - 1 for f in spanning) / design.n)
        # A cluster that is one row with a dummy of its own says nothing, as with absorb=.
        self.count = max(len(pd.unique(self.codes[~effects.singletons])), 2)
        self.df, self._effects = self.count - 1, effects
        self._summing = (
            indicators([self.codes], [clusters.count]).multiply(design.w[:, None]).tocsr()
        )

    def sums(self, rows: Array) -> Array:
        """Return the weighted sum in each cluster."""
        return (rows.reshape(-1, len(self.codes)) @ self._summing).reshape(*rows.shape[:-1], -1)

    def meat(self, rows: Array, by_count: bool) -> Array:
        factor = self.count / (self.count - 1) if by_count else 1
        return scatter(self.sums(rows), self.count) * factor

    @cached_property
    def _levels(self) -> tuple[Array, Array, Array, int]:
        """The entries of the constant, or of the fixed effects, as columns of weighted length 1.

        Each has its row, its cell in the table of clusters by columns, and its weighted value.
        """
        w, count, within = self.weights, self._summing.shape[1], self._effects.within
        blocks = [b for b in within.blocks if count * b.shape[1] <= MOST_CELLS] if within else []
        entries = side_by_side(blocks or [sparse.csr_array(np.ones((len(w), 1)))]).tocoo()
        rows, columns, width = entries.row, entries.col, entries.shape[1]
        lengths = np.sqrt(np.bincount(columns, w[rows] * entries.data**2))
        values = w[rows] * entries.data / lengths[columns]
        return rows, self.codes[rows] * width + columns, values, width

    def _loadings(self, z: Array) -> Array:
        """Return the products of each cluster's part of z with those columns."""
        (rows, cells, values, width), count = self._levels, self._summing.shape[1]
        return np.bincount(cells, values * z[rows], count * width).reshape(count, width)

    def _other_leverage(self, squared_loadings: Array, information: Array) -> Array:
        """Return each cluster's leverage on the constant or the fixed effects, in z's direction.

        It counts up to the cluster's share of the weight. Many small levels give more, which the
        jackknife would count twice over, so `absorbed_share` pays for the rest.
        """
        most = np.bincount(self.codes, self.weights) / self.weights.sum()
        return np.minimum(squared_loadings / (information + 1e-300), most)

    def without_each(self, sums: Array, z: Array, v: Array, owner: Array, other: Array) -> Array:
        """Turn sums of influence into the changes in θ̂ when their clusters, `owner`, are left out.

        Those are (I - H)⁻¹ s, where H is the cluster's share of the score's slope, plus its
        `other` leverage. Where that share is slight its trace stands for it, and so at most about
        100 clusters a column need a matrix.
        """
        trace = self.sums(row_leverage(z, v))
        changes = sums / remaining(trace + other)[:, owner]
        heavy = np.flatnonzero((abs(trace).max(axis=0) > SLIGHT) & (len(z) > 1))
        if not len(heavy):
            return changes
        # In the columns' own scales, which may differ by many powers of ten.
        size, rows_of = np.sqrt(np.einsum("krpn,krpn->k", v, v)), self._summing.tocsc()
        for cluster in heavy:
            span = slice(*rows_of.indptr[cluster : cluster + 2])
            rows, own = rows_of.indices[span], owner == cluster
            share = slope_of(z[..., rows], v[..., rows], rows_of.data[span])
            rest = (1 - other[cluster]) * np.eye(len(z)) - share * size[:, None] / size
            left, kept, right = np.linalg.svd(rest)
            inverse = ((left / remaining(1 - kept)[:, None]) @ right).swapaxes(1, 2)
            changes[..., own] = np.einsum(
                "rij,jrg->irg", inverse * size / size[:, None], sums[..., own]
            )
        return changes

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        root = np.sqrt(self.weights)
        axes = np.linalg.qr((z.mean(axis=(1, 2)) * root).T)[0].T / root
        information = self.sums(np.sum(axes**2, axis=0))
        squares = np.sum([np.sum(self._loadings(axis) ** 2, axis=1) for axis in axes], axis=0)
        sums, other = self.sums(influence), self._other_leverage(squares, information)
        changes = self.without_each(sums, z, v, np.arange(sums.shape[-1]), other)
        # Uneven weights put the information where the fixed effects fit best, which loses more.
        lost = min(max(self.absorbed_share, squares.sum() / len(axes)), MOST_LOST)
        lost = max(lost - other @ information / len(axes), 0)
        return scatter(changes, self.count) * (self.count - 1) / self.count / (1 - lost)

    def effective_df(self, omega: Array) -> float:
        z = omega / self.weights
        squares = np.sum((loadings := self._loadings(z)) ** 2, axis=1)
        information = np.bincount(self.codes, omega**2)
        other = np.minimum(self._other_leverage(squares, self.sums(z**2)), MOST_LOST)
        loadings *= np.sqrt(information * other / (squares + 1e-300))[:, None]
        return satterthwaite(information, loadings, other)

    def unit_sums(self, squares: Array) -> Array:
        return np.bincount(self.codes, squares)[self.codes]
