"""Event studies, whose treatment columns stand for periods in order."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import permutations

import numpy as np
import pandas as pd

from ..design import Array, Factor, Ordering, constant_within, crossed
from ..formula.coding import Recipe, matrix
from ..formula.sample import Sample
from ..formula.terms import Term
from .differences import Differences

READY_MADE = re.compile(r"(?:(lead|pre)|lag|post)_?(\d+)", re.IGNORECASE)  # as in lead2 and lag0


def event_factor(terms: Sequence[Term], differences: Differences, sample: Sample) -> str | None:
    """Return a factor that the groups and periods fix, as in treated:C(year) or C(since)."""
    groupings = [factor.codes for factor in differences.groupings]
    for term in terms if groupings else ():
        for code in (c for c in term if sample.is_factor(c) and len(sample.labels(c).levels) > 2):
            if term in differences.products:
                return code
            # In treated:C(since), the other part marks groups. In a:C(g), a is the treatment.
            others = (sample.array(other) for other in term if other != code)
            marks = all(any(constant_within(other, g) for g in groupings) for other in others)
            cells = reduce(crossed, groupings)
            if marks and groupings[1:] and constant_within(sample.array(code), cells):
                return code
    return None


def estimable(
    code: str, recipes: Sequence[Recipe], differences: Differences, sample: Sample
) -> list[Recipe]:
    """Leave out the periods that fixed effects absorb, such as a code for the never treated."""

    def is_absorbed(recipe: Recipe) -> bool:
        column = matrix([recipe], sample)
        return any(constant_within(column, factor.codes) for factor in differences.groupings)

    return [recipe for recipe in recipes if code not in recipe.term or not is_absorbed(recipe)]


def read_timeline(
    code: str | None,
    written: Sequence[Recipe],
    kept: Sequence[Recipe],
    groupings: Sequence[Factor],
    sample: Sample,
) -> Ordering | None:
    """Return the periods of `event_factor`'s factor, or else of ready-made leads and lags.

    A factor's leads are its levels before the reference.
    """
    if code is None:
        named = _from_names([recipe.name for recipe in kept])
        return None if named is None or _runs_backwards(named, kept, groupings, sample) else named

    def level_of(recipe: Recipe) -> list[int]:
        return [p.position for p in recipe.parts if p.code == code and p.contrast is None]

    labels = sample.labels(code)
    pairs = [(level, j) for j, recipe in enumerate(kept) for level in level_of(recipe)]
    columns, order = dict(pairs), _time_order(labels.levels, labels.ordered)
    if not pairs or len(columns) < len(pairs) or order is None:
        return None
    absorbed = {level for recipe in written for level in level_of(recipe)} - set(columns)
    shown = [int(i) for i in order if i not in absorbed]
    references = [place for place, level in enumerate(shown) if level not in columns]
    name, periods = sample.expressions[code].variables[0], labels.levels[shown].tolist()
    return Ordering(name, (*periods,), (*map(columns.get, shown),), max(references, default=-1) + 1)


def _time_order(levels: pd.Index, ordered: bool) -> Array | None:
    """Return the positions that put some levels in order, unless they are text that has none."""
    if any(isinstance(level, str) for level in levels):
        return np.arange(len(levels)) if ordered else None
    return levels.argsort()


def _from_names(names: Sequence[str]) -> Ordering | None:
    found = [READY_MADE.fullmatch(name) for name in names]
    columns = {int(m[2]) * (-1 if m[1] else 1): j for j, m in enumerate(found) if m}
    if len(columns) < max(len(names), 3) or not min(columns) < 0 < max(columns) <= 1000:
        return None
    periods = sorted({*columns, *range(max(min(columns), -1), 1)})
    start = sum(period < 0 for period in periods)
    return Ordering("periods since treatment", (*periods,), (*map(columns.get, periods),), start)


def _runs_backwards(
    named: Ordering, recipes: Sequence[Recipe], groupings: Sequence[Factor], sample: Sample
) -> bool:
    """Say whether the dummies named as leads come last, as where lag2 means two periods before."""
    periods = {j: period for period, j in zip(named.periods, named.columns) if j is not None}
    on = matrix(recipes, sample) != 0
    rows, slopes = on.any(axis=1), [0.0]
    since = on[rows] @ np.array([periods[j] for j in range(len(recipes))])
    for unit, time in permutations(groupings, 2):
        if time.levels.dtype.kind in "iufM":
            both = pd.DataFrame(
                {"since": since, "time": time.levels.argsort().argsort()[time.codes[rows]]}
            )
            both = both - both.groupby(unit.codes[rows]).transform("mean")
            slopes.append(both.since @ both.time / (np.prod(np.linalg.norm(both, axis=0)) + 1e-300))
    return bool(max(slopes, key=abs) < 0)
