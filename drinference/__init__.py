"""Doubly robust inference for partially linear models, as easy as OLS."""

from importlib import import_module
from types import ModuleType

from .errors import (
    CheckWarning,
    DataError,
    DRInferenceError,
    DRInferenceWarning,
    FormulaError,
    IdentificationError,
    LearnerError,
    NoCoefficientError,
    NotAvailableError,
    OptionError,
)
from .model import DRPLM, drplm
from .results import DRPLMResults, HypothesisTest
from .scoretest import dr_score_test
from .version import __version__ as __version__

__all__ = [
    "DRPLM",
    "CheckWarning",
    "DRInferenceError",
    "DRInferenceWarning",
    "DRPLMResults",
    "DataError",
    "FormulaError",
    "HypothesisTest",
    "IdentificationError",
    "LearnerError",
    "NoCoefficientError",
    "NotAvailableError",
    "OptionError",
    "dr_score_test",
    "drplm",
]

_ON_FIRST_USE = ("api", "datasets", "simulation")


def __getattr__(name: str) -> ModuleType:
    if name in _ON_FIRST_USE:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_ON_FIRST_USE})
