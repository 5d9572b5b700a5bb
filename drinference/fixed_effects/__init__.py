"""Fixed effects: all that is removed exactly, as OLS would remove it, whatever the learner."""

from .curves import find_unit_curves
from .effects import FixedEffects, written_blocks
from .ids import find_ids
from .leverage import control_leverage
from .within import Within, indicators, side_by_side

__all__ = [
    "FixedEffects",
    "Within",
    "control_leverage",
    "find_ids",
    "find_unit_curves",
    "indicators",
    "side_by_side",
    "written_blocks",
]
