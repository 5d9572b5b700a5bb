"""The user's data, of whatever kind, as named columns that are read only when needed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array
from ..errors import DataError, FormulaError
from .frames import Frame, from_arrow, from_series, is_expression
from .values import Column, shown, spelt


def as_series(vector: Any, what: str) -> pd.Series:
    """Return any one-dimensional container as a Series, without copying where possible."""
    if isinstance(vector, pd.Series):
        if not isinstance(vector.dtype, pd.ArrowDtype):
            return vector
        return from_arrow(vector.array.__arrow_array__()).set_axis(vector.index)
    if is_expression(vector) or hasattr(vector, "sql_query"):
        raise DataError(f"{what} takes a column's name or its values, and no lazy expression.")
    library = type(vector).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(vector, "type"):
        return from_arrow(vector)
    if library in ("polars", "narwhals") and len(getattr(vector, "shape", ())) == 1:
        return from_series(vector)
    if not isinstance(vector, pd.Index | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        vector = np.asarray(vector, dtype=object if isinstance(vector, list | tuple) else None)
        vector = vector[:, 0] if vector.shape[1:] == (1,) else vector
    if vector.ndim != 1:
        raise DataError(f"{what} must have one value in each row, but has shape {vector.shape}.")
    return pd.Series(vector, copy=False)


def aligned(vector: Any, what: str, n: int, index: pd.Index | None) -> pd.Series:
    """Return a vector in the order of the data: a Series by its index, and others by position."""
    series = as_series(vector, what)
    if index is None or not isinstance(vector, pd.Series) or series.index.equals(index):
        if len(series) != n:
            raise DataError(
                f"{what} has {len(series):,} values, but the data have {n:,} rows. "
                "Give one value for each row, including rows that will be dropped."
            )
        return series
    advice = "Give it the index of the data, or pass .to_numpy() if it is in their order."
    if not series.index.is_unique or (len(series) == n and not index.is_unique):
        raise DataError(f"{what} cannot be matched by an index with repeated labels. {advice}")
    same_depth = series.index.nlevels == index.nlevels
    positions = series.index.get_indexer(index) if same_depth else np.full(n, -1)
    if (positions < 0).any():
        raise DataError(f"{what} has no value for the rows {shown(index[positions < 0])}. {advice}")
    return series.iloc[positions]


class Table:
    """Columns by name. `index` is None for data that have no row labels.

    `texts` and `subset` say what to read of a lazy `Frame`.
    """

    def __init__(self, data: Any, texts: Iterable[str] | None = None, subset: Any = None) -> None:
        self.data = self._columns = data
        self.mask: pd.Series | None = None  # what `subset` picks, if only the frame can compute it
        self.index: pd.Index | None = None
        if isinstance(data, pd.DataFrame):
            labels, self.index, self.n = data.columns.tolist(), data.index, len(data)
        elif isinstance(data, Mapping):
            labels = list(data)
            indexes = (value.index for value in data.values() if isinstance(value, pd.Series))
            self.index = next(indexes, None)
            self.n = len(as_series(data[labels[0]], f"Column {labels[0]!r}")) if labels else 0
            self.n = self.n if self.index is None else len(self.index)
        elif isinstance(data, np.ndarray) and data.dtype.names:
            labels, self.n = list(data.dtype.names), len(data)
        else:
            self._columns = frame = Frame(data, texts, subset)
            labels, self.n, self.index, self.mask = frame.names, frame.n, frame.index, frame.mask
        self.labels: dict[str, list[Any]] = {}
        for label in labels:
            self.labels.setdefault(str(label).strip(), []).append(label)
        # A panel is often indexed by the very columns that absorb= and cluster= name.
        levels = [] if self.index is None else self.index.names
        self.levels = [name for name in levels if isinstance(name, str)]
        self.columns: dict[str, Column] = {}
        self.time: str | None = None  # with `unit`, the columns by which lag() finds its rows
        self.unit: str | None = None

    def row_labels(self, rows: Array | slice) -> pd.Index:
        return (pd.RangeIndex(self.n) if self.index is None else self.index)[rows]

    def find(self, name: str) -> str | None:
        """Return the column that a name refers to, if any."""
        name = name.strip()
        if name in self.labels or name in self.columns or name in self.levels:
            return name
        if name.isascii():
            return None
        # Python normalises identifiers, so that the µ in a formula is not the µ in a header.
        normal = unicodedata.normalize("NFKC", name)
        return next((n for n in self.labels if unicodedata.normalize("NFKC", n) == normal), None)

    def add(self, name: str, vector: Any, what: str) -> str:
        """Hold a vector as one more column, and return the name that it goes by."""
        while self.find(name):
            name += "_"
        self.columns[name] = Column(name, aligned(vector, what, self.n, self.index))
        return name

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            self.columns[name] = Column(name, self.series(name))
        return self.columns[name]

    def series(self, name: str) -> pd.Series:
        found = self.find(name)
        if found is None:
            if parts := self.parts(name):
                return self._cells(parts)
            raise self.unknown(name)
        if found not in self.labels and self.index is not None:
            return pd.Series(self.index.get_level_values(found))
        if len(self.labels[found]) > 1:
            raise DataError(
                f"The data have {len(self.labels[found])} columns named {name!r}. "
                "Rename or drop all but one."
            )
        column = self._columns[self.labels[found][0]]
        return aligned(column, f"Column {name!r}", self.n, self.index)

    def parts(self, name: str) -> list[str]:
        """Return the columns of a name such as "origin:destination", or none for any other."""
        found = [] if self.find(name) else [self.find(part) for part in re.split("[:^]", name)]
        return list(filter(None, found)) if all(found) else []

    def _cells(self, names: list[str]) -> pd.Series:
        """Return each row's combination of some columns' labels, as a tuple."""
        frame = pd.DataFrame({name: self[name].labels(slice(None)) for name in names})
        codes = frame.groupby(list(frame), observed=True, sort=False).ngroup().fillna(-1)
        first = frame[(codes >= 0) & ~codes.duplicated()]
        levels = pd.Index(list(first.itertuples(index=False, name=None)), tupleize_cols=False)
        return pd.Series(pd.Categorical.from_codes(codes.astype(int), levels))

    def unknown(self, name: str, where: str = "") -> FormulaError:
        """Return the error for a name that is no column, with the nearest name."""
        names = list(self.labels)
        lowered = {label.lower(): label for label in names}
        close = difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=0.6)
        if close:
            advice = f"Did you mean {spelt(lowered[close[0]])}?"
        else:
            advice = f"The columns are {shown(names, 12)}."
        return FormulaError(f"The data have no column {name!r}{where}. {advice}")
