"""Whether units adopt a treatment in different periods, under two-way fixed effects."""

import numpy as np

from ..design import Array, Design, constant_within, crossed
from ..estimands.did.adoption import is_product, pairs_of
from ..identify import is_staircase

MOST_BREAKING = 0.1  # of the treated units: a few repeals or slips leave the adoption staggered


def is_staggered(design: Design) -> bool:
    """Say whether a dummy comes on in different periods, to stay or as part of an event study.

    That is a pattern in the table of two factors, whichever of them is the time.
    """
    pairs = pairs_of(design.groupings)
    is_event_study = design.ordering is not None and design.ordering.start > 1
    for column in design.treatments.values.T if pairs else ():
        on = column != 0
        if not on.any() or np.ptp(column[on]) or any(is_product(on, *pair) for pair in pairs):
            continue
        for pair in pairs:
            if not constant_within(on, crossed(*pair)):
                continue
            if is_event_study or is_staircase(on, *pair):
                return True
            if _but_for_a_few(on, *pair) or _but_for_a_few(on, *pair[::-1]):
                return True
    return False


def _but_for_a_few(on: Array, units: Array, periods: Array) -> bool:
    """Leave out the units that are untreated when more are treated than at their own start."""
    share = (np.bincount(periods, on) / np.bincount(periods))[periods]
    start = np.ones(units.max() + 1)
    np.minimum.at(start, units[on], share[on])
    breaks = np.bincount(units, ~on & (share >= start[units])) > 0
    kept = ~breaks[units]
    few = breaks.sum() <= MOST_BREAKING * len(np.unique(units[on]))
    return bool(few) and not is_product(on[kept], units[kept], periods[kept])
