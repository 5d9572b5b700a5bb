"""Which rows may depend on which, from `cluster`, `time`, `unit`, `hac`, `spatial` and `absorb`."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.periods import in_order, read_clock
from ..design import MANY_LEVELS, MIN_CLUSTERS, ROW_ORDER, Factor, Places, Time
from ..errors import DataError, needs_time
from ..formula.sample import Sample
from ..vcov.spatial import on_globe
from .groups import by_appearance, largest_first
from .keywords import Keywords

# The folds keep blocks of periods whole. There are enough for a learner to see a trend, and each
# is about T^(1/3) periods long, as the window of a long-run variance is.
LEAST_BLOCKS = 50
LEAST_FOR_AUTO = 21  # periods, which give three degrees of freedom


class Dependence(NamedTuple):
    fold_units: Factor | None  # those that the folds keep whole
    clusters: tuple[Factor, ...]
    time: Time | None
    places: Places | None = None


def read_dependence(keywords: Keywords, sample: Sample, default: Sequence[Factor]) -> Dependence:
    """`default` is the cluster to use if no keyword names one."""

    def factor(name: str) -> Factor:
        return by_appearance(name, sample.table[name].labels(sample.rows))

    unit = factor(keywords.unit) if keywords.unit else None
    time = _read_time(keywords, sample, unit) if keywords.time or keywords.hac is not None else None
    if time and time.hac is not None:
        count = min(max(LEAST_BLOCKS, int(0.75 * time.count ** (2 / 3))), time.count)
        return Dependence(
            Factor(f"blocks of {time.name}", time.periods * count // time.count), (), time
        )
    if keywords.spatial:
        lat, lon = (sample.table[name].read(sample.rows, numeric=True) for name in keywords.spatial)
        places = on_globe(keywords.spatial, lat, lon, keywords.distance, unit)
        return Dependence(places.blocks, (), time, places)
    if keywords.cluster is not None:
        clusters = [factor(name) for name in keywords.cluster]
    else:
        clusters = [unit] if unit else list(default)
    if len(clusters) == 2 and np.array_equal(clusters[0].codes, clusters[1].codes):
        del clusters[1]
    # With two ways, the folds follow the one with more clusters, which leaves them more to deal.
    return Dependence(min(clusters, key=largest_first, default=None), tuple(clusters), time)


def _read_time(keywords: Keywords, sample: Sample, unit: Factor | None) -> Time:
    name, hac, periods = keywords.time or ROW_ORDER, keywords.hac, np.arange(sample.n)
    steps, times = np.ones(sample.n - 1, dtype=int), None
    if keywords.time:
        periods, times = in_order(name, sample.table[name].labels(sample.rows))
        steps = np.ones(len(times) - 1, dtype=int)
        if hac not in (None, "auto"):
            # The clock sees the rows with missing values too, which would leave gaps.
            every = in_order(name, sample.table[name].labels(sample.subset))[1]
            steps = read_clock(name, every).steps(times)
    time = Time(name, periods, steps, unit, hac, times)
    least = (
        LEAST_FOR_AUTO
        if hac == "auto"
        else 2 * max(MIN_CLUSTERS, int(hac) if isinstance(hac, Integral) else 0)
    )
    if hac is not None and time.count < least:
        raise DataError(
            f"hac={hac!r} needs at least {least} periods, but there are {time.count}. Give a few "
            "lags as a count, or in a short panel cluster by the unit."
        )
    return time


def check_one_series(sample: Sample, absorb: Sequence[Factor], written: Sequence[Factor]) -> None:
    """Refuse to take the rows as they stand for one series in order, where they may not be."""
    index = sample.table.row_labels(sample.rows)
    dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    groups = [*absorb, *(factor for factor in written if factor.count > MANY_LEVELS)]
    if groups:
        doubt = f"with fixed effects of {groups[0].name} they may be a panel"
    elif index.nlevels > 1 or dated and not index.is_unique:
        doubt = "their index is that of a panel"
    elif dated and not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
        doubt = "they are not in the order of their index"
    else:
        return
    raise needs_time(doubt)
