"""What is estimated. Each estimand asks the learners for fits, and gives the solver its scores."""

from .arms import Arms, read_arms
from .average import Average, CorrectedAverage
from .linear.corrected import Corrected
from .linear.model import LinearModel
from .linear.nuisances import LearnerFit, Nuisances, Residuals
from .linear.published import Published
from .linear.smoothed import Smoothed
from .linear.textbook import DML, Partialling, PlugIn
from .links import FAMILIES

METHODS: dict[str, type[LinearModel]] = {
    "plugin": PlugIn,
    "partialling": Partialling,
    "dml": DML,
    "published": Published,
    "dr": Corrected,
}

__all__ = [
    "FAMILIES",
    "METHODS",
    "Arms",
    "Average",
    "CorrectedAverage",
    "LearnerFit",
    "LinearModel",
    "Nuisances",
    "Residuals",
    "Smoothed",
    "read_arms",
]
