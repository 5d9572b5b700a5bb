"""Columns read as their few entries, so that a large factor needs no dense dummies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..design import Array
from .coding import Part, Recipe, matrix
from .sample import Sample


class SparseRecipe(NamedTuple):
    """An absorbed column: (recipe - usual) / unit."""

    recipe: Recipe
    usual: float
    unit: float


class Cells:
    """Finds the rows of each cell of a term's factors, by grouping the rows once for the term."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._factors: tuple[str, ...] = ()
        self._rows: dict[tuple[int, ...], Array] = {}
        self._others: tuple[Part, ...] | None = None
        self._product = np.empty(0)

    def entries(self, recipe: Recipe) -> tuple[Array, Array] | None:
        """Return the rows and values that are not zero, if the column has a dummy in it."""
        sample = self.sample
        dummies = [p for p in recipe.parts if p.contrast is None and sample.is_factor(p.code)]
        if not dummies:
            return None
        if (factors := tuple(part.code for part in dummies)) != self._factors:
            frame = pd.DataFrame({code: sample.labels(code).codes for code in factors})
            cells = frame.groupby(list(factors)).indices.items()
            self._factors, self._rows = factors, {tuple(np.ravel(k)): rows for k, rows in cells}
        if (others := tuple(p for p in recipe.parts if p not in dummies)) != self._others:
            self._others, self._product = others, matrix([Recipe((), others)], sample)[:, 0]
        rows = self._rows.get(tuple(part.position for part in dummies), np.empty(0, dtype=int))
        rows = rows[self._product[rows] != 0]
        return rows, self._product[rows]


def sparse_matrix(columns: Sequence[tuple[Array, Array]], n: int) -> sparse.csc_array:
    """Return the matrix whose columns have these rows and values."""
    if not columns:
        return sparse.csc_array((n, 0))
    rows, values = (np.concatenate(each) for each in zip(*columns))
    starts = np.cumsum([0, *(len(column[0]) for column in columns)])
    return sparse.csc_array((values, rows, starts), shape=(n, len(columns)))


def absorbed_matrix(recipes: Sequence[SparseRecipe], sample: Sample) -> sparse.csc_array:
    cells, columns = Cells(sample), []
    for recipe, usual, unit in recipes:
        entries = None if usual else cells.entries(recipe)
        if entries is None:
            column = matrix([recipe], sample)[:, 0] - usual
            entries = np.flatnonzero(column), column[column != 0]
        columns.append((entries[0], entries[1] / unit))
    return sparse_matrix(columns, sample.n)
