"""Which rows are used: `subset`, missing values and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..data.frames import foreign_expression, is_expression
from ..data.table import Table, aligned, as_series
from ..data.values import count, shown
from ..design import Array
from ..errors import DataError, OptionError
from ..formula.sample import Sample


def in_subset(table: Table, subset: Any) -> Array:
    """Return the positions that `subset` picks. Labels keep their order and may repeat."""
    if subset is None:
        return np.arange(table.n)
    usage = "subset= takes a boolean mask, such as df.age > 30, or labels of the index"
    if table.mask is not None:
        subset = table.mask
    elif is_expression(subset):
        if not (isinstance(table.data, pd.DataFrame) and callable(subset)):
            raise foreign_expression()
        try:
            subset = table.data.assign(subset=subset)["subset"]
        except (KeyError, ValueError) as error:
            raise OptionError(f"subset= cannot be computed: {error}") from None
    if np.isscalar(subset):
        raise OptionError(f"{usage}, not {subset!r}.")
    if not isinstance(subset, slice):
        labels = as_series(subset, "subset=")
        if infer_dtype(labels) == "boolean":
            mask = aligned(subset, "subset=", table.n, table.index).astype("boolean")
            return np.flatnonzero(mask.to_numpy(dtype=bool, na_value=False))
        if len(labels) == table.n > 2 and labels.isin([0, 1]).all():
            raise OptionError(f"{usage}, but it holds zeros and ones. Convert with .astype(bool).")
        subset = labels.tolist()
    try:
        picked = pd.Series(np.arange(table.n), index=table.index).loc[subset]
    except (KeyError, TypeError):
        raise OptionError(f"{usage}, but some of its labels are not in the index.") from None
    return picked.to_numpy(copy=True)


def usable(
    sample: Sample, names: Sequence[str], weights: str | None, missing: str
) -> tuple[Sample, dict[str, int]]:
    """Return the sample less the rows that are of no use, and their count by reason.

    `names` are the columns that are needed besides the sample's expressions.
    """
    if missing not in ("drop", "raise", "none"):
        raise OptionError(f"missing= must be 'drop' or 'raise', not {missing!r}.")
    if not sample.n:
        cause = "subset= picks none" if sample.table.n else "the data are empty"
        raise DataError(f"There are no rows to fit: {cause}.")
    gaps = sample.incomplete()
    for name in names:
        gaps |= sample.table[name].missing()[sample.rows]
    if gaps.all():
        raise DataError(
            f"No rows are left, because each has a missing value: {emptiest(sample, names)}. "
            "Fill the values in, or leave the emptiest column out of the formula."
        )
    if missing != "drop" and gaps.any():
        where = emptiest(sample, names)
        raise DataError(f"Values are missing: {where}. Fill them in, or use missing='drop'.")
    sample, dropped = sample.narrowed(~gaps), {"missing values": int(gaps.sum())}
    if weights is not None:
        positive = read_weights(sample.table, weights, sample.positions) > 0
        sample, dropped["zero weight"] = sample.narrowed(positive), int((~positive).sum())
    return sample, {reason: total for reason, total in dropped.items() if total}


def emptiest(sample: Sample, names: Sequence[str]) -> str:
    """Name the columns that cost the most rows, and the terms that lose rows of their own."""
    marks = {name: sample.table[name].missing()[sample.rows] for name in names}
    for code, expression in sample.expressions.items():
        gaps = rest = sample.missing(code)
        for name in expression.variables:
            own = sample.table[name].missing()[sample.rows]
            marks[name], rest = marks.get(name, False) | (gaps & own), rest & ~own
        marks.setdefault(code, rest)
    worst = sorted(marks, key=lambda name: -marks[name].sum())[:5]
    return ", ".join(f"{name} in {count(marks[name])}" for name in worst if marks[name].any())


def as_offset(role: str, name: str, values: Any) -> Array:
    """Return an offset as it is, or the log of an exposure."""
    if not isinstance(values, np.ndarray):
        raise DataError(f"The {role} {name!r} must be numbers, but holds {shown(values, 3)}.")
    if (bad := np.isinf(values) | (values <= 0) & (role == "exposure")).any():
        fault = "infinite" if role == "offset" else "zero, negative or infinite"
        raise DataError(
            f"The {role} {name!r} is {fault} in {count(bad)}. Leave those out with subset=."
        )
    return values.copy() if role == "offset" else np.log(values)


def read_offsets(sample: Sample, written: Sequence[str], **named: str | None) -> dict[str, Array]:
    """Return what the formula's offset() terms add to the index, and each keyword's column."""
    table, rows = sample.table, sample.positions
    found = {
        role: as_offset(role, name, table[name].read(rows, numeric=True))
        for role, name in named.items()
        if name is not None
    }
    if written:
        columns = (as_offset("offset", code, sample.numbers(code).values) for code in written)
        found["formula"] = np.hstack(list(columns)).sum(axis=1)
    return found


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
