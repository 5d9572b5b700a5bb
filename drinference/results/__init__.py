"""From a fit to what people read: labelled estimates, tests, tables and the summary."""

from .hypothesis_test import HypothesisTest
from .results import DRPLMResults

__all__ = ["DRPLMResults", "HypothesisTest"]
