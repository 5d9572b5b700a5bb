"""Doubly robust inference for partially linear models, as easy as OLS."""

__version__ = "0.1.0"
