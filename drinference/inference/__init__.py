"""From any estimand's per-row scores to an estimate, its covariance and its tests."""

from .estimate import Adjustment, Estimate
from .inversion import score_set
from .score import Estimand, Score
from .solve import moments, pool, root, solve, test

__all__ = [
    "Adjustment",
    "Estimand",
    "Estimate",
    "Score",
    "moments",
    "pool",
    "root",
    "score_set",
    "solve",
    "test",
]
