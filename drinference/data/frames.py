"""Frames of other libraries than pandas, eager or lazy, as narwhals reads them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from ..errors import DataError, OptionError

MASK = "__subset__"


def is_expression(value: Any) -> bool:
    """Say whether a value is a recipe for a column, such as pl.col("age") > 30."""
    return type(value).__name__ in ("Expr", "Expression")


def from_arrow(column: Any) -> pd.Series:
    if pa.types.is_dictionary(kind := column.type):  # older pyarrow converts only signed codes
        column = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return column.to_pandas(integer_object_nulls=True)  # floats would merge large ids


def from_series(series: Any) -> pd.Series:
    series = nw.from_native(series, series_only=True)
    if series.implementation.is_pandas():
        return series.to_native()
    if series.implementation.is_polars() and series.dtype == nw.Categorical:
        # polars sorts these as text, whatever their codes.
        return from_arrow(series.cast(nw.String).to_arrow()).astype("category")
    return from_arrow(series.to_arrow())


class Frame:
    """A lazy frame is read once, so that its rows line up, and only in the columns that are used.

    Those are the names that occur in some `texts`, or all of them if there are none.
    """

    def __init__(self, data: Any, texts: Iterable[str] | None, subset: Any = None) -> None:
        is_dask = hasattr(data, "npartitions")  # for which narwhals would need a plug-in
        self.names = list(data.columns) if is_dask else _wrapped(data).collect_schema().names()
        used = self.names if texts is None else _mentioned(self.names, texts) or self.names[:1]
        frame = _wrapped(data[used].compute() if is_dask else data)
        if is_expression(subset):
            frame, used = _with_mask(frame, subset), [*used, MASK]
        self._read = frame.select(used).collect() if isinstance(frame, nw.LazyFrame) else frame
        self.n, self.index = len(self._read), nw.maybe_get_index(self._read)
        self.mask = self[MASK] if is_expression(subset) else None

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self._read.columns:
            raise DataError(
                f"Column {name!r} of the lazy frame was not read, because the call does not spell "
                "its name out. Write the name itself, or collect the frame first."
            )
        return from_series(self._read.get_column(name))


def _wrapped(data: Any) -> Any:
    try:
        return nw.from_native(data)
    except TypeError:
        raise DataError(
            "data must be a frame of pandas, polars, pyarrow, Dask or DuckDB, or a dict of "
            f"columns, not a {type(data).__name__}."
        ) from None
    except nw.exceptions.DuplicateError:
        raise DataError("The data have two columns of one name. Rename or drop one.") from None


def _mentioned(names: list[str], texts: Iterable[str]) -> list[str]:
    def plain(text: Any) -> str:
        return unicodedata.normalize("NFKC", str(text).strip())

    text = plain(" ".join(texts))
    return [name for name in names if re.search(rf"(?<!\w){re.escape(plain(name))}(?!\w)", text)]


def _with_mask(frame: Any, subset: Any) -> Any:
    owner = frame if isinstance(subset, nw.Expr) else frame.to_native()
    try:
        frame = nw.from_native(owner.with_columns(subset.alias(MASK)))
        frame.collect_schema()
    except (AttributeError, TypeError):
        raise foreign_expression() from None
    except Exception as error:  # each library has its own classes
        raise OptionError(f"subset= cannot be computed: {error}") from None
    return frame


def foreign_expression() -> OptionError:
    return OptionError(
        "subset= takes pd.col() for a pandas frame and pl.col() for a polars one. Give a boolean "
        "mask, or filter the data first."
    )
