"""The adjustments that compare each row with others, for shapes that no learner can find.

As in `steps`, each returns None if idle, and `studies/adjustments.py` measures it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...correction.neighbours import contrast
from ...correction.pairs import Pairs
from ...design import Array
from ...fixed_effects import FixedEffects
from ...inference import Adjustment
from ...numerics.axes import constant_effect
from ..detail import LEAVES, in_leaves
from .nuisances import Nuisances, Residuals

# With fewer columns, or fewer beside a factor's dummies, the default learner can fit all pairs.
MANY_COLUMNS, MANY_VARIABLES = 30, 10
PAIRED_ROWS, MOST_PAIRED_ROWS, TRIED_BLOCKS = 2500, 10_000, 4
LEAST_EVIDENCE = 2.5  # in z, for one treatment column: noise passes in about 3 fits of 100


class Contrast(NamedTuple):
    adjustment: Adjustment
    r_a: Array


def compare_neighbours(fits: Nuisances, r: Residuals) -> Contrast | None:
    """Take from r_A what its neighbours predict, in two or three columns that act as a map does."""
    design, surface = (
        fits.design,
        fits.treatment_learner.findings.surface or fits.outcome_learner.findings.surface,
    )
    if surface is None:
        return None
    points = design.controls.values[:, surface.columns] / surface.spreads
    rng = np.random.default_rng([fits.task.seed, 2])
    r_a = contrast(r.r_a, points, design, rng)
    names = ", ".join(design.controls.names[j] for j in surface.columns)
    note = (
        f"Each row is also compared with its nearest neighbours in {names}, whose joint effect "
        "may have detail too fine to learn. This widens the interval."
    )
    return Contrast(Adjustment("neighbours", note), fits.task.effects.remove(r_a))


def compare_in_leaves(fits: Nuisances, r: Residuals, weights: Array | float) -> Contrast | None:
    """Take from r_A its means in the leaves of trees, if both learners have missed some detail."""
    learners, w = (fits.outcome_learner, fits.treatment_learner), fits.design.w * weights
    r_a, v, r_y = (each.mean(axis=-2) for each in (r.r_a, r.v, r.r_y))
    r_y = constant_effect(r_a, v, r_y, w)[1]
    shared = in_leaves(fits.task, learners, r_a, r_y, weights)
    return None if shared is None else Contrast(LEAVES, r.r_a - shared[:, None])


def second_order_correction(
    fits: Nuisances, r: Residuals, weights: Array | float
) -> Contrast | None:
    """Take from r_A what alike rows share, if many columns show interactions left unlearned.

    In a time series, alike rows are near in time, and what they share is noise or feedback.
    """
    design, effects = fits.design, fits.task.effects
    on_rows = fits.treatment_learner.findings.on_rows or fits.outcome_learner.findings.on_rows
    p, dummies = len(design.controls.names), len(design.controls.dummies)
    few = p < MANY_COLUMNS and p - dummies < MANY_VARIABLES
    if on_rows is None or few or design.serial:
        return None

    def by_block(some: list[Array], method: Callable[..., Array], *arrays: Array) -> list[Array]:
        def on(rows: Array) -> Array:
            return method(Pairs(*on_rows(rows)), *(array[..., rows] for array in arrays))

        return list(fits.task.workers.map(on, zip(some), len(some), threads=True))

    r_a, v, r_y = (np.sqrt(weights) * each.mean(axis=-2) for each in (r.r_a, r.v, r.r_y))
    r_y = constant_effect(v, v, r_y, design.w)[1]
    # A miss that both sides share is clearest in their sum, or in their difference.
    a, y = (each / np.sqrt(each**2 @ design.w)[..., None] for each in (r_a, r_y))
    tried = _blocks(effects, PAIRED_ROWS)[:TRIED_BLOCKS]
    z = by_block(tried, Pairs.evidence, np.vstack([a + y, a - y]), design.units)
    if not np.sum(z, axis=0).max() > np.sqrt(len(z) * (LEAST_EVIDENCE**2 + 2 * np.log(len(a)))):
        return None
    # The noise added is about the count of products of two columns, over the rows of a block.
    blocks = _blocks(effects, min(max(PAIRED_ROWS, 2 * p**2), MOST_PAIRED_ROWS))
    shared = np.hstack(by_block(blocks, Pairs.shared, r_a))[:, np.hstack(blocks).argsort()]
    note = (
        "The controls act jointly in more ways than the rows can show one by one, so each row is "
        "also compared with those that are like it. This widens the interval."
    )
    return Contrast(
        Adjustment("second-order correction", note), r.r_a - effects.remove(shared)[:, None]
    )


def _blocks(effects: FixedEffects, size: int) -> list[Array]:
    """Deal the rows into blocks, so that the pairs grow only in step with the rows.

    A panel's units stay whole, or their fixed effects would leave nothing of a block.
    """
    n, rng = effects.design.n, np.random.default_rng(0)
    order = rng.permutation(n)
    for dummies in effects.blocks[: effects.has_units]:
        order = order[(dummies @ rng.random(dummies.shape[1]))[order].argsort(kind="stable")]
    return np.array_split(order, max(round(n / size), 1))
