"""The column that `time=` names, as periods in order with the gaps between them.

An ordered Categorical or a pandas Period says what one period is. For numbers and dates it is the
usual step from one time to the next.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..design import Array
from ..errors import DataError
from .values import shown

LEEWAY = 0.25  # of a period: months differ in length, and a fiscal year may be moved by a quarter
MANY_GAPS, MANY_GAPS_SHARE = 10, 0.15  # so many follow some calendar, and are no missing data
IN_TURN = (
    "If each value is the period after the one before, give pd.Categorical(column, ordered=True), "
    "with categories= in time order unless they sort that way."
)


def has_order(values: Any) -> bool:
    """Say whether values have an order of their own, which the spelling of text is not."""
    if not isinstance(values, pd.Categorical):
        return True
    text = infer_dtype(values.categories) in ("string", "mixed", "mixed-integer")
    return bool(values.ordered) or not text and values.categories.is_monotonic_increasing


def in_order(name: str, values: Any) -> tuple[Array, pd.Index]:
    """Return each row's period, which is -1 where it is missing, and the periods' times."""
    periods, times = pd.factorize(values, sort=True)
    if not has_order(times):
        raise DataError(
            f"time={name!r} holds labels such as {shown(times, 3)}, which do not say their order "
            f"in time. Convert dates with pd.to_datetime(column). {IN_TURN}"
        )
    unordered = isinstance(times, pd.Categorical) and not times.ordered
    return periods, pd.Index(list(times) if unordered else times)


class Clock(NamedTuple):
    """How to count the periods between some sorted times."""

    name: str
    period: float = 1
    week: tuple[bool, ...] = ()  # in daily data, the days of the week that count

    def numbers(self, times: pd.Index) -> Array:
        if isinstance(times, pd.CategoricalIndex):
            return times.codes.astype(int)
        if self.week:
            dates = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
            days = dates.tz_localize(None).to_numpy().astype("datetime64[D]")
            return np.busday_count(days[0], days, self.week)
        if times.dtype.kind in "mM":
            return ((times - times[0]) / pd.Timedelta(days=1)).to_numpy()
        if isinstance(times, pd.PeriodIndex):
            return times.asi8
        return times.to_numpy() * 1 if times.dtype.kind in "iufb" else np.arange(len(times))

    def steps(self, times: pd.Index) -> Array:
        """Return the periods from each time to the next, which are more than 1 across a gap."""
        steps = np.diff(self.numbers(times)) / self.period
        if (odd := (abs(steps - 1) > LEEWAY) & (steps < 2 - LEEWAY)).any():
            raise self.uneven(times, odd, "is not a whole number of the usual steps")
        return steps.round().astype(int)

    def uneven(self, times: pd.Index, marks: Array, fault: str) -> DataError:
        j, count = marks.argmax(), "give a count of periods, such as 4 * year + quarter"
        if isinstance(times, pd.DatetimeIndex):
            count = "name the period, as column.dt.to_period('Y') does for fiscal years"
        return DataError(
            f"time={self.name!r} has uneven steps, so its periods cannot be counted: that from "
            f"{times[j]} to {times[j + 1]} {fault}. {IN_TURN} Or else {count}."
        )


def read_clock(name: str, times: pd.Index) -> Clock:
    """Return the clock of some sorted times, unless their gaps may be no real gaps."""
    if isinstance(times, pd.CategoricalIndex) or len(times) < 2:
        return Clock(name)
    clock = Clock(name)
    lengths = np.diff(clock.numbers(times))
    in_days = isinstance(times, pd.DatetimeIndex) or times.dtype == "period[D]"
    if in_days and abs(lengths.min() - 1) < LEEWAY and lengths.sum() > 14:
        clock = Clock(name, week=tuple(np.isin(range(7), times.day_of_week).tolist()))
        lengths = np.diff(clock.numbers(times))
    usual = np.quantile(lengths, 0.5, method="lower")
    clock = clock._replace(period=lengths[abs(lengths / usual - 1) <= LEEWAY].mean())
    steps = clock.steps(times)
    if (gaps := steps > 1).any() and _may_be_written(times, steps):
        raise clock.uneven(times, gaps, "may be a gap, or only the way that they are written")
    return clock


def _may_be_written(times: pd.Index, steps: Array) -> bool:
    """Say whether the gaps may be those from 1999.4 to 2000.1, or from 199912 to 200001."""
    if np.count_nonzero(steps > 1) >= max(MANY_GAPS, MANY_GAPS_SHARE * len(steps)):
        return True
    if times.dtype.kind not in "iuf":
        return False
    after = times.to_numpy()[1:][steps > 1]
    starts_anew = after.min() > 10_000 and (after % 10 == 1).all()
    return bool((times % 1 != 0).any() or starts_anew or steps.sum() > 2 * len(steps))
