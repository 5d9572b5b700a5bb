"""Groups that the treatment is given to, and that some controls single out, but no cluster names.

In a school, a teacher's years of experience all but name a classroom. The learners can then learn
each classroom's treatment, and the standard errors count its pupils as independent.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from ..design import Array, constant_within, crossed
from ..errors import DRInferenceError
from ..fit import Fit
from ..identify import discrete_controls
from .serial import LEAST_WIDENING, Ignored

MOST_CONTROLS = 5  # those with the most values are tried, alone and in pairs
LEAST_Z = 5  # many groupings are tried, and a sum of squares has a long tail
MOST_ROWS = 50_000
MOST_UNLIKE = 0.5  # how often two rows of a group differ in the treatment, beside any two rows


def runs_of_rows(n: int) -> Array:
    """Return runs of rows from all over, in which the groups of sorted data are whole."""
    starts = np.arange(0, n, 1000)[:: n // MOST_ROWS + 1]
    rows = (starts[:, None] + np.arange(1000)).ravel()
    return rows[rows < n]


def unnamed_groups(fit: Fit) -> Ignored | None:
    """Return the groups by which clustering would widen a classical standard error most.

    The fit's own scores would hide them, where its learners have taken up most of the groups.
    """
    design, repeats, found = fit.design, fit.task.design.fold_units, []
    # Copies of whole rows may be meant to count, as in a table of frequencies.
    if design.dependent or repeats and constant_within(fit.observed.y, repeats.codes):
        return None
    rows = runs_of_rows(design.n)
    # A treatment that has a value of its own in most rows is given to no groups.
    values = (pd.factorize(column[rows])[0] for column in design.exogenous.values.T)
    repeating = {j: codes for j, codes in enumerate(values) if 2 * codes.max() < len(rows)}
    for name, groups in _candidates(fit, rows) if repeating else ():
        for j, term in enumerate(design.treatments.names):
            if j not in repeating or not _is_shared(repeating[j], groups):
                continue
            scores = _classical_influence(fit)[rows, j]
            sums, squares, fourths = (np.bincount(groups, scores**power) for power in (1, 2, 4))
            products, by_chance = sums**2 - squares, np.sqrt(2 * abs(np.sum(squares**2 - fourths)))
            widening = np.sqrt(max(1 + products.sum() / (scores @ scores + 1e-300), 0))
            clear = products.sum() > LEAST_Z * by_chance
            message = (
                f"Rows that share {name} nearly always share {term} too, and their errors go "
                "together, so they seem to be groups that were treated as wholes. The estimate "
                "may then rest on the few that do not, and standard errors should be about "
                f"{widening:.1f} times as large. Give cluster= those groups, or wider ones."
            )
            found.append(Ignored(term, widening, clear and widening > LEAST_WIDENING, message))
    return max(found, key=lambda each: (each.clear, each.widening), default=None)


def _classical_influence(fit: Fit) -> Array:
    try:
        return fit.classical.influence
    except DRInferenceError:  # the controls are too many for it
        return fit.estimate.influence


def _candidates(fit: Fit, rows: Array) -> Iterator[tuple[str, Array]]:
    """Yield each grouping's name, and the groups of some rows."""
    design = fit.design
    if repeats := fit.task.design.fold_units:
        yield "the treatment and other traits", repeats.codes[rows]
    terms = design.controls.terms + design.absorbed.terms
    factors = {terms[columns[0]]: codes for columns, codes in discrete_controls(design, rows)}
    factors |= {factor.name: factor.codes[rows] for factor in design.absorb}
    finest = sorted(factors.items(), key=lambda each: -each[1].max())[:MOST_CONTROLS]
    yield from finest
    for (first, g), (second, h) in combinations(finest, 2):
        yield f"{first} and {second}", crossed(g, h)


def _is_shared(treatment: Array, groups: Array) -> bool:
    """Say whether the rows of a group seldom differ in the treatment's code."""
    if (others := len(groups) - np.count_nonzero(np.bincount(groups))) <= len(groups) / 2:
        return False  # most rows are alone
    one = np.empty(groups.max() + 1, dtype=treatment.dtype)
    one[groups] = treatment
    by_chance = 1 - np.sum((np.bincount(treatment) / len(groups)) ** 2)
    return bool(np.count_nonzero(one[groups] != treatment) / others < MOST_UNLIKE * by_chance)
