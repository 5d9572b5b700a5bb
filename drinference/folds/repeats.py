"""Rows that repeat one observation, although no clusters were declared.

OLS counts each as a row, and so do our standard errors. But a learner that met one of them in
training would know the others' noise, so the folds and the tuning keep them together.
"""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from ..design import Array, Design, Factor, crossed, has_repeats

LEAST_SHARE = 0.05  # of the rows: fewer copies cannot move an estimate
LEAST_ROWS = 10  # distinct ones: a table of fewer cells has no noise to memorise
# Of the pairs that would differ in the outcome by chance. With 20 expected, e^-20 find none.
MOST_UNLIKE, LEAST_EXPECTED = 0.05, 20
# Rows of one unit differ in its traits at most this often, beside rows of different units.
MOST_VARYING = 0.2
LARGEST_UNIT = 0.1  # of the rows: half a fold


def with_repeats_together(design: Design) -> Design:
    """Return the design as the learners should see it: with any repeats as clusters."""
    if design.fold_units:
        return design
    repeats = treated_units(design) or copies(design)
    return replace(design, fold_units=repeats) if repeats else design


def treated_units(design: Design) -> Factor | None:
    """Find units that a treatment singles out, as a teacher's looks do among her courses.

    Rows that tie in it then share other traits too. A trait that is only a bracket of the
    treatment does not count: it would hardly change from one value to the next either.
    """
    x = design.controls.values
    for name, column in zip(design.exogenous.base_names, design.exogenous.base.T):
        if not has_repeats(column):
            continue
        values, distinct = pd.factorize(column)
        if not LEAST_EXPECTED < len(distinct) <= design.n / 2:
            continue
        # Two rows of each value, drawn at random because the data may be sorted by a control.
        rows = np.random.default_rng(0).permutation(design.n)
        one, other = np.empty((2, len(distinct)), dtype=np.intp)
        one[values[rows]], other[values[rows[::-1]]] = rows, rows[::-1]
        in_order, tied = x[one[distinct.argsort()]], one != other
        changes = in_order[1:] != in_order[:-1]
        varying = (x[one[tied]] != x[other[tied]]).mean(axis=0)
        seen = changes.mean(axis=0) * tied.sum() >= LEAST_EXPECTED
        traits = np.flatnonzero(seen & (varying <= MOST_VARYING * changes.mean(axis=0)))
        units = reduce(crossed, (pd.factorize(x[:, j])[0] for j in traits), values)
        if len(traits) and np.bincount(units).max() <= LARGEST_UNIT * design.n:
            return Factor(f"groups that share {name} and other traits", units)
    return None


def copies(design: Design) -> Factor | None:
    """Find copies of whole rows, as in a bootstrap sample or an expanded frequency table."""
    n = design.n
    if not has_repeats(design.y):
        return None
    outcomes = pd.factorize(design.y)[0]
    alike = np.zeros(n, dtype=np.intp)
    for column in (*design.treatments.values.T, *design.controls.values.T):
        alike = crossed(alike, pd.factorize(column)[0])
        if alike.max() > (1 - LEAST_SHARE) * n:
            return None
    same = crossed(alike, outcomes)
    # Discrete data repeat by chance too, but then many rows that are alike differ in the outcome.
    expected = _pairs(alike) * (1 - _pairs(outcomes) / (n * (n - 1)))
    unlike = _pairs(alike) - _pairs(same)
    if same.max() < LEAST_ROWS or expected < LEAST_EXPECTED or unlike > MOST_UNLIKE * expected:
        return None
    return Factor("sets of copies", same)


def _pairs(groups: Array) -> float:
    sizes = np.bincount(groups).astype(float)
    return float(sizes @ (sizes - 1))
