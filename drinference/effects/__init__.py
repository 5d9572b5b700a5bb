"""Fixed effects: all that is removed exactly, as OLS would remove it, whatever the learner."""

from .codes import find_codes
from .curves import find_unit_curves
from .effects import Effects, written_blocks
from .leverage import control_leverage
from .within import Within, indicators, side_by_side

__all__ = [
    "Effects",
    "Within",
    "control_leverage",
    "find_codes",
    "find_unit_curves",
    "indicators",
    "side_by_side",
    "written_blocks",
]
