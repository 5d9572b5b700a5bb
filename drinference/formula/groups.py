"""Clusters and fixed effects, as groupings of the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array, Factor


def by_appearance(name: str, values: Any) -> Factor:
    """Number groups as they first appear, so that neither dtype nor spelling moves the folds."""
    return Factor(name, *pd.factorize(values))


def with_company(factors: Sequence[Factor]) -> Array:
    """Mark the rows that remain once those alone in a level are dropped, again and again."""
    keep = np.ones(len(factors[0].codes), dtype=bool)
    while True:
        before = np.count_nonzero(keep)
        for factor in factors:
            keep &= (np.bincount(factor.codes, keep) > 1)[factor.codes]
        if np.count_nonzero(keep) == before:
            return keep
