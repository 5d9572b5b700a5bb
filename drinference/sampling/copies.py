"""Rows that are copies of each other, as in a bootstrap sample or an expanded frequency table.

OLS counts each copy as a row, and so do our standard errors. But a learner that met one copy in
training would know the others' noise, so the folds and the tuning keep copies together.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..design import Array, Design, Factor

LEAST_SHARE = 0.05  # of the rows: fewer copies cannot move an estimate
LEAST_ROWS = 10  # distinct ones: a table of fewer cells has no noise to memorise
# Of the pairs that would differ in the outcome by chance. With 20 expected, e^-20 find none.
MOST_UNLIKE, LEAST_EXPECTED = 0.05, 20


def with_copies_together(design: Design) -> Design:
    """Return the design as the learners should see it: with any copies as clusters."""
    n = design.n
    if design.cluster:
        return design
    outcomes = pd.factorize(design.y)[0]
    if outcomes.max() > (1 - LEAST_SHARE) * n:
        return design
    alike = np.zeros(n, dtype=np.intp)
    for column in (*design.treatments.values.T, *design.controls.values.T):
        alike = _crossed(alike, pd.factorize(column)[0])
        if alike.max() > (1 - LEAST_SHARE) * n:
            return design
    copies = _crossed(alike, outcomes)
    # Discrete data repeat by chance too, but then many rows that are alike differ in the outcome.
    expected = _pairs(alike) * (1 - _pairs(outcomes) / (n * (n - 1)))
    unlike = _pairs(alike) - _pairs(copies)
    if copies.max() < LEAST_ROWS or expected < LEAST_EXPECTED or unlike > MOST_UNLIKE * expected:
        return design
    return replace(design, cluster=Factor("copies of a row", copies))


def _crossed(first: Array, second: Array) -> Array:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _pairs(groups: Array) -> float:
    sizes = np.bincount(groups).astype(float)
    return float(sizes @ (sizes - 1))
