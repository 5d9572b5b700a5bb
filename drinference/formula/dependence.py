"""Which rows may depend on which, from `cluster`, `time`, `unit`, `hac` and `absorb`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.values import shown
from ..design import MIN_CLUSTERS, Array, Factor, Time
from ..effects import Within, indicators
from ..errors import DataError
from .groups import by_appearance
from .roles import Keywords
from .sample import Sample

# The folds keep spells of periods whole. There are enough for a learner to see a trend, and each
# is about T^(1/3) periods long, as the window of a long-run variance is.
LEAST_SPELLS = 50
YEAR_FIRST = re.compile(r"\d{4}[-/ :.\dQqMmWwT]*")  # as in 2001-03-31 or 2001Q1
PERSISTENT = 3  # in standard errors of a correlation


class Dependence(NamedTuple):
    cluster: Factor | None  # the units that the folds keep whole
    clusters: tuple[Factor, ...]
    time: Time | None


def read_dependence(
    keywords: Keywords, sample: Sample, absorb: Sequence[Factor], columns: Array
) -> Dependence:
    """`columns` are the outcome and a treatment, which show which absorbed factor is time."""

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
        others = [f for f in absorb if f.name != keywords.time] or absorb
        clusters = [unit] if unit else _default_cluster(others, absorb, columns)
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


def _default_cluster(
    factors: Sequence[Factor], absorb: Sequence[Factor], columns: Array
) -> list[Factor]:
    """Return the absorbed factor that stands for a panel's units, if any has enough levels.

    That is the one with the most levels, unless the data persist more clearly within another, from
    each level of a second factor to the next, as they do within a state from year to year.
    """
    usable = sorted(
        (f for f in factors if f.count >= MIN_CLUSTERS), key=lambda f: (-f.count, f.name)
    )
    if len(usable) < 2:
        return usable
    within = Within([indicators([f.codes], [f.count]) for f in absorb], np.ones(len(columns)))
    left = within(columns)

    def persistence(unit: Factor) -> float:
        return max(
            PERSISTENT, *(_serial_z(left, unit, time) for time in absorb if time is not unit)
        )

    return [max(usable, key=persistence)]


def _serial_z(residuals: Array, unit: Factor, time: Factor) -> float:
    """Return the correlation between a unit's successive cells, in standard errors."""
    rank = pd.factorize(pd.Index(time.levels, tupleize_cols=False), sort=True)[0]
    cells, cell = np.unique(unit.codes * time.count + rank[time.codes], return_inverse=True)
    sums = indicators([cell], [len(cells)]).T @ residuals
    successive = np.diff(cells // time.count) == 0
    products = (sums[1:] * sums[:-1])[successive]
    # Taking out a unit's mean leaves its cells correlated by -1 / (their number - 1).
    others = np.maximum(np.bincount(cells // time.count) - 1, 1)[cells[1:] // time.count]
    products += ((sums[1:] ** 2 + sums[:-1] ** 2) / 2 / others[:, None])[successive]
    z = products.sum(axis=0) / (
        np.linalg.norm(products, axis=0) + 1e-9 * np.sum(sums**2, axis=0) + 1e-300
    )
    return round(float(z.sum() / np.sqrt(len(z))), 6)
