"""Estimating equations, Σψ(θ) = 0, and the Newton steps that turn one into an `Influence`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ..design import Array, Design
from ..vcov import Vcov, slope_of
from .estimate import Adjustment
from .events import events_of
from .influence import Influence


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


class Equation(ABC):
    """An estimating equation, E[ψ(θ)] = 0, whose nuisance functions come from learners."""

    design: Design
    vcov: Vcov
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

    @abstractmethod
    def start(self) -> Array:
        """Return a θ near the solution, (k, replicates)."""

    @abstractmethod
    def score(self, theta: Array) -> Score:
        """Return the score near the start, with no new fit. θ is (k, 1 or replicates)."""

    def solved(self) -> Influence:
        """Solve Σψ = 0 in each replicate. A row's influence is its ψ over the slope of the sum."""
        theta = self.start()
        for _ in range(self.newton_steps):
            score = self.score(theta)
            theta = root(score, self.vcov)
        bread = _inverse(score.slope(self.vcov.weights))
        rows = _times(bread, score.psi - score.fall((theta - score.theta)[..., None]))
        z = _times(bread, score.z.reshape(*score.psi.shape[:2], -1)).reshape(score.z.shape)
        return replace(self._record(theta, rows, z, score.v, theta), adjustments=self.adjustments)

    def summed(self, score: Score, rows: Array | None = None) -> Influence:
        """Return Σψ as an estimate of its own mean, to be tested. Other `rows` may stand for ψ."""
        rows = score.psi if rows is None else rows
        return self._record(self.vcov.total(rows).T, rows, score.z, score.v, score.theta)

    def expanded(self, theta: float) -> Influence:
        """Return Σψ at θ, and what it loses as θ rises by 1, for a single treatment column."""
        score = self.score(np.array([[theta]]))
        fall = score.fall(np.ones((*score.theta.shape, 1)))
        return self.summed(score, np.concatenate([score.psi, fall]))

    def _record(self, params: Array, rows: Array, z: Array, v: Array, theta: Array) -> Influence:
        omega = self.vcov.weights * z.mean(axis=(1, 2))
        found = Influence(
            params, rows, self.vcov, self.splits, omega, z, v, inflation=self.inflation
        )
        if not self.jackknife:
            return found
        noise = self.noise(theta)
        return replace(found, jackknife=True, noise=noise, events=events_of(self.design.y, noise))


def root(score: Score, vcov: Vcov) -> Array:
    """Return the θ of each replicate at which the score's tangent is zero."""
    bread = _inverse(score.slope(vcov.weights))
    return score.theta + np.einsum("rij,rj->ir", bread, vcov.total(score.psi))


def _inverse(slope: Array) -> Array:
    # Rescaled, because the columns may differ in their units by many powers of ten.
    across = abs(slope).max(axis=1, keepdims=True)
    down = abs(slope / across).max(axis=2, keepdims=True)
    return np.linalg.inv(slope / across / down) / (across * down).swapaxes(1, 2)


def _times(bread: Array, rows: Array) -> Array:
    return (bread @ rows.swapaxes(0, 1)).swapaxes(0, 1)
