"""Which rows depend on which: how they are split, and how their scores add up."""

from ..design import Design, constant_within
from ..effects import Effects
from .base import Sampling, critical_value, slope_of
from .clusters import Clusters
from .folds import Folds, deal, leave_one_out
from .named import NamedCovariance, parameters
from .repeats import with_repeats_together
from .rows import IndependentRows
from .series import TimeSeries
from .splitting import halved, make_folds, training_sets
from .twoway import TwoWayClusters

__all__ = [
    "Folds",
    "IndependentRows",
    "NamedCovariance",
    "Sampling",
    "critical_value",
    "deal",
    "halved",
    "leave_one_out",
    "make_folds",
    "parameters",
    "sampling_of",
    "slope_of",
    "training_sets",
    "with_repeats_together",
]


def sampling_of(design: Design, effects: Effects, in_sample: bool = False) -> Sampling:
    """With `in_sample` the variance is the classical one, which charges nothing for controls."""
    lost = _trends(design) / design.n if in_sample else effects.lost_share()
    if design.time and design.serial:
        return TimeSeries(design, effects, design.time, lost)
    if len(design.clusters) == 2:
        return TwoWayClusters(design, effects, lost)
    if design.clusters:
        return Clusters(design, effects, design.clusters[0], lost)
    # Without clusters to hold them, all absorbed effects are fitted to the rows' own noise.
    lost += sum(factor.count - 1 for factor in design.absorb) / design.n
    return IndependentRows(design.w, lost)


def _trends(design: Design) -> int:
    """Count the absorbed slopes, but for those inside a cluster, which cost its score nothing."""
    return sum(
        factor.count * len(factor.trends)
        for factor in design.absorb
        if not any(constant_within(c.codes, factor.codes) for c in design.clusters)
    )
