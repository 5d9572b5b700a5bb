"""Choosing what the effect varies with: the outcome's baseline, and shapes of the controls."""

import numpy as np

from ..design import Array
from ..learners import Modifier, Task, find_modifiers
from ..vcov import Vcov
from .variation import Sides, Variation

BASELINE = "the outcome's predicted level"
# Many effects are a share of the outcome, so the baseline is one test that is made in any case.
# The controls are searched, and share a smaller chance of a false alarm.
BASELINE_LEVEL, CONTROLS_LEVEL = 0.05, 0.01
CLEAR = 0.01  # short of this, the summary only says that the effect may vary
LEAST_TRUST = 0.5  # in the rows that hold the baseline's spread, beside that in all rows
MOST_COLUMNS = 6  # of the treatment: each has a slope on every modifier
MOST_BINS, ROWS_A_BIN = 9, 100
LEAST_VARIANCE = 0.01  # of the mean, so that rows with no noise do not take all the weight


def find_variation(
    task: Task,
    vcov: Vcov,
    a: Array,
    sides: Sides,
    weighted: bool,
    candidates: list[Modifier] | None = None,
) -> Variation | None:
    """Return how the effect of the columns a, (k, n), varies, or None if it counts as constant.

    `weighted` says whether the estimand's own score counts each row by its trust. Without
    `candidates`, the controls are searched for some.
    """
    design, w = task.design, vcov.weights
    if len(a) > MOST_COLUMNS or not design.controls.names:
        return None
    theta, residual = sides.constant_effect(w)
    if residual.std() < 1e-9 * design.y.std():
        return None
    level = _baseline(task, theta @ a, residual)
    baseline = Modifier((BASELINE,), level[None])
    # The tests and the search count noisy rows for less, or a skewed outcome would blind them. The
    # fit does not: those rows have the largest effects, and the average needs them right.
    trust = sides.trust * _precision(level, np.sqrt(w * sides.trust) * residual)
    each_control = CONTROLS_LEVEL / len(design.controls.names)

    def passing(modifiers: list[Modifier]) -> tuple[list[Modifier], bool]:
        """Drop the modifier that is furthest from its level, until all pass. Is any left clear?"""
        while modifiers:
            pvalues = Variation(modifiers, sides._replace(trust=trust), vcov).pvalues()
            levels = [BASELINE_LEVEL if each is baseline else each_control for each in modifiers]
            if (excess := pvalues / levels).max() < 1:
                return modifiers, bool(pvalues.min() < CLEAR)
            modifiers = [each for j, each in enumerate(modifiers) if j != excess.argmax()]
        return [], False

    kept, clear = passing([baseline])
    known, root = baseline.values[: len(kept)], np.sqrt(trust)
    if candidates is None:
        candidates = find_modifiers(task, root * sides.z, root * residual, known)
    if candidates:
        kept, clear = passing(kept + candidates)
    # Where the rows that count for little hold most of the baseline's spread, an effect that
    # follows it would bias the estimate long before a test could show it.
    hidden = np.mean(w * level**2 * sides.trust) < LEAST_TRUST * np.mean(w * sides.trust)
    if weighted and hidden and level.any() and not any(each is baseline for each in kept):
        kept = [*kept, baseline]
    return Variation(kept, sides, vcov, clear) if kept else None


def _baseline(task: Task, effect: Array, residual: Array) -> Array:
    """Return the outcome that the controls predict at a fixed treatment, standardised."""
    design = task.design
    level = design.y - effect - residual
    # A fixed effect holds its rows' own noise, whose square may differ between the arms. That
    # would shift the test's z by up to the ratio of these two.
    if task.effects.count * residual.std() > design.n**0.5 * level.std():
        level = task.effects.remove(level)
    level = level - np.mean(design.w * level)
    spread = np.sqrt(np.mean(design.w * level**2))
    return level / spread if spread > 1e-9 * residual.std() else 0 * level


def _precision(level: Array, residual: Array) -> Array:
    """Return one over the residual's variance, in a few bins of the outcome's level."""
    # An odd count, measured from the middle, gives a negated outcome the same bins.
    count = min(MOST_BINS, len(level) // ROWS_A_BIN | 1)
    from_middle = (level.argsort().argsort() + 0.5) / len(level) - 0.5
    bins = np.rint(count * from_middle).astype(int) + count // 2
    variance = np.bincount(bins, residual**2)[bins] / np.bincount(bins)[bins]
    return 1 / (variance / variance.mean() + LEAST_VARIANCE)
