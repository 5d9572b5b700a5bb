"""What is estimated. Each estimand asks the learners for fits, and gives the solver its scores."""

from .linear.corrected import Corrected
from .linear.model import LinearModel
from .linear.nuisances import LearnerFit, Nuisances, Residuals
from .linear.published import Published
from .linear.smoothed import Smoothed
from .linear.textbook import DML, Partialling, PlugIn

METHODS: dict[str, type[LinearModel]] = {
    "plugin": PlugIn,
    "partialling": Partialling,
    "dml": DML,
    "published": Published,
    "dr": Corrected,
}

__all__ = ["METHODS", "LearnerFit", "LinearModel", "Nuisances", "Residuals", "Smoothed"]
