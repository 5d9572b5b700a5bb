"""An expression's value on the rows of `subset`, with the rows that are missing or undefined."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import Table, as_series
from ..data.values import Column
from ..design import Array
from ..errors import FormulaError
from .expressions import Expression
from .functions import Categories
from .operations import Steps


@dataclass(frozen=True)
class Computed:
    data: Column | Array  # an array if there are several columns
    declared: Categories | None  # what C() says of it, less the data
    missing: Array  # rows to drop
    undefined: Array  # rows that are an error unless they are dropped for another reason


def evaluate(expression: Expression, table: Table, rows: Array | slice) -> Computed:
    def run(steps: Steps) -> Computed:
        return tidy(expression.code, expression(table, rows, steps), table.row_labels(rows))

    value = run(steps := Steps())
    undefined = value.undefined
    if not expression.handles_infinity:
        columns = [table[name] for name in expression.variables]
        infinite = np.any([column.infinite()[rows] for column in columns], axis=0)
        if infinite.any():
            infinite &= ~np.any([column.missing()[rows] for column in columns], axis=0)
        undefined = undefined | infinite
        if steps.met_undefined and value.missing.any():
            # A shift can move the NaN of log(-1) to any row. It is the one that mending removes.
            undefined |= value.missing & ~run(Steps(mend=True)).missing
    return replace(value, missing=value.missing & ~undefined, undefined=undefined)


def tidy(code: str, result: Any, index: pd.Index) -> Computed:
    declared = None
    while isinstance(result, Categories):
        declared, result = declared or replace(result, data=None), result.data
    if isinstance(result, tuple):
        raise FormulaError(f"{code} has a comma between terms. Join them with +.")
    shape: Any = (len(result),) if isinstance(result, list) else getattr(result, "shape", ())
    if shape[:1] != (len(index),) or len(shape) > 2:
        raise FormulaError(f"{code} must give one value for each of the {len(index):,} rows.")
    if isinstance(result, pd.Series | pd.DataFrame) and not result.index.equals(index):
        result = matched(code, result, index)
    if len(shape) == 1 or declared:
        column = Column(code, as_series(result, code), computed=True)
        return Computed(column, declared, column.missing(), column.infinite())
    if np.asarray(result).dtype.kind not in "fiub":
        raise FormulaError(f"{code} gives several columns, so they must all be numeric.")
    values = np.asarray(result, dtype=float)
    missing = np.isnan(values).any(axis=1)
    return Computed(values, None, missing, np.isinf(values).any(axis=1))


def matched(code: str, result: Any, index: pd.Index) -> Any:
    """Match a result to the rows: by label, or by position if it was numbered afresh."""
    afresh = result.index.equals(pd.RangeIndex(len(index)))
    comparable = index.is_unique and index.nlevels == result.index.nlevels
    labelled = comparable and bool(index.isin(result.index).all())
    if afresh == labelled:
        raise FormulaError(
            f"{code} does not keep the index of the data, so its values cannot be matched to the "
            "rows. Give it the index of its argument, or within groups write "
            "x.groupby(g).transform(f)."
        )
    return result if afresh else result.loc[index]
