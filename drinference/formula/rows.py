"""Which rows are used: `subset`, missing values and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..design import Array
from ..errors import DataError, OptionError
from .table import Table, aligned, as_series
from .values import count, shown


def in_subset(table: Table, subset: Any) -> Array:
    """Mark the rows that `subset` picks: it is a mask, or labels of the index."""
    if subset is None:
        return np.ones(table.n, dtype=bool)
    usage = "subset= takes a boolean mask, such as df.age > 30, or labels of the index"
    if np.isscalar(subset):
        raise OptionError(f"{usage}, not {subset!r}.")
    if not isinstance(subset, slice) and not callable(subset):
        labels = as_series(subset, "subset=")
        if infer_dtype(labels) == "boolean":
            mask = aligned(subset, "subset=", table.n, table.index).astype("boolean")
            return mask.to_numpy(dtype=bool, na_value=False, copy=True)
        if len(labels) == table.n > 2 and labels.isin([0, 1]).all():
            raise OptionError(f"{usage}, but it holds zeros and ones. Convert with .astype(bool).")
        subset = labels.tolist()
    elif callable(subset):
        return in_subset(table, subset(table.data))
    try:
        picked = pd.Series(np.arange(table.n), index=table.index).loc[subset]
    except (KeyError, TypeError):
        raise OptionError(f"{usage}, but some of its labels are not in the index.") from None
    mask = np.zeros(table.n, dtype=bool)
    mask[picked.to_numpy()] = True
    return mask


def incomplete(table: Table, names: Sequence[str]) -> Array:
    marks = np.zeros(table.n, dtype=bool)
    for name in names:
        marks |= table[name].missing()
    return marks


def choose_rows(
    table: Table, names: Sequence[str], weights: str | None, subset: Any, missing: str
) -> tuple[Array, dict[str, int]]:
    """Return the positions of the usable rows, and the count of those dropped by reason."""
    if missing not in ("drop", "raise", "none"):
        raise OptionError(f"missing= must be 'drop' or 'raise', not {missing!r}.")
    gaps = incomplete(table, names)
    wanted = in_subset(table, subset)
    if not wanted.any():
        cause = "subset= picks none" if table.n else "the data are empty"
        raise DataError(f"There are no rows to fit: {cause}.")
    gaps &= wanted
    keep = wanted & ~gaps
    if not keep.any() or (missing != "drop" and gaps.any()):
        marks = {name: table[name].missing() & wanted for name in names}
        worst = sorted(marks, key=lambda name: -marks[name].sum())[:5]
        where = ", ".join(f"{name} in {count(marks[name])}" for name in worst if marks[name].any())
        if keep.any():
            raise DataError(f"Values are missing: {where}. Fill them in, or use missing='drop'.")
        raise DataError(
            f"No rows are left, because each has a missing value: {where}. "
            "Fill the values in, or leave the emptiest column out of the formula."
        )
    rows = np.flatnonzero(keep)
    dropped = {"missing values": int(gaps.sum())}
    if weights is not None:
        positive = read_weights(table, weights, rows) > 0
        rows, dropped["zero weight"] = rows[positive], int((~positive).sum())
    return rows, {reason: total for reason, total in dropped.items() if total}


def read_weights(table: Table, name: str, rows: Array) -> Array:
    """Return the weights of the rows, with mean 1."""
    weights = table[name].read(rows, numeric=True)
    if not isinstance(weights, np.ndarray):
        raise DataError(f"The weights {name!r} must be numbers, but hold {shown(weights, 3)}.")
    for fault, marks in (("negative", weights < 0), ("infinite", np.isinf(weights))):
        if marks.any():
            raise DataError(
                f"The weights {name!r} are {fault} in {count(marks)}. Correct them, or set them "
                "to zero to drop those rows."
            )
    if not weights.any():
        raise DataError(f"No rows are left, because the weights {name!r} are all zero.")
    return weights / weights.mean()
