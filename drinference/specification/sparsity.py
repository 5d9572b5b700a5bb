"""Which control columns the folds cannot learn, judged by their values and not by their spelling.

A fit sees two fifths of the units. It never meets the level of a held-out cluster, and a learner
that shrinks, or needs twenty rows in a leaf, misses most of a rare level. OLS misses neither.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..design import MANY_LEVELS, Array

RARE_UNITS = 75  # a fit then sees 30, and by chance at times under the 20 of a tree's least leaf
FOLDS = 5
LEAST_SEEN = 0.02  # of the rows: so the learners see at most 50 of a factor's dummies
MOST_ABSORBED = 0.8  # columns a row: with more, OLS would leave next to nothing to compare
OPEN_BLOCKS = 10


class Support(NamedTuple):
    """A column as the rows where it leaves its usual value: usual + unit * values."""

    rows: Array
    values: Array
    usual: float = 0
    unit: float = 1

    @property
    def is_dummy(self) -> bool:
        return bool((self.values == 1).all())


class Absorption(NamedTuple):
    """What becomes of the sparse columns, each known by its position among all the controls."""

    absorbed: list[list[int]]  # in blocks of columns that share no row
    hidden: set[int]  # from the learners
    dummies: set[int]  # the levels of factors


def is_rare(rows: Array, units: Array, n_units: int) -> bool:
    """Return whether some rows are in so few units that one fold could hold them all."""
    most = min(RARE_UNITS - 1, n_units // FOLDS)
    if n_units == len(units):
        return len(rows) <= most
    return len(np.unique(units[rows[:1000]])) <= most and len(np.unique(units[rows])) <= most


def support(column: Array, units: Array, n_units: int) -> Support | None:
    """Return the support of a column that is a dummy, or has one value in most of the rows."""
    some = np.sort(column[:: len(column) // 101 + 1])
    usual, two_values = some[len(some) // 2], np.isin(some, some[[0, -1]]).all()
    if not two_values and np.mean(some == usual) < 0.6:
        return None
    rows = np.flatnonzero(column != usual)
    # The dummy of a factor's commonest level is still read as that level.
    if usual == 1 and not column[rows].any() and not is_rare(rows, units, n_units):
        usual, rows = 0, np.flatnonzero(column)
    return scaled(rows, column[rows] - usual, usual)


def scaled(rows: Array, values: Array, usual: float = 0) -> Support:
    unit = values[abs(values).argmax()] if len(rows) else 1
    return Support(rows, values / unit, usual, unit)


def disjoint_blocks(supports: dict[int, Support], n: int) -> list[list[int]]:
    """Deal the columns into blocks that share no row, which brings a factor's levels together."""
    blocks: list[list[int]] = []
    recent: list[tuple[list[int], Array, bool]] = []
    for j, column in supports.items():
        is_dummy = column.is_dummy
        fits = (b for b in recent if b[2] == is_dummy and not b[1][column.rows].any())
        block = next(fits, None) or ([], np.zeros(n, dtype=bool), is_dummy)
        if not block[0]:
            blocks.append(block[0])
        block[0].append(j)
        block[1][column.rows] = True
        recent = [block, *(other for other in recent if other is not block)][:OPEN_BLOCKS]
    return blocks


def plan(supports: dict[int, Support], forced: set[int], units: Array, n_units: int) -> Absorption:
    """Absorb each rare column, and each factor that has many levels or a rare reference level.

    The `forced` columns are absorbed and hidden in any case.
    """
    n, blocks = len(units), disjoint_blocks(supports, len(units))
    rare = {j for j, column in supports.items() if is_rare(column.rows, units, n_units)}

    def has_rare_reference(block: Sequence[int]) -> bool:
        left = np.ones(n, dtype=bool)
        left[np.concatenate([supports[j].rows for j in block])] = False
        if not left.any():
            return rare.issuperset(block)
        return is_rare(np.flatnonzero(left), units, n_units)

    factors = [block for block in blocks if len(block) > 1]
    complete = [block for block in factors if has_rare_reference(block)]
    whole = {j for block in complete + [b for b in factors if len(b) > MANY_LEVELS] for j in block}
    chosen = rare | whole
    if len(chosen) > MOST_ABSORBED * n:
        chosen = {j for block in complete for j in block}
    # The learners keep an absorbed column, so that it can interact, unless it is one of many small
    # ones, or its whole factor is nested in the clusters.
    many = len(chosen) > MANY_LEVELS
    within_one = {j for j in chosen if not np.ptp(units[supports[j].rows])}
    hidden = {j for block in complete if within_one.issuperset(block) for j in block}
    hidden |= {
        j for j in chosen if many and (j in within_one or len(supports[j].rows) < LEAST_SEEN * n)
    }
    chosen, hidden = chosen | forced, hidden | forced
    absorbed = filter(None, ([j for j in block if j in chosen] for block in blocks))
    return Absorption(
        sorted(absorbed, key=lambda block: (not supports[block[0]].is_dummy, -len(block))),
        hidden,
        {j for block in factors if supports[block[0]].is_dummy for j in block},
    )
