"""New rows, coded as the rows of a fit were."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.table import Table, aligned
from ..data.values import count, shown
from ..design import Array, Design, Factor
from ..errors import DataError, FormulaError
from ..formula.cells import SparseRecipe, absorbed_matrix
from ..formula.coding import Recipe, matrix
from ..formula.expressions import Expression
from ..formula.functions import Categories
from ..formula.sample import Labels, Sample, convert
from ..sample.absorb import Absorb
from ..sample.rows import read_offsets


@dataclass(frozen=True)
class NewRows:
    """The arrays hold the complete rows only. `index` and `complete` cover all the rows given."""

    treatments: Array
    controls: Array
    absorbed: sparse.csc_array
    absorb: tuple[Factor, ...]
    offset: Array
    index: pd.Index
    complete: Array

    @classmethod
    def of(cls, design: Design) -> "NewRows":
        """Return the rows that were fitted."""
        offset = design.offset_or_zero
        columns = design.treatments.values, design.controls.values, design.absorbed.values
        return cls(
            *columns, design.absorb, offset, pd.RangeIndex(design.n), np.ones(design.n, bool)
        )


@dataclass(frozen=True)
class Encoder:
    """What a fit keeps of its formula and its rows. It holds none of the data."""

    formula: str | None
    given_index: pd.Index | None
    n_given: int
    rows: Array
    expressions: dict[str, Expression]
    levels: dict[str, pd.Index]  # of each expression that is a factor
    treatments: tuple[Recipe, ...]
    controls: tuple[Recipe, ...]
    absorbed: tuple[SparseRecipe, ...]
    absorb: dict[Absorb, pd.Index]  # with the levels of each
    left_out: dict[Absorb, pd.Index]  # the levels whose rows said nothing, and were dropped
    offsets: tuple[str, ...]  # the expressions inside offset()
    unrepeatable: tuple[str, ...]  # expressions whose value depends on the other rows
    array_columns: tuple[str, ...] = ()  # the meaning of a bare array's columns, with no formula

    @property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        index = pd.RangeIndex(self.n_given) if self.given_index is None else self.given_index
        return index if np.array_equal(self.rows, np.arange(self.n_given)) else index[self.rows]

    @property
    def variables(self) -> list[str]:
        """The columns of the data that new rows must have."""
        return list(dict.fromkeys(v for each in self.expressions.values() for v in each.variables))

    def align(self, vector: Any, what: str) -> Array:
        """Return the entries of a user's per-row vector that belong to the rows used."""
        labelled = isinstance(vector, pd.Series) and self.given_index is not None
        if labelled and len(vector) < self.n_given:
            series = aligned(vector, what, len(self.rows), self.index)
        else:
            series = aligned(vector, what, self.n_given, self.given_index).iloc[self.rows]
        if series.hasnans:
            raise DataError(f"{what} is missing in {count(series.isna())}. Give each row a value.")
        return series.to_numpy(copy=True)

    def widened(self, values: Any) -> Any:
        """Give a vector for the rows used, which statsmodels takes, a gap at each other row."""
        if isinstance(values, list | tuple) and len(values) == 2:
            return [self.widened(each) for each in values]
        if np.ndim(values) == 0 or len(values) != len(self.rows) or len(values) == self.n_given:
            return values
        frame = pd.DataFrame(values)
        if isinstance(values, pd.Series | pd.DataFrame) and not frame.index.equals(self.index):
            return values
        frame = frame.set_axis(self.rows)
        frame = frame[~frame.index.duplicated()].reindex(range(self.n_given))
        return frame if self.given_index is None else frame.set_axis(self.given_index)

    def encode(self, newdata: Any, **scales: Any) -> NewRows:
        """Code new rows. `scales` has their offset or exposure: a number, a name or a vector."""
        if self.unrepeatable:
            raise FormulaError(
                f"{self.unrepeatable[0]} depends on the other rows, so new rows cannot be coded as "
                "the fitted ones were. Use center() or standardize(), which remember the data "
                "fitted, or store it as a column."
            )
        texts = self.variables
        table = Table(
            self.named(newdata), texts + [v for v in scales.values() if isinstance(v, str)]
        )
        sample = Sample(table, np.arange(table.n), self.expressions)
        names = {role: self.column(table, role, value) for role, value in scales.items()}
        complete, index = ~sample.incomplete(), table.row_labels(slice(None))
        for name in names.values():
            complete &= ~table[name].missing()
        for each, levels in self.left_out.items():
            if complete.any():
                complete[complete] = ~each.among(levels, sample.narrowed(complete))
        if not complete.any():
            treatments, controls = (np.empty((0, len(r))) for r in (self.treatments, self.controls))
            absorbed = sparse.csc_array((0, len(self.absorbed)))
            return NewRows(treatments, controls, absorbed, (), np.empty(0), index, complete)
        sample = sample.narrowed(complete)
        for code in self.expressions:
            self.match(code, sample)
        absorb = tuple(each.like(levels, sample) for each, levels in self.absorb.items())
        treatments, controls = matrix(self.treatments, sample), matrix(self.controls, sample)
        absorbed = absorbed_matrix(self.absorbed, sample)
        offset = sum(read_offsets(sample, self.offsets, **names).values(), np.zeros(sample.n))
        return NewRows(treatments, controls, absorbed, absorb, offset, index, complete)

    def as_given(self, columns: Any) -> NewRows:
        """Return rows that already hold the treatment columns, in their order."""
        values = np.array(columns, dtype=float, ndmin=2)
        values = values.T if len(self.treatments) == 1 == len(values) else values
        if values.shape[1:] != (len(self.treatments),):
            names = shown([recipe.name for recipe in self.treatments])
            raise DataError(f"The rows have shape {values.shape}, but need the columns {names}.")
        n = len(values)
        index = columns.index if isinstance(columns, pd.DataFrame) else pd.RangeIndex(n)
        nothing = values[:, :0], sparse.csc_array((n, 0)), ()
        return NewRows(values, *nothing, np.zeros(n), index, np.ones(n, dtype=bool))

    @staticmethod
    def column(table: Table, role: str, value: Any) -> str:
        if isinstance(value, str):
            return value
        return table.add(role, value if np.ndim(value) else np.full(table.n, value), f"{role}=")

    def named(self, newdata: Any) -> Any:
        needed = set(self.variables)
        if (
            isinstance(newdata, pd.Series)
            and needed == {newdata.name}
            and newdata.name not in newdata
        ):
            return newdata.to_frame()
        if isinstance(newdata, pd.Series):  # one row, as df.iloc[0] or df.mean() gives
            return newdata.to_frame().T
        if isinstance(newdata, dict):  # a scalar holds for every row
            n = max((len(value) for value in newdata.values() if np.ndim(value)), default=1)
            return {name: v if np.ndim(v) else [v] * n for name, v in newdata.items()}
        if self.array_columns and isinstance(newdata, np.ndarray | list):
            values = np.atleast_2d(newdata)
            if values.shape[1:] != (len(self.array_columns),):
                raise DataError(
                    f"The new data have shape {values.shape}, but need {len(self.array_columns)} "
                    f"columns, the treatments and then the controls: {shown(self.array_columns)}."
                )
            return dict(zip(self.array_columns, values.T))
        return newdata

    def match(self, code: str, sample: Sample) -> None:
        """Make the sample read an expression as the fit did, whatever its dtype is now."""
        name, levels = self.expressions[code].column, self.levels.get(code)
        if name:
            column = sample.table[name]
            if levels is not None:
                sample.kept[code] = convert(code, column, sample.rows, Categories(None))
            elif column.text:
                sample.kept[code] = convert(code, column, sample.rows, numeric=True)
        if levels is None:
            sample.numbers(code)
            return
        new = sample.kept.get(code) or sample[code]
        if not isinstance(new, Labels):
            raise DataError(f"{code} gave the labels {shown(levels)} in the fit, but now numbers.")
        known = levels.astype(object).get_indexer(new.levels.astype(object))
        if (known < 0).any():
            raise DataError(
                f"{code} has the level {shown(new.levels[known < 0])}, which is not among the rows "
                f"fitted. Their levels are {shown(levels)}. Leave out the rows with other levels."
            )
        sample.kept[code] = Labels(known[new.codes], levels)
