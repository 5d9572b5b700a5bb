"""Combinations of the dense controls that vary in held-out units alone.

No single column shows them. They are the reference state's cells in C(state):C(year), say, or unit
dummies under a polynomial contrast.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..design import Array, Design, constant_within
from .within import Within

PARTS = 5
UNSEEN = 1e-4  # of a direction's sum of squares, in the rows that are left
ROUNDING = 1e-10
TRIAL_ROWS = 10_000


def unseen_directions(design: Design, blocks: Sequence[sparse.csr_array]) -> Array:
    """Return weights on the controls, (p, d), for what some four fifths of the units lack."""
    x, units = design.controls.values, _units(design, blocks)
    none = np.empty((x.shape[1], 0))
    # With columns for half the rows, directions go unseen through sheer number.
    if units is None or not 0 < 2 * x.shape[1] < design.n - sum(b.shape[1] for b in blocks):
        return none
    # Nor may they be spent on the units themselves, if those are all that the treatment varies by.
    if any(constant_within(column, units) for column in design.exogenous.values.T):
        return none
    scale = np.array([column.std() for column in x.T])

    def gram(rows: Array) -> Array:
        z = x[rows] / scale
        if blocks:
            z = Within([block[rows] for block in blocks], np.ones(len(rows)))(z)
        z -= z.mean(axis=0)
        return z.T @ z

    part = units % PARTS
    # Whatever varies in each of two parts is seen, whichever part is held out.
    trials = (np.flatnonzero(part == k)[:TRIAL_ROWS] for k in range(2))
    if all(np.linalg.eigvalsh(gram(rows))[0] > UNSEEN * len(rows) for rows in trials):
        return none
    spread, axes = np.linalg.eigh(gram(np.arange(design.n)))
    varies = spread > ROUNDING * design.n
    whiten = axes[:, varies] / np.sqrt(spread[varies])
    unseen = []
    for k in range(PARTS):
        seen, directions = np.linalg.eigh(whiten.T @ gram(np.flatnonzero(part != k)) @ whiten)
        unseen.append(directions[:, seen < UNSEEN])
    if not (found := np.hstack(unseen)).size:
        return none
    basis, sizes, _ = np.linalg.svd(found, full_matrices=False)
    return whiten @ basis[:, sizes**2 > UNSEEN] / scale[:, None]


def _units(design: Design, blocks: Sequence[sparse.csr_array]) -> Array | None:
    """Return the clusters, or else the levels of an absorbed factor if they are all small."""
    if design.cluster:
        return design.cluster.codes
    if blocks and blocks[0].sum(axis=0).max() * 2 * PARTS <= design.n:
        return blocks[0].indices
    return None
