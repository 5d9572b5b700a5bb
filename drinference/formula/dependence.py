"""Which rows may depend on which, from `cluster`, `time`, `unit`, `hac` and `absorb`."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design import MIN_CLUSTERS, Array, Factor, Time
from ..errors import DataError, OptionError
from .default_cluster import default_cluster, is_time
from .groups import by_appearance
from .periods import in_order, steps_between
from .roles import Keywords
from .sample import Sample

# The folds keep spells of periods whole. There are enough for a learner to see a trend, and each
# is about T^(1/3) periods long, as the window of a long-run variance is.
LEAST_SPELLS = 50
LEAST_FOR_AUTO = 21  # periods, which give three degrees of freedom


class Dependence(NamedTuple):
    fold_units: Factor | None  # those that the folds keep whole
    clusters: tuple[Factor, ...]
    time: Time | None


def read_dependence(
    keywords: Keywords, sample: Sample, absorb: Sequence[Factor], a: Array, y: Array
) -> Dependence:
    def factor(name: str) -> Factor:
        return by_appearance(name, sample.table[name].labels(sample.rows))

    unit = factor(keywords.unit) if keywords.unit else None
    time = _read_time(keywords, sample, unit) if keywords.time or keywords.hac is not None else None
    if time and time.hac is not None:
        if not keywords.time:
            _check_order(sample, absorb)
        count = min(max(LEAST_SPELLS, int(0.75 * time.count ** (2 / 3))), time.count)
        return Dependence(
            Factor(f"spells of {time.name}", time.periods * count // time.count), (), time
        )
    if keywords.cluster is not None:
        clusters = [factor(name) for name in keywords.cluster]
    else:
        # A factor's trends are in its name, but are no part of it as a cluster.
        plain = [Factor(":".join(f.columns), f.codes, f.levels) for f in absorb]
        clusters = [unit] if unit else default_cluster(plain, keywords.time, a, y)
    if len(clusters) == 2 and np.array_equal(clusters[0].codes, clusters[1].codes):
        del clusters[1]
    # With two ways, the folds follow the one with more clusters, which leaves them more to deal.
    return Dependence(
        max(clusters, key=lambda f: (f.count, f.name), default=None), tuple(clusters), time
    )


def _read_time(keywords: Keywords, sample: Sample, unit: Factor | None) -> Time:
    name, hac, periods = keywords.time or "the rows", keywords.hac, np.arange(sample.n)
    steps = np.ones(sample.n - 1, dtype=int)
    if keywords.time:
        periods, times = in_order(name, sample.table[name].labels(sample.rows))
        steps = steps_between(times)
    time = Time(name, periods, steps, unit, hac)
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


def _check_order(sample: Sample, absorb: Sequence[Factor]) -> None:
    """Refuse to take the rows as they stand, where the data show that time runs otherwise."""
    index = sample.table.row_labels(sample.rows)
    dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    disordered = dated and not (index.is_monotonic_increasing or index.is_monotonic_decreasing)
    if disordered or any(is_time(factor, None) for factor in absorb) and len(absorb) > 1:
        raise OptionError(
            "Without time=, hac= takes the rows to be one series in order, but these are "
            f"{'not in the order of their index' if disordered else 'a panel'}. Name the time."
        )
