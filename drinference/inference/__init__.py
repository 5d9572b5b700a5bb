"""From any estimand's per-row scores to an estimate, its covariance and its tests."""

from .bands import pointwise
from .estimate import Adjustment, Estimate
from .freedom import Freedom, check_rank, hotelling
from .inversion import score_set
from .joined import joined, joint_score_test
from .score import Estimand, Score
from .solve import moments, pool, referred, root, score_test, solve, statistic

__all__ = [
    "Adjustment",
    "Estimand",
    "Estimate",
    "Freedom",
    "Score",
    "check_rank",
    "hotelling",
    "joined",
    "joint_score_test",
    "moments",
    "pointwise",
    "pool",
    "referred",
    "root",
    "score_set",
    "score_test",
    "solve",
    "statistic",
]
