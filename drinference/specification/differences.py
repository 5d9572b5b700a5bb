"""Differences in differences: treatments that are products of what is adjusted for.

The effect of treated:post rests on groups and periods adding up. A learner that could multiply
them would leave nothing of it, so they are kept from the learners, and enter as written.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design import Array, Factor, constant_within
from ..formula.reach import variables
from ..formula.sample import Labels, Sample
from ..formula.terms import Model, Term, expressions_of

ROWS_PER_VALUE = 4  # with fewer, a column's values are no groups


class Differences(NamedTuple):
    products: set[Term]  # of the treatments and instruments
    as_written: set[Term]  # of the controls
    absorbed: list[Term]  # main effects of the products that fixed effects take up
    groupings: list[Factor]  # the fixed effects, and the factors among the controls


def find_differences(model: Model, absorb: Sequence[Factor], sample: Sample) -> Differences:
    factors = written_factors(model.controls, sample)
    found = Differences(set(), set(), [], [*absorb, *factors])
    crossed = [term for term in (*model.treatments, *model.instruments) if len(term) > 1]
    if not crossed:
        return found
    in_controls, kept_from = set(variables(expressions_of(model.controls), sample)), set[str]()

    def holders(code: str, groupings: Sequence[Factor] = found.groupings) -> set[str]:
        return {f.name for f in groupings if constant_within(sample.array(code), f.codes)}

    for term in crossed:
        grouped = [c for c in term if holders(c)]
        named = [c for c in term if c not in grouped and in_controls >= {*variables([c], sample)}]
        discrete = grouped + [code for code in named if is_discrete(code, sample)]
        if len(grouped + named) == len(term) <= len(discrete) + 1:
            found.products.add(term)
            kept_from.update(variables(discrete, sample), *(holders(c, factors) for c in grouped))
            kept_from.update(_stand_ins(term, model, kept_from, sample))
    found.as_written.update(t for t in model.controls if kept_from & set(variables(t, sample)))
    for term in (t for t in model.treatments if any(set(t) < set(other) for other in crossed)):
        if set.intersection(*map(holders, term)):
            found.absorbed.append(term)
    return found


def written_factors(controls: Sequence[Term], sample: Sample) -> list[Factor]:
    """Return the factors among the controls, each named by the column that it comes from."""
    factors = (term[0] for term in controls if len(term) == 1 and sample.is_factor(term[0]))
    labels = {variables([code], sample)[0]: sample.labels(code) for code in factors}
    return [Factor(name, each.codes, each.levels) for name, each in labels.items()]


def _stand_ins(term: Term, model: Model, hidden: set[str], sample: Sample) -> tuple[str, ...]:
    """Return the fewest columns without which the other controls cannot rebuild a product.

    They can if each of its parts follows from one of them, as post does from the year.
    """
    seen = [c for c in expressions_of(model.controls) if not hidden & set(variables([c], sample))]
    counts = {c: len(np.unique(sample.array(c))) for c in seen}
    each = [[c for c in seen if _determines(sample.array(c), sample.array(part))] for part in term]
    return variables(min(each, key=lambda some: sum(map(counts.__getitem__, some))), sample)


def _determines(column: Array, part: Array) -> bool:
    """Say whether a part is the same within a column's groups, or between a few cut-offs."""
    values, distinct = pd.factorize(column.reshape(len(column), -1)[:, 0], sort=True)
    if not constant_within(part, values):
        return False
    ordered = part[values.argsort()].reshape(len(part), -1)
    cuts = int((ordered[1:] != ordered[:-1]).any(axis=1).sum())
    return min(len(distinct), cuts + 1) * ROWS_PER_VALUE <= len(column)


def is_discrete(code: str, sample: Sample) -> bool:
    value = sample[code]
    return isinstance(value, Labels) or len(np.unique(value.values)) <= 2
