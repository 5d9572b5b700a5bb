"""A curve in one control for each level of a large factor, as each country has its own in time.

The folds could not learn so many coefficients, so like the levels themselves they are removed
exactly. Each curve is a polynomial, whose degree doubles for as long as the residuals call for it.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..design import Array, Design, constant_within, crossed
from .within import is_disjoint

MANY_LEVELS = 20  # with fewer, the learners see the dummies and can multiply them
ROWS_A_DEGREE = 4  # so the curves take at most a quarter of a level's information
DEGREES = (1, 2, 4, 8, 16, 32)
# Both sides must show a first curve. Noise then passes in about one pair of 10,000.
# Either side can then raise its degree.
FIRST_Z, FURTHER_Z = 2.5, 2.0
LEAST_EXCESS = 0.2  # of the noise: among very many levels, a z alone would answer to trifles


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

    def scaled(self, level: Array, controls: Array) -> Array:
        low, high = self.low[level], self.high[level]
        return (controls[:, self.column].clip(low, high) - low) / np.where(high > low, high - low, 1)

    def columns(self, blocks: Sequence[sparse.csr_array], controls: Array) -> sparse.csr_array:
        """Return the polynomials of every level, on the rows of the blocks and the controls."""
        level = _levels(blocks[self.block])
        x, q, before, parts = self.scaled(level, controls), np.ones(len(level)), 0.0, []
        for a, b, c in self.steps:
            q, before = ((x - a[level]) * q - b[level] * before) * c[level], q
            parts.append(sparse.csr_array((q, level, np.arange(len(q) + 1)), (len(q), len(c))))
        return sparse.csr_array(sparse.hstack(parts))


def find_curves(
    design: Design, blocks: Sequence[sparse.csr_array], residuals: Array
) -> list[UnitCurves]:
    """Return the curves that the residuals show. They are (k + 1, n), with the outcome's last."""
    controls, found = design.controls, []
    columns = [j for j, parents in enumerate(controls.parents) if not parents]
    for position, block in enumerate(blocks):
        if block.shape[1] <= MANY_LEVELS or not is_disjoint(block) or (block.data != 1).any():
            continue
        level = _levels(block)
        # A cluster's own curve is part of its noise, which the standard errors allow for.
        if design.serial or any(constant_within(way.codes, level) for way in design.clusters):
            continue
        factor = Levels(design, level, block.shape[1] + 1)
        for column in (j for j in columns if j not in controls.dummies and factor.room.any()):
            curves, residuals = factor.curves(position, column, residuals)
            found += [curves] if curves.steps else []
    return found


def _levels(dummies: sparse.csr_array) -> Array:
    """Number each row's level from 1, with 0 for a reference level that has no column."""
    return (dummies @ np.arange(1, dummies.shape[1] + 1)).astype(np.intp)


class Levels:
    """The levels of one factor, with the degrees that each can still afford."""

    def __init__(self, design: Design, level: Array, count: int) -> None:
        self.design, self.level, self.count = design, level, count
        self.cell = crossed(level, design.units) if design.fold_units else np.arange(design.n)
        self.owner = np.empty(self.cell.max() + 1, dtype=np.intp)
        self.owner[self.cell] = level
        self.units = np.bincount(self.owner, minlength=count)
        self.room, self.mass = self.units // ROWS_A_DEGREE, self._sum(1) + 1e-300

    def _sum(self, values: Array | float) -> Array:
        return np.bincount(self.level, self.design.w * values, self.count)

    def _polynomials(self, x: Array) -> Iterator[tuple[Step, Array]]:
        """Yield polynomials of rising degree, with a mean square of 1 in each level, or all 0."""
        level, q, before = self.level, np.ones(len(x)), np.zeros(len(x))
        for degree in range(DEGREES[-1]):
            a, b = (self._sum(x * q * each) / self.mass for each in (q, before))
            new = (x - a[level]) * q - b[level] * before
            size = np.sqrt(self._sum(new**2) / self.mass)
            # A level with few values of x has no more polynomials, but for rounding error.
            c = ((size > 1e-4) & (degree < self.room)) / np.maximum(size, 1e-4)
            q, before = new * c[level], q
            yield Step(a, b, c), q

    def curves(self, block: int, column: int, residuals: Array) -> tuple[UnitCurves, Array]:
        """Return the curves in one control, and what they leave of the residuals."""
        values = self.design.controls.values
        low, high = np.full(self.count, values[:, column].max()), np.full(self.count, -np.inf)
        np.minimum.at(low, self.level, values[:, column])
        np.maximum.at(high, self.level, values[:, column])
        curves = UnitCurves(block, column, low, np.maximum(high, low))
        polynomials, steps, left = self._polynomials(curves.scaled(self.level, values)), [], residuals
        for degree in DEGREES:
            excess, variance, noise = np.zeros((3, len(left)))
            for step, q in islice(polynomials, degree - len(steps)):
                steps.append(step)
                products = np.array([np.bincount(self.cell, self.design.w * q * r) for r in left])
                sums, squares = (
                    np.array([np.bincount(self.owner, row, self.count) for row in each]) / self.mass
                    for each in (products, products**2)
                )
                # The level's mean and its lower degrees have taken some of the noise.
                squares *= self.units / np.maximum(self.units - len(steps), 1)
                excess += (sums**2 * self.mass - squares).sum(axis=1)
                variance += 2 * (squares**2).sum(axis=1)
                noise += squares.sum(axis=1)
                left = left - sums[:, self.level] * q
            *treatments, outcome = excess / np.sqrt(variance + 1e-300) * (excess > LEAST_EXCESS * noise)
            sides = max(treatments), outcome
            if max(sides) > FURTHER_Z if curves.steps else min(sides) > FIRST_Z:
                curves, residuals = curves._replace(steps=tuple(steps)), left
            elif degree > 1:  # a curve may have no slope
                break
        self.room = self.room - sum(step.c > 0 for step in curves.steps)
        return curves, residuals
