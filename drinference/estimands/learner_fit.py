"""How well the learners predicted, for the summary and the checks."""

from typing import NamedTuple

import numpy as np

from ..design import Array
from ..folds import Folds
from ..learners import Learner


class LearnerFit(NamedTuple):
    """How well a learner predicted one variable out of fold, net of any fixed effects."""

    role: str  # "outcome", "treatment" or "instrument"
    variable: str
    learner: str
    r2: float
    rmse: float
    members: dict[str, float]  # the weights of a stack
    residuals: Array  # (splits, n)
    is_probability: bool = False  # whether it predicts one, even under fixed effects

    @classmethod
    def of(
        cls, role: str, name: str, learner: Learner, values: Array, residuals: Array, w: Array
    ) -> "LearnerFit":
        mse = float(np.mean(w * residuals**2))
        r2 = 1 - mse / float(np.mean(w * (values - np.mean(w * values)) ** 2) or np.nan)
        return cls(role, name, learner.name, r2, mse**0.5, {}, residuals)


def by_split(values: Array, folds: Folds) -> Array:
    """Average the two halves' fits in each split, which is much like a fit on both."""
    return values.reshape(*values.shape[:-2], folds.splits, folds.copies, -1).mean(axis=-2)
