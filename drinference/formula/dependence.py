"""Which rows may depend on which, from `cluster`, `time`, `unit`, `hac` and `absorb`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.values import shown
from ..design import MIN_CLUSTERS, Array, Factor, Time
from ..errors import DataError
from .default_cluster import default_cluster
from .groups import by_appearance
from .roles import Keywords
from .sample import Sample

# The folds keep spells of periods whole. There are enough for a learner to see a trend, and each
# is about T^(1/3) periods long, as the window of a long-run variance is.
LEAST_SPELLS = 50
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
    name, periods = keywords.time or "the rows", np.arange(sample.n)
    if keywords.time:
        periods, values = pd.factorize(sample.table[name].labels(sample.rows), sort=True)
        if isinstance(values, pd.Categorical) and not _sorts_in_time(values):
            raise DataError(
                f"time={name!r} holds text such as {shown(values, 3)}, which has no order in time. "
                "Convert it with pd.to_datetime, or to numbers or an ordered Categorical."
            )
    time, hac = Time(name, periods, unit, keywords.hac), keywords.hac
    if hac is not None and time.count < 2 * max(MIN_CLUSTERS, 0 if hac == "auto" else int(hac)):
        raise DataError(
            f"hac={hac!r} needs at least {2 * MIN_CLUSTERS} periods, and two for each lag, but "
            f"there are {time.count}. Use fewer lags, or in a short panel cluster by the unit."
        )
    return time


def _sorts_in_time(values: pd.Categorical) -> bool:
    labels = list(values)
    if not values.ordered and any(isinstance(label, str) for label in labels):
        aligned = len({len(str(label)) for label in labels}) == 1
        return aligned and labels == sorted(labels) and all(map(YEAR_FIRST.fullmatch, labels))
    return bool(values.ordered) or labels == sorted(labels)
