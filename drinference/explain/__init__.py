"""Why an estimate differs from that of OLS."""

from .explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
