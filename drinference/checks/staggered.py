"""Whether units adopt a treatment in different periods, under two-way fixed effects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..design import Design
from ..formula import is_time


def is_staggered(design: Design) -> bool:
    """Say whether a dummy comes on in different periods, to stay or as part of an event study."""
    name = design.time.name if design.time else None
    periods = [factor for factor in design.absorb if is_time(factor, name)]
    units = [factor for factor in design.absorb if not is_time(factor, name)]
    if not (periods and units):
        return False
    levels = periods[0].levels
    if isinstance(levels, pd.MultiIndex):
        each = (levels.get_level_values(j) for j in range(levels.nlevels))
        levels = next(v for v in each if is_time(replace(periods[0], name=v.name, levels=v), name))
    time, unit = pd.factorize(levels, sort=True)[0][periods[0].codes], units[0]
    for column in design.treatments.values.T:
        if (on := column != 0).any() and np.ptp(column[on]) == 0:
            first = np.full(unit.count, np.inf)
            np.minimum.at(first, unit.codes[on], time[on])
            stays = on[time >= first[unit.codes]].all()
            if (stays or design.timeline) and np.ptp(first[np.isfinite(first)]) > 0:
                return True
    return False
