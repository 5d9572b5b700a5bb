"""Designs from arrays, Series and frames, with no formula."""

from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from ..data.table import Table, as_series
from ..design import Design
from ..errors import DataError
from ..formula.terms import Model, Term
from ..sample.keywords import read_keywords
from .build import assemble
from .encoder import Encoder


def design_from_arrays(
    endog: Any,
    treatments: Any,
    controls: Any,
    *,
    instruments: Any = None,
    subset: Any = None,
    missing: str = "drop",
    family: str | None = None,
    **about_rows: Any,
) -> tuple[Design, Encoder]:
    """Return the design in which each column given is a term. Series are matched by index."""
    given = {
        "endog": named_columns(endog, "y"),
        "treatments": named_columns(treatments, "a"),
        "controls": named_columns(controls, "x"),
        "instruments": named_columns(instruments, "z"),
    }
    if len(given["endog"]) != 1 or not given["treatments"]:
        raise DataError("endog must have exactly one column, and treatments at least one.")
    data: dict[str, Any] = {}
    terms: dict[str, list[Term]] = {role: [] for role in given}
    for role, columns in given.items():
        for name, vector in columns:
            if (name,) in terms[role]:
                raise DataError(f"{role} has two columns named {name!r}. Rename or drop one.")
            # A column given in two roles keeps one name, so that the checks see it in both.
            while name in data and not as_series(vector, name).equals(as_series(data[name], name)):
                name += "_"
            data[name] = vector
            terms[role].append((name,))
    # A column of ones, and no controls, is how statsmodels' own OLS(y, X) is called.
    ones = any(np.ndim(v) == 1 and np.all(np.asarray(v) == 1) for _, v in given["treatments"])
    model = Model(
        terms["endog"][0][0],
        tuple(terms["treatments"]),
        tuple(terms["controls"]),
        tuple(terms["instruments"]),
    )
    if ones and controls is None and instruments is None:
        model = Model(model.outcome, (), model.treatments, every_term=True, constant=False)
    table, subset = Table(data), subset(data) if callable(subset) else subset
    keywords = read_keywords(table, **about_rows)
    return assemble(None, model, table, keywords, EvalEnvironment([]), subset, missing, family)


def named_columns(values: Any, letter: str) -> list[tuple[str, Any]]:
    """Return each column with its own name, or else with one made from the letter."""
    if values is None:
        return []
    if isinstance(values, str):
        raise DataError(f"With no formula, give the values themselves, not the name {values!r}.")
    if isinstance(values, pd.DataFrame | dict):
        columns = list(values.items())
    elif hasattr(values, "schema"):
        table = Table(values)
        columns = [(name, table.series(name)) for name in table.labels]
    elif np.ndim(values) == 2:
        columns = [(None, column) for column in np.asarray(values).T]
    else:
        columns = [(getattr(values, "name", None), values)]
    numbered = len(columns) > 1 or letter == "x"
    return [
        (name.strip() if isinstance(name, str) and name.strip() else letter + str(j) * numbered, v)
        for j, (name, v) in enumerate(columns, start=1)
    ]
