"""A curve in one control for each level of a large factor, as each country has its own in time.

The folds could not learn so many coefficients, so like the levels themselves they are removed
exactly. Each curve is a polynomial, whose degree doubles for as long as the residuals call for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..design import Array, Design, constant_within, crossed
from .within import indicators, is_disjoint, side_by_side

MANY_LEVELS = 20  # with fewer, the learners see the dummies and can multiply them
ROWS_A_DEGREE = 4  # so the curves take at most a quarter of a level's information
LEAST_ROWS = 12  # in a shorter panel, a unit's curve cannot be told from serial correlation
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


def find_curves(
    design: Design, factors: Mapping[int, sparse.csr_array], residuals: Array
) -> UnitCurves | None:
    """Return the curves, in one factor and one control, that take most from the residuals.

    Those are (k + 1, n), with the outcome's last. `factors` are blocks, by their positions.
    """
    controls, found = design.controls, []
    plain = (j for j, parents in enumerate(controls.parents) if not parents)
    columns = [j for j in plain if j not in controls.dummies]
    for position, block in factors.items():
        if block.shape[1] <= MANY_LEVELS or not is_disjoint(block) or (block.data != 1).any():
            continue
        level = _levels(block)
        # A cluster's own curve is part of its noise, which the standard errors allow for.
        if design.serial or any(constant_within(way.codes, level) for way in design.clusters):
            continue
        factor = Factor(design, level, block.shape[1] + 1)
        if np.median(factor.units) >= LEAST_ROWS:
            found += [factor.curves(position, column, residuals) for column in columns]
    return max(found, key=lambda each: each[0], default=(0, None))[1]


def _levels(dummies: sparse.csr_array) -> Array:
    """Number each row's level from 1, with 0 for a reference level that has no column."""
    return (dummies @ np.arange(1, dummies.shape[1] + 1)).astype(np.intp)


class Factor:
    """The levels of one factor, and the cells of rows that one independent unit has in each."""

    def __init__(self, design: Design, level: Array, count: int) -> None:
        self.design, self.level, self.count = design, level, count
        cell = crossed(level, design.units) if design.fold_units else np.arange(design.n)
        owner = np.empty(cell.max() + 1, dtype=np.intp)
        owner[cell] = level
        self.by_cell, self.by_level = indicators([cell], [len(owner)]), indicators([owner], [count])
        self.units = np.bincount(owner, minlength=count)
        self.mass = np.bincount(level, design.w, count) + 1e-300

    def curves(self, block: int, column: int, residuals: Array) -> tuple[float, UnitCurves | None]:
        """Return the evidence for curves in one control, and those curves if it is enough."""
        x, w = self.design.controls.values, self.design.w
        low, high = np.full(self.count, x[:, column].max()), np.full(self.count, -np.inf)
        np.minimum.at(low, self.level, x[:, column])
        np.maximum.at(high, self.level, x[:, column])
        curves = UnitCurves(block, column, low, np.maximum(high, low))
        polynomials = curves.polynomials(self.level, x, w, self.units // ROWS_A_DEGREE)
        steps, evidence = list[Step](), 0.0
        for degree in DEGREES:
            explained, noise, variance = np.zeros((3, len(residuals)))
            for step, q in islice(polynomials, degree - len(steps)):
                steps.append(step)
                products = (w * q * residuals) @ self.by_cell
                slopes, squares = (
                    each @ self.by_level / self.mass for each in (products, products**2)
                )
                # The level's mean and its lower degrees have taken some of the noise.
                squares *= self.units / np.maximum(self.units - len(steps), 1)
                explained += slopes**2 @ self.mass
                noise += squares.sum(axis=1)
                variance += 2 * (squares**2).sum(axis=1)
                residuals = residuals - slopes[:, self.level] * q
            z = (explained - noise) / np.sqrt(variance + 1e-300)
            *treatments, outcome = z * (explained > (1 + LEAST_EXCESS) * noise)
            sides = max(treatments), outcome
            if max(sides) > FURTHER_Z if curves.steps else min(sides) > FIRST_Z:
                curves, evidence = curves._replace(steps=tuple(steps)), evidence + sum(sides)
            elif degree > 1:  # a curve may have no slope
                break
        return evidence, curves if curves.steps else None
