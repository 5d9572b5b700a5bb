"""Numerical pieces that know nothing of regressions: axes, splines and Newton's step."""
