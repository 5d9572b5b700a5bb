"""Rows that a fixed effect fits exactly, so that they say nothing of any other effect."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..design import MANY_LEVELS, Array
from ..errors import DataError
from ..formula.outcome import read_outcome
from ..formula.sample import Sample
from ..formula.terms import Model
from .absorb import Absorb

# The bounds of each family's mean, and what to call the groups that lie at one.
BOUNDS = {"poisson": (0,), "binomial": (0, 1)}
REASONS = {"poisson": "groups with only zeros", "binomial": "groups with one outcome"}


def informative(
    sample: Sample, model: Model, absorb: Sequence[Absorb], family: str | None
) -> tuple[Sample, dict[str, int], dict[Absorb, pd.Index]]:
    """Return the other rows, the count of these by reason, and the levels that go with them."""
    bounds = BOUNDS.get(family or "", ())
    groupings = [*absorb, *_large_factors(model, sample)] if bounds else absorb
    if not groupings:
        return sample, {}, {}
    for each in groupings:
        sample.expressions = {**sample.expressions, **each.expressions}
    factors = {each: each.factor(sample) for each in groupings}
    y = read_outcome(model, sample)[0] if bounds else np.empty(sample.n)
    codes = [factors[each].codes for each in groupings]
    alone, at_bound = _marks(codes[: len(absorb)], codes, y, bounds)
    if not (keep := ~(alone | at_bound)).any():
        names = " and ".join(each.name for each in groupings)
        raise DataError(
            f"No rows are left: the fixed effects of {names} fit every row exactly. They need "
            "units that are seen more than once, and whose outcome varies."
        )
    counts = {"singletons": int(alone.sum()), REASONS.get(family or "", ""): int(at_bound.sum())}
    gone = {each: f.levels[np.bincount(f.codes, keep) == 0] for each, f in factors.items()}
    return (
        sample.narrowed(keep),
        {reason: count for reason, count in counts.items() if count},
        {each: levels for each, levels in gone.items() if len(levels)},
    )


def _large_factors(model: Model, sample: Sample) -> list[Absorb]:
    """Return the controls that are fixed effects in all but their spelling, as C(firm) is."""
    main = (term[0] for term in model.controls if len(term) == 1 and sample.is_factor(term[0]))
    large = (sample.expressions[c] for c in main if len(sample.labels(c).levels) > MANY_LEVELS + 1)
    names = (expression.column or expression.factor_of for expression in large)
    return [] if model.every_term else [Absorb((name,)) for name in names if name]


def _marks(
    absorbed: Sequence[Array], groupings: Sequence[Array], y: Array, bounds: Sequence[float]
) -> tuple[Array, Array]:
    """Mark the rows alone in an `absorbed` level, and those of groups that lie all at a bound.

    Dropping either kind can leave more of both.
    """
    alone, at_bound = np.zeros((2, len(y)), dtype=bool)
    while True:
        keep = ~(alone | at_bound)
        for codes in absorbed:
            alone |= keep & (np.bincount(codes, keep) == 1)[codes]
        for codes in groupings:
            for bound in bounds:
                at_bound |= keep & ~alone & (np.bincount(codes, keep & (y != bound)) == 0)[codes]
        if not (keep & (alone | at_bound)).any():
            return alone, at_bound
