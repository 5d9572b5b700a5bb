"""Which rows depend on which: how they are split, and how their scores add up."""

from ..design import Design
from ..effects import Effects
from .base import Sampling
from .clusters import Clusters
from .copies import with_copies_together
from .folds import Folds, deal, leave_one_out
from .rows import IndependentRows
from .splitting import halved, make_folds, training_sets

__all__ = [
    "Folds",
    "Sampling",
    "deal",
    "halved",
    "leave_one_out",
    "make_folds",
    "sampling_of",
    "training_sets",
    "with_copies_together",
]


def sampling_of(design: Design, effects: Effects, in_sample: bool = False) -> Sampling:
    """With `in_sample` the variance is the classical one, which charges nothing for controls."""
    lost = 0.0 if in_sample else effects.lost_share()
    return Clusters(design, effects, lost) if design.cluster else IndependentRows(design.w, lost)
