"""lag(), lead() and diff(): a unit's value in another period, whatever the order of the rows."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..data.periods import in_order, read_clock
from ..data.values import shown
from ..design import Array
from ..errors import DataError
from .operations import as_number, is_vector, spread

SHIFTS = ("lag", "lead", "diff")


class Shift:
    """Its clock is that of all the data, so that a gap in a subset or in new rows is still one."""

    def __init__(self, kind: str, time: str, unit: str | None, times: pd.Index) -> None:
        self.kind, self.time, self.unit, self.clock = kind, time, unit, read_clock(time, times)

    def __call__(self, time: pd.Series, unit: pd.Series | None, x: Any, k: int = 1) -> Any:
        if not is_vector(x) or not isinstance(k, Integral):
            raise ValueError(f"it takes one column and a whole number, as in {self.kind}(x, 2)")
        rows = self._rows(time, unit, int(k) if self.kind == "lead" else -int(k))
        other = spread(x, rows, [time])
        return as_number(x) - as_number(other) if self.kind == "diff" else other

    def _rows(self, time: pd.Series, unit: pd.Series | None, ahead: int) -> Array:
        """Return the row of the same unit so many periods ahead, or -1 if there is none."""
        time = time.astype("category") if time.dtype == object else time
        periods, times = in_order(
            self.time, time.values if time.dtype.kind in "iuf" else time.array
        )
        # A longer gap than the shift is as good as any, and keeps the keys below from overflowing.
        places = np.r_[0, np.minimum(self.clock.steps(times), abs(ahead) + 1).cumsum()]
        units = np.zeros_like(periods) if unit is None else pd.factorize(unit)[0]
        known = np.flatnonzero((periods >= 0) & (units >= 0))
        # Units are spaced so far apart that no shift reaches the next.
        keys = pd.Index(units[known] * (places.max() + abs(ahead) + 1) + places[periods[known]])
        if not keys.is_unique:
            raise self._repeat(time, unit, known[keys.duplicated()][:1])
        rows, found = np.full(len(periods), -1), keys.get_indexer(keys + ahead)
        rows[known] = np.where(found < 0, -1, known[found])
        return rows

    def _repeat(self, time: pd.Series, unit: pd.Series | None, row: Array) -> DataError:
        where = f"{self.kind}() needs one row a period, but {self.time} = {shown(time.iloc[row])}"
        if unit is None:
            return DataError(f"{where} has several. In a panel, name the units with unit=.")
        return DataError(
            f"{where} has several for {self.unit} = {shown(unit.iloc[row])}. Drop or merge the "
            "repeats, or name a finer time= or unit=."
        )
