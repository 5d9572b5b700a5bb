"""From controls, folds and a target to out-of-fold predictions."""

from .auto import Auto
from .auto.modifiers import find_modifiers
from .auto.survey import Survey
from .base import Learned, Learner, Modifier, Predictor, Surface, Task
from .choose import MakeLearner, chosen_for, finds_ids, make_learner, make_learners
from .smoothers.curves import Curves
from .smoothers.written import Additive

__all__ = [
    "Additive",
    "Curves",
    "Auto",
    "Learned",
    "Learner",
    "MakeLearner",
    "Modifier",
    "Predictor",
    "Surface",
    "Survey",
    "Task",
    "chosen_for",
    "find_modifiers",
    "make_learner",
    "make_learners",
    "finds_ids",
]
