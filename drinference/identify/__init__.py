"""Whether the data can tell each effect from that of the controls."""

from .overlap import SUSPECT, Rule, determining_rule
from .rank import MIN_ROWS, check_identified, check_rows, too_few_rows, without_redundant
from .rules import discrete_controls, is_staircase

__all__ = [
    "MIN_ROWS",
    "SUSPECT",
    "Rule",
    "check_identified",
    "check_rows",
    "determining_rule",
    "discrete_controls",
    "is_staircase",
    "too_few_rows",
    "without_redundant",
]
