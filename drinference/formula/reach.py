"""Whether an expression looks beyond its own row, found by computing it again on other rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.values import Column
from ..design import Array
from ..errors import DRInferenceError
from .evaluation import Computed, evaluate
from .operations import MISSING_TESTS
from .sample import Labels, Sample


def own_variables(code: str, sample: Sample) -> tuple[str, ...]:
    """Return the columns that determine an expression within a row.

    A lag, a group's mean or a missing-value indicator is no function of the row's value. So it
    is a variable in itself, as it would be if it were stored as a column.
    """
    expression = sample.expressions[code]
    if not expression.foreign:
        return expression.variables
    if code not in sample.apart:
        backwards = np.arange(len(sample.compute(code).missing))[::-1]
        sample.apart[code] = (
            expression.shifted
            or "groupby" in expression.words
            or (bool(expression.words & MISSING_TESTS) and is_indicator(code, sample))
            or changes(code, sample, backwards, may_be_missing=False)
        )
    return (code,) if sample.apart[code] else expression.variables


def is_indicator(code: str, sample: Sample) -> bool:
    """Return whether an expression has one value in all the rows where its columns are present."""
    columns = [sample.table[name] for name in sample.expressions[code].variables]
    present = ~np.any([column.missing()[sample.subset] for column in columns], axis=0)
    values = comparable(sample.compute(code), present)
    return bool((values == values[:1]).all())


def depends_on_other_rows(code: str, sample: Sample) -> bool:
    """Return whether other data would give a row another value, as with I(x - x.mean()).

    A lag passes: among fewer rows it is the same, or else missing.
    """
    if not sample.expressions[code].foreign:
        return False
    value = sample.compute(code)
    everything = np.arange(len(value.missing))
    kept = everything[sample.among]
    read = sample[code]
    order = read.codes if isinstance(read, Labels) else read.values[:, 0]
    trials = [kept[[order.argmin()]], kept[[order.argmax()]], *np.array_split(everything, 2)]
    return any(changes(code, sample, rows, may_be_missing=True) for rows in trials if len(rows))


def changes(code: str, sample: Sample, rows: Array, may_be_missing: bool) -> bool:
    """Return whether some rows of `subset` get other values when they are all the data."""
    before = sample.compute(code)
    positions = rows if isinstance(sample.subset, slice) else sample.subset[rows]
    try:
        after = evaluate(sample.expressions[code], sample.table, positions)
    except DRInferenceError:
        return True
    there = ~(before.missing | before.undefined)[rows]
    if (after.undefined & there).any() or (not may_be_missing and (after.missing & there).any()):
        return True
    there &= ~after.missing
    old, new = comparable(before, rows[there]), comparable(after, there)
    if not there.any() or old.shape != new.shape or object in (old.dtype, new.dtype):
        return bool(there.any()) and not np.array_equal(old, new)
    # Sums taken in another order differ by rounding.
    return not np.allclose(old, new, rtol=1e-8, atol=1e-8 * np.ptp(old))


def comparable(value: Computed, rows: Array) -> Array:
    values = value.data.values[rows] if isinstance(value.data, Column) else value.data[rows]
    if isinstance(values, np.ndarray):
        return values.astype(float)
    return pd.Series(values).to_numpy(dtype=object)


def variables(codes: Sequence[str], sample: Sample) -> tuple[str, ...]:
    return tuple(dict.fromkeys(v for code in codes for v in own_variables(code, sample)))
