"""The labels of arms: those that stand for a missing value, and those that have no order."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.values import count, shown
from ..errors import DataError
from .reach import own_variables
from .sample import Sample
from .terms import Term, expressions_of

# What Stata, spreadsheets and programs write in an empty cell. "None" can name a real arm.
PLACEHOLDER = re.compile(r"[-.–—−_?*/\s]+|\.[a-z]|#?n[./]?a\.?|<na>|nan|null", re.IGNORECASE)


def check_labels(role: str, code: str, sample: Sample) -> None:
    """Refuse a placeholder that an expression takes for a label, unless the expression names it."""
    expression = sample.expressions[code]
    found = {}
    if own_variables(code, sample) == expression.variables:
        columns = {name: sample.table[name].values for name in expression.variables}
        found = {n: v[sample.rows] for n, v in columns.items() if isinstance(v, pd.Categorical)}
    elif sample.is_factor(code):
        labels = sample.labels(code)
        found = {code: pd.Categorical.from_codes(labels.codes, labels.levels)}
    for name, values in found.items():
        levels = [level for level in values.dropna().unique() if isinstance(level, str)]
        meant = expression.strings | ({"-", "−"} if "+" in levels else set())
        if junk := [v for v in levels if PLACEHOLDER.fullmatch(v.strip()) and v not in meant]:
            raise DataError(
                f"The {role} {code} takes {shown(junk)} in {name!r} for a label, in "
                f"{count(np.asarray(values.isin(junk)))}. If that marks a missing value, leave "
                f"those rows out with subset=, or read the file with na_values={junk!r}. "
                "If it is a real label, rename it."
            )


def unordered_arms(terms: Sequence[Term], sample: Sample) -> dict[str, tuple[str, ...]]:
    """Return the levels of each factor whose reference is only the first of its labels, sorted."""
    factors = {
        code: sample.labels(code) for code in expressions_of(terms) if sample.is_factor(code)
    }
    return {
        sample.expressions[code].factor_of or code: tuple(labels.levels)
        for code, labels in factors.items()
        if any(isinstance(level, str) for level in labels.levels)
        and not labels.ordered
        and getattr(labels.contrast, "reference", None) is None
    }
