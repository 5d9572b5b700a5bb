"""Fitting one estimator that follows scikit-learn's conventions."""

from .estimator import Estimator

__all__ = ["Estimator"]
