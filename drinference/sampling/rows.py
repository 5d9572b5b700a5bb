"""Independent rows."""

import numpy as np

from ..design import Array
from .base import Sampling


class IndependentRows(Sampling):
    """Each row is a unit, and intervals use the normal distribution."""

    df = np.inf

    def __init__(self, weights: Array, lost_share: float = 0) -> None:
        super().__init__(weights, lost_share)
        self.count = len(weights)

    def by_unit(self, rows: Array) -> Array:
        return self.weights * rows

    def to_rows(self, units: Array) -> Array:
        return units
