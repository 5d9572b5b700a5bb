"""From each row's influence to an estimate, its covariance, its tests and its bands."""

from .bands import pointwise
from .covariance import estimated, moments, pool, sandwich
from .equation import Equation, Score, root
from .estimate import Adjustment, Estimate
from .freedom import Freedom, check_rank, hotelling
from .influence import Influence, stack
from .inversion import score_set
from .joined import joined, mapped, score_statistic
from .tests import referred, statistic

__all__ = [
    "Adjustment",
    "Equation",
    "Estimate",
    "Freedom",
    "Influence",
    "Score",
    "check_rank",
    "estimated",
    "hotelling",
    "joined",
    "mapped",
    "moments",
    "pointwise",
    "pool",
    "referred",
    "root",
    "sandwich",
    "score_set",
    "score_statistic",
    "stack",
    "statistic",
]
