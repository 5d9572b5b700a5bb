"""Which rows may depend on which, from `cluster`, `time`, `unit`, `hac` and `absorb`."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.values import shown
from ..design import MIN_CLUSTERS, Array, Factor, Time
from ..errors import DataError, OptionError
from .default_cluster import default_cluster, is_time
from .groups import by_appearance
from .roles import Keywords
from .sample import Sample

# The folds keep spells of periods whole. There are enough for a learner to see a trend, and each
# is about T^(1/3) periods long, as the window of a long-run variance is.
LEAST_SPELLS = 50
LEAST_FOR_AUTO = 21  # periods, which give three degrees of freedom
YEAR_FIRST = re.compile(r"\d{4}[-/ :.\dQqMmWwT]*")  # as in 2001-03-31 or 2001Q1


class Dependence(NamedTuple):
    cluster: Factor | None  # the units that the folds keep whole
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
        clusters = [unit] if unit else default_cluster(absorb, keywords.time, a, y)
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
        periods, values = pd.factorize(sample.table[name].labels(sample.rows), sort=True)
        if isinstance(values, pd.Categorical) and not _sorts_in_time(values):
            raise DataError(
                f"time={name!r} holds text such as {shown(values, 3)}, which has no order in time. "
                "Convert it with pd.to_datetime, or to numbers or an ordered Categorical."
            )
        steps = _steps(pd.Index(list(values) if isinstance(values, pd.Categorical) else values))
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


def _steps(times: pd.Index) -> Array:
    """Return how many periods lie between each of some sorted times and the next."""
    numbers = getattr(times, "asi8", None) if times.dtype.kind not in "iuf" else times.to_numpy()
    if numbers is None or len(times) < 2:
        return np.ones(len(times) - 1, dtype=int)
    steps = np.diff(numbers).astype(float)
    steps = np.maximum(np.round(steps / np.quantile(steps, 0.5, method="lower")), 1)
    if not isinstance(times, pd.PeriodIndex) and abs(numbers).max() > 9999:
        # A jump that keeps coming is the calendar's: a weekend, or 199912 to 200001.
        _, size, count = np.unique(steps, return_inverse=True, return_counts=True)
        steps[count[size] > len(steps) / 15] = 1
    return np.minimum(steps, len(times)).astype(int)


def _sorts_in_time(values: pd.Categorical) -> bool:
    labels = list(values)
    if not values.ordered and any(isinstance(label, str) for label in labels):
        aligned = len({len(str(label)) for label in labels}) == 1
        return aligned and labels == sorted(labels) and all(map(YEAR_FIRST.fullmatch, labels))
    return bool(values.ordered) or labels == sorted(labels)
