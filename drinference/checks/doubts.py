"""Python warnings for the checks that cast doubt on a fit, since most scripts print no summary."""

import sys
import warnings
from pathlib import Path

import pandas as pd

from ..data.values import shown
from ..errors import CheckWarning
from ..fit import Fit
from .diagnostics import needing_attention

PACKAGE = Path(__file__).parents[1]
# These say whom the estimate describes, and what its standard error already includes.
NO_DOUBT = ("overlap", "splits")


def warn_of_doubts(fit: Fit, index: pd.Index) -> None:
    if spanned := fit.design.spanned:
        message = (
            f"Earlier columns determine {shown(spanned)} exactly, so these have no coefficient of "
            "their own. Each is set to 0, and the columns that determine it take its effect."
        )
        warnings.warn(message, CheckWarning, stacklevel=_callers_level())
    for check, message in needing_attention(fit, index).items():
        if check not in NO_DOUBT:
            warnings.warn(message, CheckWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """Return the `stacklevel` of the user's own line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and PACKAGE in Path(frame.f_code.co_filename).parents:
        frame, level = frame.f_back, level + 1
    return level
