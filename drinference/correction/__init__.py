"""The correction that keeps a product of two residuals valid when one learner is wrong.

Arrays are (replicates, n). Nothing here knows what the two residuals are residuals of.
"""

from .calibration import calibrate
from .groups import Groups
from .projection import project
from .published import update
from .regressions import Bandwidths, Regressions, read_bandwidth, regress

__all__ = [
    "Bandwidths",
    "Groups",
    "Regressions",
    "calibrate",
    "project",
    "read_bandwidth",
    "regress",
    "update",
]
