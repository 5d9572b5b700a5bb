"""Each method's per-row score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..design import Array
from .correction import Bandwidths, Correction, correct
from .groups import Groups


@dataclass(frozen=True)
class Residuals:
    """The learners' predictions and what they leave, at one value of θ.

    Z is the instruments, or the treatments A if there are none. Out is the outcome learner.
    """

    theta: Array  # (k, splits)
    g_hat: Array  # E[Z | L] by the treatment learner
    r_a: Array  # Z - ĝ
    d_hat: Array  # Out(A)
    v: Array  # A - d̂
    m_hat: Array  # E[Y - θA | L]
    r_y: Array  # Y - θA - m̂
    partialled_y: Array  # Y - Out(Y)
    partialled_a: Array  # A - ĝ, or A - d̂ with instruments
    inflation: float = 1  # what the learners' own errors add to the variance of a score
    # For the corrected score alone, where the learners allow them:
    contrast: Array | None = None  # r_a less what its neighbours predict
    net: tuple[Array, Array] | None = None  # r_y and v, less their fits by the terms of ĝ

    def moved(self, delta: Array) -> "Residuals":
        """Move to θ + δ along the path m̂ - δ d̂, which is exact for a linear smoother."""
        return replace(
            self,
            theta=self.theta + delta,
            m_hat=self.m_hat - combine(delta, self.d_hat),
            r_y=self.r_y - combine(delta, self.v),
            net=self.net and (self.net[0] - combine(delta, self.net[1]), self.net[1]),
        )


@dataclass(frozen=True)
class Score:
    """ψ at θ, and its fall to first order: ψ(θ + δ) ≈ psi - fall(δ)."""

    psi: Array
    fall: Callable[[Array], Array]
    corrections: tuple[Correction, ...] = ()
    inflation: float = 1  # only the corrected score takes it: the others keep their textbook errors


def combine(coefficients: Array, columns: Array) -> Array:
    """Return Σ_j coefficients[j] columns[j], in each split."""
    return np.einsum("ks,ksn->sn", coefficients, columns)


def product_score(instrument: Array, residual: Array, regressors: Array) -> Score:
    """Return ψ = instrument · residual, for a residual that falls by δ'regressors."""
    return Score(instrument * residual, lambda delta: instrument * combine(delta, regressors))


def plugin(r: Residuals, groups: Groups, bandwidths: Sequence[Bandwidths]) -> Score:
    """ψ = (A - Ā) r_Y. Without the centring, the answer would depend on the origin of A."""
    z = r.g_hat + r.r_a
    return product_score(z - np.mean(groups.weights * z, axis=-1, keepdims=True), r.r_y, r.v)


def partialling(r: Residuals, groups: Groups, bandwidths: Sequence[Bandwidths]) -> Score:
    """ψ = (A - ĝ)(Y - Out(Y) - θ(A - ĝ))."""
    residual = r.partialled_y - combine(r.theta, r.partialled_a)
    return product_score(r.r_a, residual, r.partialled_a)


def dml(r: Residuals, groups: Groups, bandwidths: Sequence[Bandwidths]) -> Score:
    """ψ = (A - ĝ) r_Y."""
    return product_score(r.r_a, r.r_y, r.v)


def dr(r: Residuals, groups: Groups, bandwidths: Sequence[Bandwidths]) -> Score:
    """ψ = u e - G u - M e, with slope (u - M) times the part of A - d̂ that M leaves."""
    r_as = r.r_a if r.contrast is None else r.contrast
    r_y, vs = r.net or (r.r_y, r.v)
    corrections = tuple(
        correct(r_a, r_y, g_hat, r.m_hat, groups, h)
        for r_a, g_hat, h in zip(r_as, r.g_hat, bandwidths)
    )

    def fall(delta: Array) -> Array:
        v = combine(delta, vs)
        return np.stack(
            [(c.u - c.M) * (v - groups.slope(v, c.M)[groups.label] * c.M) for c in corrections]
        )

    return Score(np.stack([c.psi for c in corrections]), fall, corrections, r.inflation)


METHODS = {"plugin": plugin, "partialling": partialling, "dml": dml, "dr": dr}


def orthogonalised(r: Residuals, weights: Array) -> Residuals:
    """Make each column of Z - ĝ orthogonal to those before it, and change ĝ to match.

    The correction treats the columns one at a time, so without this a + a:year would depend on
    the origin of the years. θ keeps its meaning, because A is left alone.
    """
    if len(r.r_a) == 1:
        return r
    r_a, g_hat = r.r_a.copy(), r.g_hat.copy()
    for j in range(1, len(r_a)):
        for i in range(j):
            slope = np.sum(weights * r_a[i] * r_a[j]) / np.sum(weights * r_a[i] ** 2)
            r_a[j] -= slope * r_a[i]
            g_hat[j] -= slope * g_hat[i]
    return replace(r, r_a=r_a, g_hat=g_hat)
