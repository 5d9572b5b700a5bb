"""The values of a formula's expressions on chosen rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import Table
from ..data.values import Column, date_error, not_finite, shown
from ..design import Array
from ..errors import DataError
from .evaluation import Computed, evaluate
from .expressions import Expression
from .functions import Categories

TRUE = "[T.True]"


@dataclass(frozen=True)
class Labels:
    """A factor's value: each row's position among the levels, all of which are in use."""

    codes: Array
    levels: pd.Index
    contrast: Any = None
    ordered: bool = False  # whether the user gave the levels their order
    listed: bool = False  # whether that was in the formula, by levels=


@dataclass(frozen=True)
class Numbers:
    """A numeric value, with a suffix for the name of each of its columns."""

    values: Array  # (n, columns)
    suffixes: tuple[str, ...] = ("",)


class Sample:
    """Expressions computed on the rows of `subset`, and read on those that are then kept.

    Plain numeric columns are never held, which would copy the data.
    """

    def __init__(self, table: Table, rows: Array, expressions: Mapping[str, Expression]) -> None:
        self.table, self.expressions, self.positions, self.n = table, expressions, rows, len(rows)
        whole = self.n == table.n and np.array_equal(rows, np.arange(self.n))
        self.rows: Array | slice = slice(None) if whole else rows  # of the table
        self.subset = self.rows  # the rows that functions see
        self.among: Array | slice = slice(None)  # where the kept rows are among those
        self.computed: dict[str, Computed] = {}
        self.kept: dict[str, Labels | Numbers] = {}
        self.apart: dict[str, bool] = {}  # whether an expression is a variable in itself

    def narrowed(self, keep: Array) -> "Sample":
        """Return the marked rows, with the values that the functions have already given them."""
        if keep.all():
            return self
        sample = Sample(self.table, self.positions[keep], self.expressions)
        sample.subset, sample.computed = self.subset, self.computed
        sample.among = np.flatnonzero(keep) if isinstance(self.among, slice) else self.among[keep]
        return sample

    def compute(self, code: str) -> Computed:
        if code not in self.computed:
            self.computed[code] = evaluate(self.expressions[code], self.table, self.subset)
        return self.computed[code]

    def missing(self, code: str) -> Array:
        if name := self.expressions[code].column:
            return self.table[name].missing()[self.rows]
        return self.compute(code).missing[self.among]

    def incomplete(self) -> Array:
        marks = np.zeros(self.n, dtype=bool)
        for code in self.expressions:
            marks |= self.missing(code)
        return marks

    def plain(self, code: str) -> Column | None:
        """Return the numeric column that an expression merely names, if it does."""
        name = self.expressions[code].column
        column = self.table[name] if name else None
        return column if column and isinstance(column.values, np.ndarray) else None

    def is_factor(self, code: str) -> bool:
        return not self.plain(code) and isinstance(self[code], Labels)

    def is_boolean(self, code: str) -> bool:
        """Return whether a value, which is held as 0 and 1, is to be coded as a factor."""
        return not self.is_factor(code) and self.suffixes(code) == (TRUE,)

    def suffixes(self, code: str) -> tuple[str, ...]:
        if column := self.plain(code):
            return (TRUE if column.boolean else "",)
        return self.numbers(code).suffixes

    def __getitem__(self, code: str) -> Labels | Numbers:
        if code not in self.kept:
            if column := self.plain(code):
                return Numbers(column.read(self.rows)[:, None], self.suffixes(code))
            self.kept[code] = self.read(code)
        return self.kept[code]

    def array(self, code: str) -> Array:
        """Return a value as it is held: a factor's codes, or else its columns of numbers."""
        value = self[code]
        return value.codes if isinstance(value, Labels) else value.values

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

    def read(self, code: str) -> Labels | Numbers:
        if name := self.expressions[code].column:
            return convert(code, self.table[name], self.rows)
        value = self.compute(code)
        if (undefined := value.undefined[self.among]).any():
            raise not_finite(code, undefined)
        if isinstance(value.data, Column):
            return convert(code, value.data, self.among, value.declared)
        width = value.data.shape[1]
        suffixes = tuple(f"[{j}]" for j in range(width)) if width != 1 else ("",)
        return Numbers(value.data[self.among], suffixes)


def convert(
    code: str,
    column: Column,
    rows: Array | slice,
    declared: Categories | None = None,
    numeric: bool = False,
) -> Labels | Numbers:
    if declared:
        return as_labels(code, column.labels(rows), declared.contrast, declared.levels)
    values = column.read(rows, numeric)
    if isinstance(values, pd.Categorical):
        return as_labels(code, values)
    if not isinstance(values, np.ndarray):
        raise date_error(column, values)
    return Numbers(values[:, None], (TRUE if column.boolean else "",))


def as_labels(code: str, values: Any, contrast: Any = None, order: Any = None) -> Labels:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        values = values.astype(float, copy=False)
    codes, found = pd.factorize(values, sort=True)
    levels = pd.Index(np.asarray(found) if isinstance(found, pd.Categorical) else found)
    if order is None:
        return Labels(codes, levels, contrast, _is_ordered(values))
    wanted = pd.Index(list(order) if np.iterable(order) else [order]).unique()
    if not levels.isin(wanted).all():
        raise DataError(
            f"{code} has the values {shown(levels[~levels.isin(wanted)])}, which are not in its "
            "levels=. Add them there, or leave those rows out with subset=."
        )
    wanted = wanted[wanted.isin(levels)]
    return Labels(wanted.get_indexer(levels)[codes], wanted, contrast, ordered=True, listed=True)


def _is_ordered(values: Any) -> bool:
    """Categories that are merely sorted are what pandas makes of any text."""
    if not isinstance(values, pd.Categorical):
        return False
    return bool(values.ordered) or not values.categories.is_monotonic_increasing
