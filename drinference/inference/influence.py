"""The one record that every estimand returns: its estimates, and each row's influence on them.

A replicate is one solution of the problem: there is one for each split of the rows, or for each way
of crossing a split's halves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..design import Array
from ..vcov import Vcov
from .estimate import Adjustment
from .events import Events


@dataclass(frozen=True, eq=False)
class Influence:
    """In each replicate, params - θ ≈ Σ w · rows, over rows with the weights w of `vcov`."""

    params: Array  # (k, replicates)
    rows: Array  # (k, replicates, n)
    vcov: Vcov
    splits: int
    estimator_weights: Array  # (k, n): params - θ ≈ estimator_weights @ the outcome's noise
    # A row's leverage is z'v, averaged over the parts. Both are (k or 1, replicates, parts, n).
    z: Array
    v: Array
    jackknife: bool = False  # whether inference allows for few units, or is the textbook's
    inflation: float = 1  # of the variance, for what the rows cannot show
    noise: float = 0  # the variance of the outcome's residual, pooled over all rows
    events: Events | None = None  # if most rows share one value of the outcome
    adjustments: tuple[Adjustment, ...] = ()

    def combined(self, matrix: Array) -> "Influence":
        """Return sums, differences or averages of the estimates: one for each row of the matrix."""
        z, v = _mean_leverage([self])
        return replace(
            self,
            params=matrix @ self.params,
            rows=np.tensordot(matrix, self.rows, 1),
            estimator_weights=matrix @ self.estimator_weights,
            z=z,
            v=v,
        )

    def less(self, values: Array) -> "Influence":
        return replace(self, params=self.params - values[:, None])

    def over(self, denominator: "Influence") -> "Influence":
        """Return the ratios to one other estimate, by the delta method.

        It is taken at the means over the replicates, since one of those may be near zero alone.
        """
        scale = denominator.params.mean()
        ratios = self.params.mean(axis=1, keepdims=True) / scale
        return replace(
            self,
            params=ratios + (self.params - ratios * denominator.params) / scale,
            rows=(self.rows - ratios[..., None] * denominator.rows) / scale,
            estimator_weights=self.estimator_weights / scale,
        )


def stack(records: Sequence[Influence]) -> Influence:
    """Return several estimates from the same rows, weights and replicates as one record.

    It has no floor for rare events, which belongs to a single outcome.
    """
    z, v = _mean_leverage(records)
    return Influence(
        np.concatenate([each.params for each in records]),
        np.concatenate([each.inflation**0.5 * each.rows for each in records]),
        records[0].vcov,
        records[0].splits,
        np.concatenate([each.estimator_weights for each in records]),
        z,
        v,
        records[0].jackknife,
        noise=max(each.noise for each in records),
        adjustments=tuple({a.name: a for each in records for a in each.adjustments}.values()),
    )


def _mean_leverage(records: Sequence[Influence]) -> tuple[Array, Array]:
    """Return a z and a v of one column, which give each row its mean leverage in all of theirs."""
    z = [column for each in records for column in each.z]
    v = [column for each in records for column in each.v]
    return np.concatenate(z, axis=1)[None], np.concatenate(v, axis=1)[None]
