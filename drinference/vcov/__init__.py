"""How the rows' influence adds up to a covariance, with a file for each kind of dependence."""

from .base import Vcov, critical_value, slope_of
from .choose import vcov_of
from .named import NamedCovariance, parameters
from .rows import IndependentRows

__all__ = [
    "IndependentRows",
    "NamedCovariance",
    "Vcov",
    "critical_value",
    "parameters",
    "vcov_of",
    "slope_of",
]
