"""Rows in independent clusters."""

import numpy as np
import pandas as pd

from ..design import Array, Design, constant_within
from ..effects import Effects
from .base import Sampling


class Clusters(Sampling):
    """Each of the C clusters is a unit, and intervals use t on C - 1 degrees of freedom."""

    def __init__(self, design: Design, effects: Effects, lost_share: float = 0) -> None:
        self.clusters = design.units
        # A fixed effect inside a cluster costs its score nothing. One that spans them costs a row.
        spanning = [f for f in design.absorb if not constant_within(self.clusters, f.codes)]
        super().__init__(design.w, lost_share + sum(f.count - 1 for f in spanning) / design.n)
        # A cluster that is one row with a dummy of its own says nothing, as with absorb=.
        self.count = max(len(pd.unique(self.clusters[~effects.singletons])), 2)
        self.df = self.count - 1

    def by_unit(self, rows: Array) -> Array:
        return np.apply_along_axis(lambda x: np.bincount(self.clusters, self.weights * x), -1, rows)

    def to_rows(self, units: Array) -> Array:
        return units[..., self.clusters]
