"""Combinations of the dense controls that some training rows do not show.

No single column need give them away. They are the reference state's cells in C(state):C(year), say,
or unit dummies under a polynomial contrast, or the levels that a user's own folds hold out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..design import Array, Design, constant_within
from .within import Within

PARTS = 5
UNSEEN = 1e-4  # of a direction's sum of squares: above the rounding of the whitening below
ROUNDING = 1e-10
TRIAL_ROWS, RUN = 10_000, 50


def unseen_directions(
    design: Design, blocks: Sequence[sparse.csr_array], training: Sequence[Array]
) -> Array:
    """Return weights on the controls, (p, d), for what is constant in some training set.

    Those are the masks in `training`, and the sets that leave out a fifth of the units.
    """
    x, sets = design.controls.values, [*training, *_without_some_units(design, blocks)]
    none = np.empty((x.shape[1], 0))
    # With about a column for each row, directions go unseen through sheer number.
    free = 1 - sum(block.shape[1] for block in blocks) / design.n
    sets = [np.flatnonzero(each) for each in sets if 0 < 1.5 * x.shape[1] < free * each.sum()]
    if not sets:
        return none
    scale = np.array([column.std() for column in x.T])

    def gram(rows: Array) -> Array:
        z = x[rows] / scale
        if blocks:
            z = Within([block[rows] for block in blocks], np.ones(len(rows)))(z)
        z -= z.mean(axis=0)
        return z.T @ z

    # Runs of rows from all over, since the data may be sorted, and small units must stay whole.
    some = (rows[np.arange(len(rows)) // RUN % (len(rows) // TRIAL_ROWS + 1) == 0] for rows in sets)
    trials = [gram(rows) / len(rows) for rows in some]
    if all(np.linalg.eigvalsh(trial)[0] > UNSEEN for trial in trials):
        return none
    spread, axes = np.linalg.eigh(gram(np.arange(design.n)))
    varies = spread > ROUNDING * design.n
    whiten = axes[:, varies] / np.sqrt(spread[varies])
    found = whiten[:0].T
    for rows, trial in zip(sets, trials):
        if (np.linalg.eigvalsh(whiten.T @ trial @ whiten) * design.n <= UNSEEN).any():
            shares, vectors = np.linalg.eigh(whiten.T @ gram(rows) @ whiten)
            found = np.hstack([found, vectors[:, shares < UNSEEN]])
    if not found.size:
        return none
    basis, sizes, _ = np.linalg.svd(found, full_matrices=False)
    return whiten @ basis[:, sizes**2 > UNSEEN] / scale[:, None]


def _without_some_units(design: Design, blocks: Sequence[sparse.csr_array]) -> list[Array]:
    """Units are the clusters, or else the levels of an absorbed factor if all are small."""
    if design.fold_units:
        units = design.fold_units.codes
    elif blocks and blocks[0].sum(axis=0).max() * 2 * PARTS <= design.n:
        units = blocks[0].indices
    else:
        return []
    # A treatment of whole units would go with them.
    if any(constant_within(column, units) for column in design.treatments.values.T):
        return []
    return [units % PARTS != part for part in range(PARTS)]
