"""Reading null hypotheses as users write them, and writing them back."""

import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from patsy import DesignInfo, PatsyError

from ..design import Array, Design
from ..errors import OptionError
from .unavailable import no_coefficient


def read_values(value: Any, names: list[str]) -> Array:
    """Return one value for each treatment column, from a number, a vector, a dict or a Series."""
    given = value
    if isinstance(value, Mapping | pd.Series):
        labelled = _by_name(dict(value.items()), names)
        given = [labelled[name] for name in names if name in labelled]
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.shape not in [(), (len(names),)] or not np.isfinite(values).all():
        raise OptionError(
            f"value must be a finite number, or one for each of {', '.join(names)}. It was "
            f"{value!r}. For a hypothesis in words, or about only some effects, use wald_test()."
        )
    return np.full(len(names), values)


def read_restrictions(hypothesis: Any, design: Design) -> tuple[Array, Array]:
    """Return R and q of the hypothesis Rθ = q, from any form that statsmodels takes."""
    names = list(design.treatments.names)
    if hypothesis is None:
        return np.eye(len(names)), np.zeros(len(names))
    advice = (
        f'Write a string such as "{names[0]} = 0", a matrix R with a column for each of '
        f"{', '.join(names)}, or a pair (R, q)."
    )
    if not design.line:
        advice += " The intercept and the controls have no column."
    if isinstance(hypothesis, Number):
        raise OptionError(f"The hypothesis {hypothesis!r} names no effect. {advice}")
    try:
        constraint = DesignInfo(names).linear_constraint(_plain(hypothesis, names))
    except (PatsyError, IndexError, TypeError, ValueError) as error:
        if not design.line and (control := _control_named(hypothesis, design)):
            raise no_coefficient(control, names) from None
        raise OptionError(f"The hypothesis cannot be read: {error}\n{advice}") from None
    matrix, values = constraint.coefs, constraint.constants[:, 0]
    if not (np.isfinite(matrix).all() and np.isfinite(values).all() and matrix.any(axis=1).all()):
        raise OptionError(f"Each restriction needs finite numbers, and an effect. {advice}")
    for name in (name for name in design.spanned if matrix[:, names.index(name)].any()):
        raise OptionError(f"Earlier columns determine {name}, so it has no coefficient to test.")
    return matrix, values


def describe(matrix: Array, values: Array, names: list[str]) -> list[str]:
    """Write each row of Rθ = q as an equation."""
    equations = []
    for row, value in zip(matrix, values):
        terms = [
            ("- " if c < 0 else "+ ") + ("" if abs(c) == 1 else f"{abs(c):.10g} * ") + name
            for c, name in zip(row, names)
            if c
        ]
        # Adding zero turns -0 into 0.
        equations.append(f"{' '.join(terms).removeprefix('+ ')} = {value + 0.0:.10g}")
    return equations


def _by_name(labelled: dict[Any, Any], names: list[str]) -> dict[Any, Any]:
    for label in labelled:
        if label not in names:
            raise no_coefficient(label, names)
    return labelled


def _plain(hypothesis: Any, names: list[str]) -> Any:
    """Put labelled weights in the order of `names`, because patsy reads them by position."""
    if isinstance(hypothesis, tuple) and len(hypothesis) == 2 and np.ndim(hypothesis[0]):
        matrix = np.atleast_2d(_plain(hypothesis[0], names))
        return matrix, np.broadcast_to(np.ravel(hypothesis[1]), len(matrix))
    if isinstance(hypothesis, pd.Series):
        hypothesis = hypothesis.to_frame().T
    if isinstance(hypothesis, pd.DataFrame):
        if not isinstance(hypothesis.columns, pd.RangeIndex):
            _by_name(dict(hypothesis.items()), names)
            hypothesis = hypothesis.reindex(columns=names, fill_value=0)
        return hypothesis.to_numpy(dtype=float)
    return hypothesis


def _control_named(hypothesis: Any, design: Design) -> str | None:
    """Return a control, or the intercept, that the hypothesis mentions."""
    if isinstance(hypothesis, tuple) and hypothesis:
        hypothesis = hypothesis if isinstance(hypothesis[0], str) else hypothesis[0]
    labelled = isinstance(hypothesis, pd.Series | pd.DataFrame)
    text = str(list(hypothesis.keys()) if labelled else hypothesis)
    treatments = design.treatments.names
    controls = {*design.controls.names, *design.controls.terms, "Intercept", "const"}
    # Longest first, so that x is not found inside the treatment a:x.
    known = sorted({*treatments, *controls}, key=len, reverse=True)
    found = re.findall(rf"(?<!\w)(?:{'|'.join(map(re.escape, known))})(?!\w)", text)
    return next((name for name in found if name not in treatments), None)
