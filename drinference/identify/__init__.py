"""Whether the data can tell each effect from that of the controls."""

from .overlap import SUSPECT, Rule, determining_rule
from .rank import MIN_ROWS, check_identified

__all__ = ["MIN_ROWS", "SUSPECT", "Rule", "check_identified", "determining_rule"]
