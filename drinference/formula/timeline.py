"""Recognising an event study, whose treatment columns stand for periods."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..design import Factor, Timeline, constant_within
from .coding import Recipe, matrix
from .default_cluster import is_time
from .periods import time_order
from .sample import Sample
from .terms import Term

READY_MADE = re.compile(r"(?:(lead|pre)|lag|post)_?(\d+)", re.IGNORECASE)  # as in lead2 and lag0


def event_factor(
    terms: Sequence[Term], groupings: Sequence[Factor], time: str | None, sample: Sample
) -> str | None:
    """Return a factor of the periods, in treated:C(year), or of the time since treatment."""
    periods = [factor.codes for factor in groupings if is_time(factor, time)]
    for term in terms if periods else ():
        for code in (c for c in term if sample.is_factor(c) and len(sample.labels(c).levels) > 2):
            labels = sample.labels(code)
            calendar = len(term) > 1 and any(constant_within(labels.codes, p) for p in periods)
            if calendar or _is_relative(labels.levels):
                return code
    return None


def estimable(
    code: str, recipes: Sequence[Recipe], groupings: Sequence[Factor], sample: Sample
) -> list[Recipe]:
    """Leave out the periods that fixed effects absorb, such as a code for the never treated."""

    def is_absorbed(recipe: Recipe) -> bool:
        column = matrix([recipe], sample)
        return any(constant_within(column, factor.codes) for factor in groupings)

    return [recipe for recipe in recipes if code not in recipe.term or not is_absorbed(recipe)]


def read_timeline(
    code: str | None, written: Sequence[Recipe], kept: Sequence[Recipe], sample: Sample
) -> Timeline | None:
    """Return the periods of `event_factor`'s factor, or else of ready-made leads and lags."""
    if code is None:
        return _from_names([recipe.name for recipe in kept])

    def level_of(recipe: Recipe) -> list[int]:
        return [p.position for p in recipe.parts if p.code == code and p.contrast is None]

    levels = sample.labels(code).levels
    pairs = [(level, j) for j, recipe in enumerate(kept) for level in level_of(recipe)]
    columns = dict(pairs)
    name = sample.expressions[code].variables[0]
    order = time_order(levels, sample.table[name].values)
    if not pairs or len(columns) < len(pairs) or order is None:
        return None
    absorbed = {level for recipe in written for level in level_of(recipe)} - set(columns)
    shown = [int(i) for i in order if i not in absorbed]
    periods = levels[shown]
    references = [place for place, level in enumerate(shown) if level not in columns]
    start = int(np.sum(periods < 0)) if _is_relative(levels) else max(references, default=-1) + 1
    return Timeline(name, tuple(periods.tolist()), tuple(map(columns.get, shown)), start)


def _is_relative(levels: pd.Index) -> bool:
    return levels.dtype.kind in "if" and levels.min() < 0 <= levels.max()


def _from_names(names: Sequence[str]) -> Timeline | None:
    found = [READY_MADE.fullmatch(name) for name in names]
    columns = {int(m[2]) * (-1 if m[1] else 1): j for j, m in enumerate(found) if m}
    if len(columns) < max(len(names), 3) or not min(columns) < 0 < max(columns) <= 1000:
        return None
    periods = sorted({*columns, *range(max(min(columns), -1), 1)})
    start = sum(period < 0 for period in periods)
    return Timeline("periods since treatment", (*periods,), (*map(columns.get, periods),), start)
