"""From controls, folds and a target to out-of-fold predictions."""

from .auto import Auto
from .base import Learned, Learner, Predictor, Surface, Task
from .choose import MakeLearner, make_learner, make_learners, reads_codes

__all__ = [
    "Auto",
    "Learned",
    "Learner",
    "MakeLearner",
    "Predictor",
    "Surface",
    "Task",
    "make_learner",
    "make_learners",
    "reads_codes",
]
