"""What a fit finds."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..design import Array
from .freedom import Freedom


class Adjustment(NamedTuple):
    """A step of ours that acted on a fit, and a sentence on it if its name does not say enough."""

    name: str
    note: str = ""


@dataclass(frozen=True, eq=False)
class Estimate:
    """θ averaged over the splits, with what each split gave. Its arrays are read-only."""

    params: Array  # (k,)
    cov: Array  # (k, k)
    influence: Array  # (n, k): about how much each row adds to params
    estimator_weights: Array  # (k, n): params - θ is about omega @ noise
    split_params: Array  # (splits, k)
    split_covs: Array  # (splits, k, k)
    lone: Array  # (k,): whether one unit carries the effect, and so hides its own noise in it
    freedom: Freedom
    adjustments: tuple[Adjustment, ...] = ()

    def __post_init__(self) -> None:
        for field in fields(self)[:-2]:
            getattr(self, field.name).setflags(write=False)

    @property
    def standard_errors(self) -> Array:
        return np.sqrt(np.diag(self.cov))

    @cached_property
    def df(self) -> Array:
        """The degrees of freedom of each effect's t, which are infinite for the normal."""
        return self.freedom.each(np.eye(len(self.params)))
