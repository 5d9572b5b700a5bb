"""Whether units adopt a treatment in different periods, under two-way fixed effects."""

from itertools import combinations

import numpy as np

from ..design import Array, Design, constant_within, crossed
from ..identify import is_staircase

MOST_FACTORS = 3


def is_staggered(design: Design) -> bool:
    """Say whether a dummy comes on in different periods, to stay or as part of an event study.

    That is a pattern in the table of two factors, whichever of them is the time.
    """
    factors = sorted(design.groupings, key=lambda factor: -factor.count)[:MOST_FACTORS]
    pairs = [(one.codes, other.codes) for one, other in combinations(factors, 2)]
    is_event_study = design.ordering is not None and design.ordering.start > 1
    for column in design.treatments.values.T if pairs else ():
        on = column != 0
        if not on.any() or np.ptp(column[on]) or any(_is_product(on, *pair) for pair in pairs):
            continue
        for pair in pairs:
            if constant_within(on, crossed(*pair)) and (is_event_study or is_staircase(on, *pair)):
                return True
    return False


def _is_product(on: Array, first: Array, second: Array) -> bool:
    """Say whether a dummy is on for some of the units in some of the periods, as treated:post."""
    ever = [(np.bincount(codes, on) > 0)[codes] for codes in (first, second)]
    return bool(np.array_equal(on, ever[0] & ever[1]))
