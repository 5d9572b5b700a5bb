"""The covariance that a design's rows call for."""

from ..design import Design, constant_within
from ..fixed_effects import FixedEffects
from .base import Vcov
from .clusters import Clusters
from .rows import IndependentRows
from .series import TimeSeries
from .spatial import Spatial
from .twoway import TwoWayClusters


def vcov_of(design: Design, effects: FixedEffects, in_sample: bool = False) -> Vcov:
    """With `in_sample` the variance is the classical one, which charges nothing for controls."""
    lost = _trends(design) / design.n if in_sample else effects.absorbed_share()
    if design.time and design.serial:
        return TimeSeries(design, effects, design.time, lost)
    if design.places:
        return Spatial(design, effects, design.places, lost, as_published=in_sample)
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
        if not any(constant_within(c.codes, factor.codes) for c in design.groups)
    )
