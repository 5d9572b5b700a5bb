"""From controls, folds and a target to out-of-fold predictions."""

from .auto import Auto
from .auto.modifiers import Modifier, find_modifiers
from .base import Learned, Learner, Predictor, Surface, Task
from .choose import MakeLearner, chosen_for, finds_ids, make_learner, make_learners
from .smoothers.written import Additive

__all__ = [
    "Additive",
    "Auto",
    "Learned",
    "Learner",
    "MakeLearner",
    "Modifier",
    "Predictor",
    "Surface",
    "Task",
    "chosen_for",
    "find_modifiers",
    "make_learner",
    "make_learners",
    "finds_ids",
]
