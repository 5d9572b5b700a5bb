"""A curve in one control for each level of a large factor, as each country has its own in time.

The folds could not learn so many coefficients, so like the levels themselves they are removed
exactly. Each curve is a polynomial, whose degree doubles for as long as the residuals call for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from ..design import Array, Design, constant_within, crossed
from ..numerics.axes import constant_effect
from .within import is_disjoint, side_by_side

MANY_LEVELS = 20  # with fewer, the learners see the dummies and can multiply them
ROWS_A_DEGREE = 4  # so the curves take at most a quarter of a level's information
LEAST_ROWS = 12  # in a shorter panel, a unit's curve cannot be told from serial correlation
DEGREES = (1, 2, 4, 8, 16, 32)
# Both sides must show a curve. Noise then passes for a first one in about one pair of 10,000.
# Further degrees need less of each side, or else clear evidence that the two go together.
FIRST_Z, FURTHER_Z = 2.5, 1.5
CHEAP = 0.02  # of the rows: so few more coefficients are worth it if either side shows them
# Of each side's variance. Large samples leave fainter curves to trees, which are quicker.
LEAST_SHARE, MANY_ROWS, LEAST_SHARE_OF_MANY = 0.01, 50_000, 0.1


class Step(NamedTuple):
    """Each level's recurrence for its next orthonormal polynomial: ((x - a) q - b q_before) c."""

    a: Array
    b: Array
    c: Array


class UnitCurves(NamedTuple):
    block: int  # the factor, among the blocks of fixed effects
    column: int  # the control
    low: Array  # each level's range, beyond which its curve is flat
    high: Array
    steps: tuple[Step, ...] = ()

    def _scaled(self, level: Array, controls: Array) -> Array:
        low, high = self.low[level], self.high[level]
        return (controls[:, self.column].clip(low, high) - low) / np.where(
            high > low, high - low, 1
        )

    def polynomials(
        self, level: Array, controls: Array, w: Array, degrees: Array
    ) -> Iterator[tuple[Step, Array]]:
        """Yield polynomials that are orthonormal on some rows, up to each level's own degree."""

        def mean(values: Array) -> Array:
            return np.bincount(level, w * values, len(degrees)) / mass

        mass = np.bincount(level, w, len(degrees)) + 1e-300
        x, q, before = self._scaled(level, controls), np.ones(len(w)), np.zeros(len(w))
        for degree in range(degrees.max()):
            a, b = mean(x * q * q), mean(x * q * before)
            new = (x - a[level]) * q - b[level] * before
            size = np.sqrt(mean(new**2))
            # A level with few values of x has no more polynomials, but for rounding error.
            c = ((size > 1e-4) & (degree < degrees)) / np.maximum(size, 1e-4)
            q, before = new * c[level], q
            yield Step(a, b, c), q

    def on(self, blocks: Sequence[sparse.csr_array], controls: Array, w: Array) -> "UnitCurves":
        """Return the same curves, orthonormal on other rows. The solver needs them so."""
        degrees = np.sum([step.c > 0 for step in self.steps], axis=0)
        each = self.polynomials(_levels(blocks[self.block]), controls, w, degrees)
        return self._replace(steps=tuple(step for step, _ in each))

    def columns(self, blocks: Sequence[sparse.csr_array], controls: Array) -> sparse.csr_array:
        """Return the polynomials of every level, on the rows of the blocks and the controls."""
        level = _levels(blocks[self.block])
        x, q, before, parts = self._scaled(level, controls), np.ones(len(level)), 0.0, []
        for a, b, c in self.steps:
            q, before = ((x - a[level]) * q - b[level] * before) * c[level], q
            parts.append(sparse.csr_array((q, level, np.arange(len(q) + 1)), (len(q), len(c))))
        return side_by_side(parts)


def find_unit_curves(
    design: Design, factors: Mapping[int, sparse.csr_array], z: Array, v: Array, r_y: Array
) -> UnitCurves | None:
    """Return the curves, in one factor and one control, that take most from some residuals.

    Those are the instruments' and the treatments', (k, n), and the outcome's. `factors` are blocks
    of fixed effects, by their positions.
    """
    controls, best, most = design.controls, None, 0.0
    least = LEAST_SHARE_OF_MANY if design.n > MANY_ROWS else LEAST_SHARE
    plain = (j for j, parents in enumerate(controls.parents) if not parents)
    columns = [j for j in plain if j not in controls.dummies]
    for position, block in factors.items():
        for column in columns:
            ladder = _ladder(design, block, position, column, np.vstack([z, v, r_y]))
            # A curve may have no slope, so it is judged on its first two degrees.
            first = list(islice(ladder, 2))
            if not first:
                continue
            shares = np.sum([rung.shares for rung in first], axis=0)
            shown = max(min(rung.z) for rung in first) > FIRST_Z and min(shares) > least
            if shown and shares.prod() > most and not _moves_in_steps(design, block, column):
                best, most = (first, ladder), shares.prod()
    if best is None:
        return None
    rungs = chain(*best)
    return [next(rungs), *takewhile(lambda rung: rung.pays, rungs)][-1].curves


def are_units(design: Design, block: sparse.csr_array) -> bool:
    """Say whether a block is a factor of many levels, each with enough independent rows."""
    if block.shape[1] <= MANY_LEVELS or not is_disjoint(block) or (block.data != 1).any():
        return False
    # A cluster's own curve is part of its noise, which the standard errors allow for.
    clustered = any(constant_within(way.codes, _levels(block)) for way in design.groups)
    bent = len(design.controls.names) > len(design.controls.dummies)
    return bent and not (design.serial or clustered) and np.median(block.sum(axis=0)) >= LEAST_ROWS


def _moves_in_steps(design: Design, block: sparse.csr_array, column: int) -> bool:
    """Say whether most levels change their treatment only at a few points, as with a new law.

    An effect that grows from such a step would pass for the level's own curve (Wolfers, 2006).
    """
    level = _levels(block)
    treatment = reduce(crossed, (pd.factorize(a)[0] for a in design.exogenous.base.T))
    order = np.lexsort((design.controls.values[:, column], level))
    ordered = level[order]
    changed = (np.diff(treatment[order]) != 0) & (np.diff(ordered) == 0)
    changes, rows = np.bincount(ordered[1:], changed), np.bincount(level)
    values = np.bincount(level[np.unique(crossed(level, treatment), return_index=True)[1]])
    stepped = (changes <= values) & (2 * changes < rows)
    return bool(2 * np.sum(stepped & (changes > 0)) > np.sum(changes > 0))


def _levels(dummies: sparse.csr_array) -> Array:
    """Number each row's level from 1, with 0 for a reference level that has no column."""
    return (dummies @ np.arange(1, dummies.shape[1] + 1)).astype(np.intp)


class Rung(NamedTuple):
    """What some further degrees gain, in the treatments and in the outcome."""

    curves: UnitCurves
    z: Array
    across: float  # the z of the two sides' slopes going together
    shares: Array  # of the residuals' variance, beyond what noise would gain
    cost: float  # their coefficients, for each row

    @property
    def pays(self) -> bool:
        each = (max if self.cost < CHEAP else min)(self.z)
        return bool(each > FURTHER_Z or self.across > FIRST_Z)


def _ladder(
    design: Design, block: sparse.csr_array, position: int, column: int, residuals: Array
) -> Iterator[Rung]:
    """Yield curves of ever higher degree, each with the sandwich's test of its new slopes."""
    x, w, level, count = design.controls.values, design.w, _levels(block), block.shape[1] + 1
    low, high = np.full(count, x[:, column].max()), np.full(count, -np.inf)
    np.minimum.at(low, level, x[:, column])
    np.maximum.at(high, level, x[:, column])
    curves = UnitCurves(position, column, low, np.maximum(high, low))
    # The rows that one independent unit has in one level make a cell.
    cell = crossed(level, design.units) if design.fold_units else np.arange(design.n)
    owner = np.empty(cell.max() + 1, dtype=np.intp)
    owner[cell] = level
    cells, mass = np.bincount(owner, minlength=count), np.bincount(level, w, count) + 1e-300
    polynomials, k = curves.polynomials(level, x, w, cells // ROWS_A_DEGREE), len(residuals) // 2
    for degree in DEGREES:
        # θ is estimated anew for each rung, since the curves before it have moved it.
        theta = constant_effect(residuals[:k], residuals[k:-1], residuals[-1], w)[0]
        mixing = block_diag(np.eye(k), np.r_[-theta, 1])
        sides, slopes, noises = mixing @ residuals, [], []
        for step, q in islice(polynomials, added := degree - len(curves.steps)):
            curves = curves._replace(steps=(*curves.steps, step))
            every = np.array([np.bincount(level, w * q * each, count) for each in residuals]) / mass
            residuals = residuals - every.take(level, axis=1) * q
            squares = (np.bincount(cell, w * q * each) ** 2 for each in sides)
            # The level's mean and its lower degrees have taken some of the noise.
            left = np.maximum(1 - len(curves.steps) / np.maximum(cells, 1), 1 / ROWS_A_DEGREE)
            noises.append([np.bincount(owner, each, count) / mass / left for each in squares])
            slopes.append(mixing @ every * np.sqrt(mass))
        if not slopes:
            return
        slope, noise = np.hstack(slopes), np.hstack(noises)
        excess = (slope**2 - noise).sum(axis=1)
        each = excess / np.sqrt(2 * (noise**2).sum(axis=1) + 1e-300)
        both = [best := int(each[:-1].argmax()), -1]
        across = abs(slope[best] @ slope[-1]) / np.sqrt(noise[best] @ noise[-1] + 1e-300)
        shares = excess / (sides**2 @ w + 1e-300)
        yield Rung(curves, each[both], across, shares[both], added * count / design.n)
