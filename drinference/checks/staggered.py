"""Whether units adopt a treatment in different periods, under two-way fixed effects."""

import numpy as np

from ..design import Design, constant_within, crossed
from ..estimands.did.adoption import is_product, pairs_of
from ..identify import is_staircase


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
            if constant_within(on, crossed(*pair)) and (is_event_study or is_staircase(on, *pair)):
                return True
    return False
