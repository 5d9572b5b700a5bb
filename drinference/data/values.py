"""One column of any dtype, turned into numbers or labels."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.io.stata import StataMissingValue

from ..design import Array
from ..errors import DataError

FILL = 1e12  # times the spread of a column's other values, of which four digits are then left
MANY_LABELS = 100_000  # past this they are identifiers, whose order is slow to find and unused
NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
DATES = {"date", "datetime", "datetime64"}
# Numbers as they are typed or displayed, such as 1,5 or $1 200 or (3.5) or 12%.
DISPLAYED = re.compile(r"[-+−–(<>'$€£¥\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)%$€£\s]*")
WRITTEN_DATE = re.compile(
    r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})([ T]\d\d?:\d.*)?"
)


class Column:
    """A column's values: a numpy array of numbers, a Categorical of labels, or dates."""

    def __init__(self, name: str, series: pd.Series, computed: bool = False) -> None:
        self.name = name
        self.as_factor = f"C({name if computed else spelt(name)})"  # for advice
        self.text = False  # labels that the user has not declared to be categories
        self.whole = series.dtype.kind in "iu"
        self.boolean = series.dtype.kind == "b"
        self.absent: Array | None = None  # the missing values of integers, which have no NaN
        self.values: Any
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
            self.values = series.to_numpy()
        elif self.whole:
            self.absent = series.isna().to_numpy()
            self.values = series.to_numpy(dtype=f"{series.dtype.kind}8", na_value=0)
        elif series.dtype.kind in "fb":
            self.values = series.to_numpy(dtype=float, na_value=np.nan)
        elif isinstance(series.dtype, pd.CategoricalDtype):
            levels = series.dtype.categories
            blank = np.array([isinstance(v, str) and not v.strip() for v in levels.tolist()], bool)
            self.values = series.array.set_categories(levels[~blank])
        elif series.dtype.kind in "mM":
            self.values = series.array
        else:
            self.values = self.from_objects(series)

    def from_objects(self, series: pd.Series) -> Any:
        if infer_dtype(series) in ("mixed", "mixed-integer"):
            series = series.mask([isinstance(value, StataMissingValue) for value in series])
        try:
            codes, found = pd.factorize(series)
        except (TypeError, NotImplementedError):
            raise DataError(
                f"Column {self.name!r} holds lists or other containers. Give one value in each row."
            ) from None
        uniques = np.asarray(found, dtype=object)
        kind = infer_dtype(uniques)
        if kind == "integer" and (whole := pd.Index(uniques.tolist())).dtype.kind in "iu":
            self.whole, self.absent = True, codes < 0
            return whole.to_numpy()[codes]
        if kind in NUMBERS:
            self.boolean = kind == "boolean"
            return np.append(uniques.astype(float), np.nan)[codes]
        if kind in ("period", "timedelta"):
            return pd.array(series.astype(object).tolist())
        if kind in DATES:
            return pd.to_datetime(series.astype(object), utc=kind != "date").array
        if kind == "complex":
            raise DataError(f"Column {self.name!r} holds complex numbers. Take their real part.")
        # Spaces around a label are never meant, and a blank cell is a missing one.
        stripped = np.array([str(value).strip() or None for value in uniques], dtype=object)
        merged, labels = pd.factorize(stripped, sort=len(stripped) <= MANY_LABELS)
        self.text = True
        return pd.Categorical.from_codes(np.append(merged, -1)[codes], pd.Index(labels, object))

    def missing(self) -> Array:
        return np.asarray(pd.isna(self.values)) if self.absent is None else self.absent

    def infinite(self) -> Array:
        floats = isinstance(self.values, np.ndarray) and self.values.dtype.kind == "f"
        return np.isinf(self.values) if floats else np.zeros(len(self.values), dtype=bool)

    def labels(self, rows: Array | slice) -> Any:
        """Return rows as they are, for use as categories."""
        values = self.values[rows]
        if self.boolean:
            return pd.array(values, "boolean") if np.isnan(values).any() else values.astype(bool)
        if self.absent is not None and self.absent[rows].any():
            return pd.arrays.IntegerArray(values, self.absent[rows])
        return values

    def read(self, rows: Array | slice, numeric: bool = False) -> Any:
        """Return rows as float64 where they are numbers, and refuse spoilt numbers."""
        values = self.values[rows]
        if isinstance(values, np.ndarray):
            self.check_digits(values)
            values = values.astype(float, copy=False)
            return values if self.absent is None else np.where(self.absent[rows], np.nan, values)
        if not self.text:
            if isinstance(values, pd.Categorical):
                self.check_partly_labelled(values.categories)
            return values
        some_rows = not isinstance(rows, slice)
        return self.from_text(values.remove_unused_categories() if some_rows else values, numeric)

    def check_partly_labelled(self, levels: pd.Index) -> None:
        """Refuse what read_stata makes of numbers, some of which have a value label."""
        if len(levels) > 2 and infer_dtype(levels) in ("mixed", "mixed-integer"):
            text = np.array([isinstance(level, str) for level in levels])
            if text.any() and infer_dtype(levels[~text].tolist()) in NUMBERS:
                raise DataError(
                    f"Column {self.name!r} has the labels {shown(levels[text])} among numbers "
                    f"such as {shown(levels[~text], 3)}. For the numbers, read a Stata file with "
                    f"convert_categoricals=False. If they are categories, write "
                    f"{self.as_factor}."
                )

    def check_digits(self, values: Array) -> None:
        """Refuse whole numbers, such as long ids, that would merge as floats."""
        long = values.dtype.kind in "iu" and values.max(initial=0) > 2**53
        if long and len(pd.unique(values.astype(float))) < 0.9 * len(pd.unique(values)):
            raise DataError(
                f"Column {self.name!r} holds numbers such as {shown(values, 2)}, which have too "
                f"many digits to compute with. If they are ids, write C({spelt(self.name)}) or "
                "give them to absorb=. If they are amounts, subtract the least of them."
            )

    def from_text(self, values: pd.Categorical, numeric: bool) -> Any:
        labels = values.categories
        some = labels[:: len(labels) // 1000 + 1]
        if len(labels) > MANY_LABELS and all(label[0].isalpha() for label in some):
            return values
        numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), dtype=float)
        parsed = ~np.isnan(numbers)
        wrap = f"If they are categories, write {self.as_factor}."
        if parsed.all():
            if numeric or (numbers != numbers.round()).any():
                return np.append(labels.to_numpy().astype(float), np.nan)[values.codes]
            if len(labels) > 2:
                unused = self.values.categories.difference(labels)
                stray = unused[np.isnan(pd.to_numeric(unused, errors="coerce"))]
                cause = f" It is text because of {shown(stray)}." if len(stray) else ""
                raise DataError(
                    f"Column {self.name!r} holds whole numbers as text, such as {shown(labels)}, "
                    f"which may be amounts or codes.{cause} Convert amounts with "
                    f"pd.to_numeric(..., errors='coerce'). {wrap}"
                )
            return values
        if 2 * sum(bool(WRITTEN_DATE.fullmatch(label)) for label in some) > len(some):
            raise date_error(self, labels)
        is_number = parsed[values.codes[values.codes >= 0]]
        in_most_rows = 2 * np.count_nonzero(is_number) > len(is_number)
        if in_most_rows or 2 * sum(bool(DISPLAYED.fullmatch(label)) for label in some) > len(some):
            raise DataError(
                f"Column {self.name!r} looks numeric, but has text that is not a number in "
                f"{count(~is_number)}: {shown(labels[~parsed])}. Correct them, or read the file "
                f"with na_values=, decimal= or thousands=. {wrap}"
            )
        if len(some) == len(labels):  # any more labels than that are identifiers
            self.check_spellings(labels, f"write {self.as_factor}")
        return values

    def check_groups(self, rows: Array | slice) -> None:
        """Refuse labels of units or clusters that may be one group, spelled in two ways."""
        if self.text and len(self.values.categories) <= MANY_LABELS:
            labels = self.values[rows].remove_unused_categories().categories
            self.check_spellings(labels, 'convert it with .astype("category")')

    def check_spellings(self, labels: pd.Index, declare: str) -> None:
        seen: dict[str, str] = {}
        for label in labels:
            plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
            if seen.setdefault(plain, label) != label:
                raise DataError(
                    f"Column {self.name!r} has the labels {seen[plain]!a} and {label!a}, which "
                    "differ only in case, spacing, encoding or a full stop. Spell them alike. "
                    f"If they are different categories, {declare}."
                )


def date_error(column: Column, values: Any) -> DataError:
    return DataError(
        f"{column.name!r} holds dates or times, such as {shown([str(v) for v in values[:3]])}. "
        f"Convert them to a number, such as the year or the days since a start, or write "
        f"{column.as_factor} for one category each."
    )


def check_fill(name: str, column: Array) -> None:
    """Refuse a value, such as netCDF's 1e20 for missing, beside which the rest are rounding."""
    if max(column.max(), -column.min()) < FILL or len(values := np.unique(column)) < 3:
        return
    middle = values[np.argsort(abs(values))[(len(values) - 1) // 2]]
    spread = len(values) * np.quantile(np.diff(values), 0.5, method="lower")
    if (far := abs(column - middle) > FILL * max(spread, 1e-9 * abs(middle))).any():
        raise DataError(
            f"{name} is {shown(np.unique(column[far]))} in {count(far)}, which is so far from its "
            "other values that their differences are lost to rounding. If that marks a missing "
            "value, replace it with NaN. If it is real, take logs."
        )


def not_finite(name: str, marks: Array) -> DataError:
    return DataError(
        f"{name} is infinite or undefined in {count(marks)}, as the log of zero or of a negative "
        "number would be. Correct those values, set them to NaN in the data so that the rows are "
        "dropped, or leave them out with subset=."
    )


def spelt(name: str) -> str:
    """Return a column's name as a formula must write it."""
    return name if name.isidentifier() else f"Q({name!r})"


def shown(values: Any, most: int = 5) -> str:
    """Return the first few values, for a message."""
    first = [value.item() if isinstance(value, np.generic) else value for value in values[:most]]
    return ", ".join(map(repr, first)) + (", ..." if len(values) > most else "")


def count(marks: Array) -> str:
    """Return the number of marked rows, for a message."""
    total = np.count_nonzero(marks)
    return "1 row" if total == 1 else f"{total:,} rows"
