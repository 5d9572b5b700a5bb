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
    numbers = _on_calendar(times) if len(times) > 1 else np.arange(len(times))
    if len(steps := np.diff(numbers).astype(float)):
        # Months differ in length, so the shortest steps are averaged.
        period = steps[steps < 1.5 * steps.min()].mean()
        steps /= period if shortest else np.quantile(steps, 0.5, method="lower")
    return np.round(steps).clip(1, max(len(times), 1000)).astype(int)


def _on_calendar(times: pd.Index) -> Array:
    """Return numbers on which a weekend without data, or 199912 to 200001, is one step."""
    times = _from_digits(_from_text(times))
    if times.dtype.kind in "iuf":
        return times.to_numpy()
    if isinstance(times, pd.DatetimeIndex) and times.day_of_week.max() < 5:
        days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
        if np.diff(days).min() == np.timedelta64(1, "D"):
            return np.busday_count(days[0], days)
    numbers = getattr(times, "asi8", None)
    return np.arange(len(times)) if numbers is None else numbers


def _from_text(times: pd.Index) -> pd.Index:
    """Read 2001Q1 as 20011, and 2001-03-31 as 20010331. Leave any other times as they are."""
    if not _year_first(times):
        return times
    digits = times.str.replace(r"\D", "", regex=True)
    aligned = digits.str.len().nunique() == 1 and digits.is_unique and len(digits[0]) <= 18
    return digits.astype("int64") if aligned and digits.is_monotonic_increasing else times


def _from_digits(times: pd.Index) -> pd.Index:
    """Count the quarters, months or weeks in numbers like 200103. Read 20010331 as a date."""
    if times.dtype.kind not in "iuf" or (times % 1 != 0).any():
        return times
    if (width := len(str(int(times[0])))) in (5, 6):
        year, part = np.divmod(times.to_numpy(), 10 ** (width - 4))
        if part.min() >= 1 and part.max() <= (4 if width == 5 else 53):
            in_year = next(count for count in (4, 12, 52) if count >= min(part.max(), 52))
            return pd.Index(np.r_[0, np.maximum(np.diff(year * in_year + part), 1).cumsum()])
    if width in (8, 10, 12, 14):
        written = "%Y%m%d%H%M%S"[: width - 2]
        dates = pd.to_datetime(times.astype("int64").astype(str), format=written, errors="coerce")
        return times if dates.hasnans else dates
    return times


def _year_first(labels: Any) -> bool:
    """Say whether labels start with the year and are of one length, so that they sort in time."""
    dated = all(isinstance(label, str) and YEAR_FIRST.fullmatch(label) for label in labels)
    return dated and len({*map(len, labels)}) == 1


def time_order(levels: pd.Index, column: Any) -> Array | None:
    """Return the positions that put some levels of a column in time order, if they have one."""
    if not any(isinstance(level, str) for level in levels):
        return levels.argsort()
    if getattr(column, "ordered", False) and levels.isin(column.categories).all():
        return column.categories.get_indexer(levels).argsort()
    if _year_first(levels):
        return levels.argsort()
    parts = levels.astype(str).str.extract(r"^(\D*?)([-+]?\d+)$")  # as in t9, t10
    numbered = parts.notna().all(axis=None) and parts[0].nunique() == 1
    return parts[1].astype(int).to_numpy().argsort() if numbered else None


def _sorts_in_time(values: pd.Categorical) -> bool:
    labels = list(values)
    if not values.ordered and any(isinstance(label, str) for label in labels):
        return _year_first(labels) and labels == sorted(labels)
    return bool(values.ordered) or labels == sorted(labels)
