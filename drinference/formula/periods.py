"""The column that `time=` names, as periods in order with the gaps between them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..data.values import shown
from ..design import Array
from ..errors import DataError

YEAR_FIRST = re.compile(r"\d{4}[-/ :.\dQqMmWwT]*")  # as in 2001-03-31 or 2001Q1


def in_order(name: str, values: Any) -> tuple[Array, pd.Index]:
    """Return each row's period, which is -1 where it is missing, and the periods' times."""
    periods, times = pd.factorize(values, sort=True)
    if not isinstance(times, pd.Categorical):
        return periods, pd.Index(times)
    if not _sorts_in_time(times):
        raise DataError(
            f"time={name!r} holds text such as {shown(times, 3)}, which has no order in time. "
            "Convert it with pd.to_datetime, or to numbers or an ordered Categorical."
        )
    return periods, pd.Index(list(times))


def steps_between(times: pd.Index, shortest: bool = False) -> Array:
    """Return how many periods lie between each of some sorted times and the next.

    A period is the usual distance between them, or else the `shortest`.
    """
    numbers = getattr(times, "asi8", None) if times.dtype.kind not in "iuf" else times.to_numpy()
    if numbers is None or len(times) < 2:
        return np.ones(max(len(times) - 1, 0), dtype=int)
    steps = np.diff(numbers).astype(float)
    # Months differ in length, so the shortest steps are averaged.
    period = steps[steps < 1.5 * steps.min()].mean()
    period = period if shortest else np.quantile(steps, 0.5, method="lower")
    steps = np.maximum(np.round(steps / period), 1)
    if not isinstance(times, pd.PeriodIndex) and abs(numbers).max() > 9999:
        # A jump that keeps coming is the calendar's: a weekend, or 199912 to 200001.
        _, size, count = np.unique(steps, return_inverse=True, return_counts=True)
        steps[count[size] > max(len(steps) / 15, 1)] = 1
    return np.minimum(steps, max(len(times), 1000)).astype(int)


def _sorts_in_time(values: pd.Categorical) -> bool:
    labels = list(values)
    if not values.ordered and any(isinstance(label, str) for label in labels):
        aligned = len({len(str(label)) for label in labels}) == 1
        return aligned and labels == sorted(labels) and all(map(YEAR_FIRST.fullmatch, labels))
    return bool(values.ordered) or labels == sorted(labels)
