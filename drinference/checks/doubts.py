"""Python warnings for the checks that cast doubt on a fit, since most scripts print no summary."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..data.values import shown
from ..errors import CheckWarning
from ..fit import Fit
from .diagnostics import needing_attention

PACKAGE = Path(__file__).parents[1]
# These say whom the estimate describes, and what its standard error already includes.
NO_DOUBT = ("overlap", "splits")
POOR_LINE = 0.1  # in R-squared
ROUGH_SUMS = 2  # in χ²: half of what rejects one restriction


def warn_of_doubts(fit: Fit, index: pd.Index) -> None:
    for message in _doubts(fit, index):
        warnings.warn(message, CheckWarning, stacklevel=_callers_level())


def _doubts(fit: Fit, index: pd.Index) -> Iterator[str]:
    if spanned := fit.design.spanned:
        yield (
            f"Earlier columns determine {shown(spanned)} exactly, so these have no coefficient of "
            "their own. Each is set to 0, and the columns that determine it take its effect."
        )
    if fit.line and fit.line.overruled:
        yield (
            f"The other terms leave under 2% of the variance of {', '.join(fit.line.overruled)}, "
            "so nothing is learned for them. Their slopes rest on straight lines, as in OLS."
        )
    if fit.line and fit.line.explained < fit.best_explained - POOR_LINE:
        yield (
            f"The line explains {fit.line.explained:.2f} of the outcome, where the one that fits "
            f"best explains {fit.best_explained:.2f}. Its slopes are not meant for prediction "
            "here. summary() says why."
        )
    for check, message in needing_attention(fit, index).items():
        if check not in NO_DOUBT:
            yield message


def warn_unless_best(fit: Fit, name: str) -> None:
    """A test from two fits' sums takes each to be the best, so say where that is far from true."""
    if (line := fit.line) and line.slopes:
        excess = line.df_resid * (fit.best_explained - line.explained) / (1 - fit.best_explained)
        if excess > ROUGH_SUMS:
            message = (
                f"{name} is that of the learned slopes, which are not those that fit best. So a "
                "test from two fits, by hand or by anova_lm, would be wrong. Use f_test() on the "
                "larger fit, or compare_f_test() or compare_lr_test()."
            )
            warnings.warn(message, CheckWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """Return the `stacklevel` of the user's own line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and PACKAGE in Path(frame.f_code.co_filename).parents:
        frame, level = frame.f_back, level + 1
    return level
