"""The built-in designs, by name."""

from collections.abc import Callable

from ..errors import OptionError
from . import designs, estimands, extensions
from .draw import Draw

# From a generator, a sample size and any settings, to a sample.
DesignFunction = Callable[..., Draw]

_BUILT_IN: list[DesignFunction] = [
    designs.interaction,
    designs.sigmoid,
    designs.sparse,
    designs.linear,
    designs.curved,
    designs.steps,
    designs.skewed,
    extensions.two_treatments,
    extensions.three_arms,
    extensions.varying_effect,
    extensions.clusters,
    extensions.cluster_controls,
    extensions.cluster_trial,
    extensions.panel,
    extensions.two_way_panel,
    extensions.weights,
    extensions.instrument,
    extensions.weak_instrument,
    extensions.combined,
    estimands.average_effect,
    estimands.effect_on_treated,
    estimands.counts,
    estimands.odds,
    estimands.dose_response,
    estimands.curved_effect,
    estimands.no_bar,
]
DESIGNS = {design.__name__: design for design in _BUILT_IN}


def find_design(design: str | DesignFunction) -> DesignFunction:
    if callable(design):
        return design
    if design not in DESIGNS:
        raise OptionError(
            f"design must be a function or one of {', '.join(DESIGNS)}. It was {design!r}."
        )
    return DESIGNS[design]
