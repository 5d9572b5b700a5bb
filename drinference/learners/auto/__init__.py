"""The default learner."""

from .learner import Auto

__all__ = ["Auto"]
