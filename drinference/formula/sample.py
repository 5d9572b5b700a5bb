"""The values of a formula's expressions on chosen rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array
from ..errors import DataError, DRInferenceError, FormulaError
from .expressions import Expression
from .functions import Categories
from .table import Table, as_series
from .values import Column, date_error, not_finite, shown


@dataclass(frozen=True)
class Labels:
    """A factor's value: each row's position among the levels, all of which are in use."""

    codes: Array
    levels: pd.Index
    contrast: Any = None

    def row(self, i: int) -> list[Any]:
        return [self.levels[self.codes[i]]]


@dataclass(frozen=True)
class Numbers:
    """A numeric value, with a suffix for the name of each of its columns."""

    values: Array  # (n, columns)
    suffixes: tuple[str, ...] = ("",)

    def row(self, i: int) -> list[Any]:
        """Return one row, rounded enough to hide the order in which it was computed."""
        return [f"{value:.8g}" for value in self.values[i]]


class Sample:
    """Evaluates expressions. Plain numeric columns are never kept, which would copy the data."""

    def __init__(self, table: Table, rows: Array, expressions: Mapping[str, Expression]) -> None:
        self.table, self.expressions, self.n = table, expressions, len(rows)
        self.rows: Array | slice = slice(None) if len(rows) == table.n else rows
        self.kept: dict[str, Labels | Numbers] = {}

    def plain(self, code: str) -> Column | None:
        """Return the numeric column that an expression merely names, if it does."""
        name = self.expressions[code].column
        column = self.table[name] if name else None
        return column if column and isinstance(column.values, np.ndarray) else None

    def is_factor(self, code: str) -> bool:
        return not self.plain(code) and isinstance(self[code], Labels)

    def suffixes(self, code: str) -> tuple[str, ...]:
        if column := self.plain(code):
            return ("[T.True]" if column.boolean else "",)
        return self.numbers(code).suffixes

    def __getitem__(self, code: str) -> Labels | Numbers:
        if code not in self.kept:
            if column := self.plain(code):
                return Numbers(column.read(self.rows)[:, None], self.suffixes(code))
            self.kept[code] = self.convert(code, self.expressions[code](self.table, self.rows))
        return self.kept[code]

    def numbers(self, code: str) -> Numbers:
        value = self[code]
        if isinstance(value, Labels):
            raise DataError(
                f"{code} must be numeric, but holds the labels {shown(value.levels)}. "
                "Convert it to numbers."
            )
        return value

    def labels(self, code: str) -> Labels:
        value = self[code]
        assert isinstance(value, Labels)
        return value

    def depends_on_other_rows(self, code: str) -> bool:
        """Return whether an expression, like I(x - x.mean()), differs on a row taken alone."""
        if not self.expressions[code].foreign:
            return False
        value = self[code]
        order = value.codes if isinstance(value, Labels) else value.values[:, 0]
        for i in (int(order.argmin()), int(order.argmax())):
            row = i if isinstance(self.rows, slice) else self.rows[i]
            try:
                alone = Sample(self.table, np.array([row, row]), self.expressions)[code]
            except DRInferenceError:
                return True
            if alone.row(0) != value.row(i):
                return True
        return False

    def convert(self, code: str, result: Any) -> Labels | Numbers:
        data = result.data if isinstance(result, Categories) else result
        if isinstance(data, Categories):
            return self.convert(code, Categories(data.data, result.contrast, result.levels))
        shape: Any = (len(data),) if isinstance(data, list) else getattr(data, "shape", ())
        if shape[:1] != (self.n,) or len(shape) > 2:
            raise FormulaError(f"{code} must give one value for each of the {self.n:,} rows used.")
        if len(shape) == 2 and result is data:
            if np.asarray(data).dtype.kind not in "fiub":
                raise FormulaError(f"{code} gives several columns, so they must all be numeric.")
            suffixes = tuple(f"[{j}]" for j in range(shape[1])) if shape[1] != 1 else ("",)
            return Numbers(np.asarray(data, dtype=float), suffixes)
        column = Column(code, as_series(data, code))
        if (missing := column.missing()).any():
            raise not_finite(code, missing)
        if isinstance(result, Categories):
            return as_labels(code, column.labels(slice(None)), result.contrast, result.levels)
        values = column.read(slice(None))
        if isinstance(values, pd.Categorical):
            return as_labels(code, values)
        if not isinstance(values, np.ndarray):
            raise date_error(self.expressions[code].column or code, values)
        return Numbers(values[:, None], ("[T.True]" if column.boolean else "",))


def as_labels(code: str, values: Any, contrast: Any = None, order: Any = None) -> Labels:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        values = values.astype(float, copy=False)
    codes, found = pd.factorize(values, sort=True)
    levels = pd.Index(np.asarray(found) if isinstance(found, pd.Categorical) else found)
    if order is None:
        return Labels(codes, levels, contrast)
    wanted = pd.Index(list(order) if np.iterable(order) else [order]).unique()
    if not levels.isin(wanted).all():
        raise DataError(
            f"{code} has the values {shown(levels[~levels.isin(wanted)])}, which are not in its "
            "levels=. Add them there, or leave those rows out with subset=."
        )
    wanted = wanted[wanted.isin(levels)]
    return Labels(wanted.get_indexer(levels)[codes], wanted, contrast)
