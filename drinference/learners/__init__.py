"""From controls, folds and a target to out-of-fold predictions.

A matrix of basis functions has one function to a row, so that the data's rows come last.
"""

from .base import Learner, Predictor, Task
from .choose import MakeLearner, make_learner, make_learners

__all__ = ["Learner", "MakeLearner", "Predictor", "Task", "make_learner", "make_learners"]
