"""Diagnostics, sensitivity analysis and plots of a fitted model."""

from .mixin import ChecksMixin

__all__ = ["ChecksMixin"]
