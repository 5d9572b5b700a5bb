"""Rows on a globe, which may depend on each other within some distance (Conley 1999)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from ..design import MIN_CLUSTERS, Array, Design, Factor, Places, crossed
from ..errors import DataError
from ..fixed_effects import FixedEffects
from .base import Vcov
from .clusters import Clusters

EARTH = 6371.0088  # its mean radius, in km
PATCH = 128  # places, whose neighbours are found together
MOST_PAIRS = 5e9  # of places to compare, which take about ten seconds
MOST_IN_REACH = 0.5  # of all pairs of rows


def on_globe(
    names: tuple[str, ...], lat: Array, lon: Array, distance: float, unit: Factor | None
) -> Places:
    """Return the distinct places. The folds keep them in blocks about twice the distance wide."""
    for name, degrees, most in (names[0], lat, 90), (names[1], lon, 360):
        if not isinstance(degrees, np.ndarray) or abs(degrees).max() > most:
            raise DataError(
                f"spatial= takes the latitude and then the longitude, in degrees, but {name!r} is "
                f"not all numbers from -{most} to {most}."
            )
    lat, lon, side = np.radians(lat), np.radians(lon % 360), 2 * distance / EARTH
    band = np.floor(lat / side)
    cell = np.floor(lon * abs(np.cos((band + 0.5) * side)) / side)
    blocks = Factor("blocks of neighbours", _pairs(band, cell))
    if blocks.count < MIN_CLUSTERS:
        raise _too_far(distance)
    codes = _pairs(lat, lon)
    points = np.empty((codes.max() + 1, 3))
    points[codes] = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    neighbours = Neighbours(points, distance)
    if unit:
        homes = codes[np.unique(unit.codes, return_index=True)[1]][unit.codes]
        if np.einsum("ij,ij->i", points[codes], points[homes]).min() < neighbours.least_cosine:
            raise DataError(
                f"Some units of {unit.name} move over {distance:g} km, so spatial= would take "
                "their own rows to be independent. Give each unit one place, or use cluster=."
            )
    return Places(codes, distance, blocks, neighbours)


def _pairs(first: Array, second: Array) -> Array:
    return crossed(pd.factorize(first)[0], pd.factorize(second)[0])


def _too_far(distance: float) -> DataError:
    return DataError(
        f"Within {distance:g} km most rows are neighbours, which leaves too few independent areas "
        "for a standard error. Give a shorter distance=."
    )


class Neighbours:
    """Sums over the pairs in reach, a patch of places at a time, and holds no list of them."""

    def __init__(self, points: Array, distance: float) -> None:
        self.points, angle = points, min(distance / EARTH, np.pi)
        self.least_cosine = np.cos(angle) - 1e-15
        tree = KDTree(points, leafsize=PATCH, balanced_tree=False)
        patches = list(_leaves(tree.tree))
        sizes, in_order = np.array([len(own) for own in patches]), np.concatenate(patches)
        starts, patch = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        centres = np.add.reduceat(points[in_order], starts) / sizes[:, None]
        offsets = np.linalg.norm(points[in_order] - centres[patch], axis=1)
        radii = angle + np.maximum.reduceat(offsets, starts)
        some = slice(None, None, 1 + len(sizes) // 100)
        counts = tree.query_ball_point(centres[some], radii[some], return_length=True)
        if counts.mean() * len(points) > MOST_PAIRS:
            raise DataError(
                f"Over {MOST_PAIRS:,.0f} pairs of places are about {distance:g} km apart or less. "
                "Round the coordinates, since rows at one place cost as one."
            )
        # Each patch meets itself and later ones, so that each pair is compared once.
        self.meetings, patch = [], patch[in_order.argsort()]
        for j, own in enumerate(patches):
            near = np.array(tree.query_ball_point(centres[j], radii[j]), np.int32)
            self.meetings.append(
                (own, np.concatenate([own, near[patch[near] > j]], dtype=np.int32))
            )

    def __call__(self, values: Array) -> Array:
        """Return h for values v, (places, columns), so that v'h + h'v sums all pairs in reach."""
        found = np.empty_like(values)
        for own, near in self.meetings:
            points = self.points.take(near, axis=0)
            kernel = points[: len(own)] @ points.T
            np.greater_equal(kernel, self.least_cosine, out=kernel)
            kernel[:, : len(own)] /= 2
            found[own] = kernel @ values.take(near, axis=0)
        return found


def _leaves(node: Any) -> Iterator[Array]:
    waiting = [node]
    while waiting:
        if isinstance(node := waiting.pop(), KDTree.leafnode):
            yield node.idx
        else:
            waiting += [node.less, node.greater]


class Spatial(Vcov):
    """The variance is Σ s s' over all pairs of rows in reach, with a uniform kernel.

    Centring takes away as much as their share of all pairs, and a factor gives it back, which for
    distant clusters is C / (C - 1). Leverage and degrees of freedom are measured in the blocks.
    """

    name = "spatial"

    def __init__(
        self,
        design: Design,
        effects: FixedEffects,
        places: Places,
        absorbed_share: float,
        as_published: bool,
    ) -> None:
        self.blocks = Clusters(design, effects, places.blocks, absorbed_share)
        super().__init__(design.w, self.blocks.absorbed_share)
        self.description = f"Conley's, for rows within {places.distance:g} km of each other"
        self.count, self.df, self.places = self.blocks.count, self.blocks.df, places
        self.least = 0 if as_published else 1
        self._by_place = sparse.csc_array(
            (np.ones(design.n), places.codes, np.arange(design.n + 1))
        )

    @property
    def for_screening(self) -> Vcov:
        return self.blocks

    def meat(self, rows: Array, by_count: bool) -> Array:
        return self._scatter(self.weights * rows, by_count)

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        owner, other = self.blocks.codes, np.zeros(self.blocks.codes.max() + 1)
        changes = self.blocks.without_each(self.weights * influence, z, v, owner, other)
        return self._scatter(changes, by_count=True) / (1 - self.absorbed_share)

    def _scatter(self, scores: Array, by_count: bool) -> Array:
        (k, replicates, n), centred = scores.shape, scores - scores.mean(axis=-1, keepdims=True)
        # One more column counts the pairs in the same pass.
        sums = self._by_place @ np.c_[centred.reshape(-1, n).T, np.full(n, 1 / n)]
        halves = self.places.half_sums(sums)
        if (in_reach := 2 * sums[:, -1] @ halves[:, -1]) > MOST_IN_REACH:
            raise _too_far(self.places.distance)
        own, half = (x[:, :-1].T.reshape(k, replicates, -1).swapaxes(0, 1) for x in (sums, halves))
        products = own @ half.swapaxes(1, 2)
        meat = _positive(products + products.swapaxes(1, 2), own @ own.swapaxes(1, 2), self.least)
        return meat / (1 - in_reach) if by_count else meat

    def effective_df(self, omega: Array) -> float:
        return self.blocks.effective_df(omega)

    def unit_sums(self, squares: Array) -> Array:
        return self.blocks.unit_sums(squares)


def _positive(meat: Array, independent: Array, least: float) -> Array:
    """A sharp kernel can give any variance, even a negative one.

    So a combination with under `least` times the variance of independent places gets theirs.
    """
    scale = np.sqrt(independent.diagonal(axis1=1, axis2=2))[..., None] + 1e-150
    variances, axes = np.linalg.eigh(independent / scale / scale.swapaxes(1, 2))
    spreads = np.sqrt(variances.clip(1e-14))[:, None]
    root, inverse = scale * axes * spreads, axes / spreads / scale
    ratios, turn = np.linalg.eigh(inverse.swapaxes(1, 2) @ meat @ inverse)
    factor = root @ turn * np.sqrt(np.where(ratios > least, ratios, 1))[:, None]
    return factor @ factor.swapaxes(1, 2)
