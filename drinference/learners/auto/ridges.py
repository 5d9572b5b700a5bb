"""Penalised bases, which catch what is too spread out for any one term to be selected.

Each is a Gaussian process beside the selected terms. Its marginal likelihood says whether it joins
the model, and sets its penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ...design import Array
from ..smoothers.bases import Basis, stacked
from ..smoothers.tuning import Smoother, roughness
from .noise import Noise
from .span import Net, Span

PENALTIES = np.geomspace(1e-8, 30, 64)  # as shares of the largest eigenvalue
# The penalty that predicts best leaves a bias that both sides share, and so it reaches θ. Noise
# does not. So the penalty is the least that the likelihood allows, divided by this.
UNDERSMOOTHING = 16
# It stops at this many effective coefficients, for each unit and each root of the units. Fewer
# leave bias where a neural network is the truth, and more lengthen the intervals on real data.
MOST_PER_UNIT, MOST_PER_ROOT = 0.12, 3.3
LEAST_EVIDENCE = 4
ONE_ERROR = 1  # as a fall in twice the log-likelihood


@dataclass(frozen=True, eq=False)
class Components:
    """Combinations of some bases."""

    bases: Sequence[Basis]
    mixing: Array

    def __call__(self, z: Array) -> Array:
        return self.mixing @ stacked(self.bases, z)


class Likelihood(NamedTuple):
    """What the marginal likelihood says of a ridge, for each target."""

    evidence: Array  # twice the log-likelihood ratio, at the best penalty
    best: Array
    least: Array  # the least penalty within one standard error of the best
    design_effect: float  # the rows that are worth one independent row


class Ridge:
    """Some bases, net of a model, as components whose prior variances go with `spread`."""

    def __init__(self, model: Span, bases: Sequence[Basis], noise: Noise) -> None:
        sample = model.sample
        self.bases, self.noise, self.net = bases, noise, Net(model, stacked(bases, sample.z))
        spread, axes = linalg.eigh(self.net.gram, roughness(bases, sample), check_finite=False)
        self.grid = PENALTIES * max(spread[-1], 1e-6 * sample.n)
        self.spread, self.axes = spread[spread > self.grid[0]], axes[:, spread > self.grid[0]].T
        self._mixing = self.axes / np.sqrt(self.spread)[:, None]

    @cached_property
    def _orthonormal(self) -> Array:
        return self.net.combined(self._mixing)

    def tuned(self, r: Array) -> Likelihood:
        sample, dof = self.net.span.sample, self.net.span.dof
        rss = (r * r).sum(axis=1)[:, None] + 1e-9 * dof
        squares = (self._mixing @ self.net.products(r)).T ** 2
        noise = np.ones_like(squares)
        if sample.units is not None or sample.weighted:  # then some components are noisier
            noise = np.maximum(self.noise.variance(self._orthonormal, r) * dof / rss, 1)
        ratio = self.spread / self.grid[:, None] / noise[:, None]
        shares = ratio / (1 + ratio)
        explained = np.einsum("tpk,tk->tp", shares, squares / noise) / rss
        evidence = -dof * np.log1p(-explained.clip(max=1 - 1e-12)) - np.log1p(ratio).sum(axis=2)
        # In a small sample the likelihood may prefer to interpolate, which predicts badly.
        used = shares.sum(axis=2) + 1e-30
        effects = np.maximum(np.einsum("tpk,tk->tp", shares, noise) / used, 1)
        evidence[used * effects > dof / 2] = -np.inf
        most, penalties, each = evidence.max(axis=1), self.grid * effects, range(len(r))
        least = (evidence >= most[:, None] - ONE_ERROR).argmax(axis=1)
        best = penalties[each, evidence.argmax(axis=1)]
        return Likelihood(most.clip(0), best, penalties[each, least], effects[each, least].max())

    def size(self, penalty: float) -> float:
        """Return the effective number of coefficients."""
        return float(np.sum(self.spread / (self.spread + penalty)))

    def fitted(self, r: Array, penalty: float) -> Array:
        beta = (self.axes @ self.net.products(r)).T / (self.spread + penalty)
        return self.net.combined(beta @ self.axes)


class Remainder:
    """The ridges that have joined a model, each tuned on what those before it leave."""

    def __init__(self, model: Span, r: Array) -> None:
        self.model, self.r, self.noise = model, r, Noise(model, r)
        self._bases: list[tuple[Components, float]] = []
        self._sizes: dict[str, float] = {}

    @property
    def names(self) -> list[str]:
        return list(self._sizes)

    def size(self, name: str) -> float:
        return self._sizes.get(name, 0)

    def offer(self, name: str, bases: Sequence[Basis], expected: bool = False) -> None:
        """Add the bases if there is evidence for them, or if they are `expected` to matter."""
        ridge = Ridge(self.model, bases, self.noise)
        found = ridge.tuned(self.r)
        if not expected and found.evidence.sum() < LEAST_EVIDENCE:
            return
        units = self.model.dof / found.design_effect
        most = min(MOST_PER_UNIT * units, MOST_PER_ROOT * units**0.5)
        tuned = found.best.min()
        penalty = found.least.min() / UNDERSMOOTHING
        while penalty < tuned and ridge.size(penalty) > most:
            penalty *= 1.5
        self.add(name, ridge, found.least.min(), penalty)

    def add(self, name: str, ridge: Ridge, tuned: float, penalty: float) -> None:
        sample = self.model.sample
        self.r = self.r - ridge.fitted(self.r, tuned)
        self._sizes[name] = self.size(name) + ridge.size(tuned)
        # The components that even all the rows would leave mostly shrunk are not worth their cost.
        if (used := ridge.spread * sample.n_all / sample.n > penalty / 2).any():
            self._bases.append((Components(ridge.bases, ridge.axes[used]), penalty))

    def smoother(self, free: Sequence[Basis]) -> Smoother:
        penalties = [np.full(len(basis.mixing), penalty) for basis, penalty in self._bases]
        penalty = np.concatenate([np.zeros(len(self.model.functions)), *penalties])
        return Smoother((*free, *(basis for basis, _ in self._bases)), np.diag(penalty))
