"""What an estimand hands to the solver.

A replicate is one solution of the estimating equation: there is one for each split of the rows, or
for each way of crossing its halves.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..design import Array, Design
from ..sampling import Sampling, slope_of
from .estimate import Adjustment


@dataclass(frozen=True, eq=False)
class Score:
    """Each row's ψ at θ, with its slope: ψ(θ + δ) ≈ psi - z (δ'v), averaged over the parts."""

    theta: Array  # (k, replicates)
    psi: Array  # (k, replicates, n)
    z: Array  # (k, replicates, parts, n)
    v: Array  # (k, replicates, parts, n)

    @classmethod
    def product(cls, theta: Array, z: Array, residual: Array, v: Array) -> "Score":
        """Return ψ = z · residual, for a residual that falls by δ'v."""
        return cls(theta, z * residual, z[:, :, None], v[:, :, None])

    def fall(self, delta: Array) -> Array:
        """Return what ψ loses when θ rises by δ, which is (k, replicates, 1 or n)."""
        return (self.z * np.einsum("krn,krpn->rpn", delta, self.v)).mean(axis=2)

    def slope(self, weights: Array) -> Array:
        """Return -Σ w ∂ψ/∂θ', (replicates, k, k)."""
        return slope_of(self.z, self.v, weights)

    def paired(self) -> "Score":
        """Average each two neighbouring replicates, which must stand at the same θ, into one."""
        k, count, n = self.psi.shape
        z, v = (each.reshape(k, count // 2, -1, n) for each in (self.z, self.v))
        return Score(self.theta[:, ::2], self.psi.reshape(k, -1, 2, n).mean(axis=2), z, v)


class Estimand(ABC):
    """An estimating equation, E[ψ(θ)] = 0, whose nuisance functions come from learners."""

    title: str
    caveat = ""  # for the summary
    design: Design
    splits: int
    newton_steps = 1  # one is exact for a score that is linear in θ
    jackknife = False  # whether inference allows for few units, or is the textbook's

    @property
    def inflation(self) -> float:
        """A factor on the variance, for what the scores cannot show."""
        return 1

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        return ()

    def noise(self, theta: Array) -> float:
        """Return the variance of the outcome's residual at θ, pooled over all rows."""
        return 0

    def test_df(self, sampling: Sampling) -> float:
        """Return the degrees of freedom of the score test."""
        return sampling.small_df if self.jackknife else sampling.df

    @abstractmethod
    def start(self) -> Array:
        """Return a θ near the solution, (k, replicates)."""

    @abstractmethod
    def score(self, theta: Array) -> Score:
        """Return the score near the start, with no new fit. θ is (k, 1 or replicates)."""

    @abstractmethod
    def null_score(self, value: Array) -> Score:
        """Return the score at θ = value, with the learners fitted as if that were true."""
