"""Sets of basis functions. Each maps standardised controls z, (p, n), to a matrix, (m, n)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, null_space
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from ...design import Array
from ...numerics.splines import Splines

Basis = Callable[[Array], Array]


def constant(z: Array) -> Array:
    return np.ones((1, z.shape[1]))


@dataclass(frozen=True, eq=False)
class Lines:
    """Some of the columns, or linear combinations of them."""

    columns: Sequence[int]
    mixing: Array | None = None

    def __call__(self, z: Array) -> Array:
        rows = z[list(self.columns)]
        return rows if self.mixing is None else self.mixing @ rows


def whitened(z: Array, columns: Sequence[int]) -> Lines:
    """Return uncorrelated combinations of some columns, each with unit variance."""
    chosen = z[list(columns)]
    spread, axes = np.linalg.eigh(chosen @ chosen.T / z.shape[1])
    return Lines(columns, (axes[:, spread > 1e-8] / np.sqrt(spread[spread > 1e-8])).T)


@dataclass(frozen=True, eq=False)
class ColumnSplines:
    """Splines of one column."""

    column: int
    splines: Splines

    def __call__(self, z: Array) -> Array:
        return self.splines(z[self.column])


class Kernel:
    """Bumps 1 / √(1 + distance²) at some centres. Penalised by `roughness`, they give kernel ridge.

    Their long tails suit rough and smooth shapes alike. Distances are taken after an arcsinh, so
    that a skewed column does not leave its largest rows without neighbours.
    """

    def __init__(self, columns: Sequence[int], scales: Array, centres: Array) -> None:
        self.columns, self.scales = list(columns), scales[:, None]
        points = self._points(centres)
        self.centres = np.vstack([-2 * points, 1 + (points**2).sum(axis=0), constant(points)]).T
        similarity = self(centres)
        # Pivoting drops the centres that add nothing, such as those that repeat.
        # All tie at first, and rounding error must not choose between them.
        ranked = similarity.round(7) + np.diag(np.linspace(1e-6, 0, len(similarity)))
        _, order, rank, _ = lapack.dpstrf(ranked, tol=1e-4)
        keep = order[:rank] - 1
        self.centres, self.roughness = self.centres[keep], similarity[np.ix_(keep, keep)]

    def _points(self, z: Array) -> Array:
        return self.scales * np.arcsinh(z[self.columns])

    def __call__(self, z: Array) -> Array:
        # 1 + |c - x|² as one product, which is several times faster than differences.
        points = self._points(z)
        bumps = self.centres @ np.vstack([points, constant(z), (points**2).sum(axis=0)])
        return np.reciprocal(np.sqrt(bumps, out=bumps), out=bumps)


class ThinPlate:
    """Thin-plate splines of several columns, whose squared coefficients sum to their roughness."""

    def __init__(self, columns: Sequence[int], knots: Array) -> None:
        self.columns, self.knots = list(columns), knots
        curved = null_space(np.vstack([constant(knots), knots]))
        roughness, shapes = np.linalg.eigh(curved.T @ self._radial(knots) @ curved)
        keep = roughness > 1e-9 * roughness.max(initial=0)
        self.mixing = (curved @ shapes[:, keep] / np.sqrt(roughness[keep])).T

    def _radial(self, points: Array) -> Array:
        squared = cdist(self.knots.T, points.T, "sqeuclidean")
        return xlogy(squared, squared)

    def __call__(self, z: Array) -> Array:
        return self.mixing @ self._radial(z[self.columns])


@dataclass(frozen=True, eq=False)
class Times:
    """A basis multiplied by one function of the controls."""

    basis: Basis
    multiplier: Basis

    def __call__(self, z: Array) -> Array:
        return self.basis(z) * self.multiplier(z)


def stacked(bases: Sequence[Basis], z: Array) -> Array:
    return bases[0](z) if len(bases) == 1 else np.vstack([basis(z) for basis in bases])
