"""Diagnostics and sensitivity analysis of a fitted model."""
