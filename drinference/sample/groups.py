"""Clusters and fixed effects, as groupings of the rows."""

from typing import Any

import pandas as pd

from ..design import Factor


def by_appearance(name: str, values: Any) -> Factor:
    """Number groups as they first appear, so that neither dtype nor spelling moves the folds."""
    return Factor(name, *pd.factorize(values))


def largest_first(factor: Factor) -> tuple[int, bytes]:
    """Return a key to sort by, in which the rows break a tie, since the names must not."""
    return -factor.count, factor.codes.tobytes()
