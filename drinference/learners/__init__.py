"""From controls, folds and a target to out-of-fold predictions.

A matrix of basis functions has one function to a row, so that the data's rows come last.
"""

from .base import Learned, Learner, Predictor, Surface, Task
from .choose import MakeLearner, make_learner, make_learners
from .surface import intricate

__all__ = [
    "Learned",
    "Learner",
    "MakeLearner",
    "Predictor",
    "Surface",
    "Task",
    "intricate",
    "make_learner",
    "make_learners",
]
