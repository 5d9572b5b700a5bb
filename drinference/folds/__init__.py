"""Which rows train each fit, and which it predicts."""

from .folds import Folds, deal, leave_one_out
from .repeats import with_repeats_together
from .splitting import halved, make_folds, training_sets

__all__ = [
    "Folds",
    "deal",
    "halved",
    "leave_one_out",
    "make_folds",
    "training_sets",
    "with_repeats_together",
]
