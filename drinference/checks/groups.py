"""Groups that the treatment is given to, and that some controls single out, but no cluster names.

In a school, a teacher's years of experience all but name a classroom. The learners can then learn
each classroom's treatment, and the standard errors count its pupils as independent.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from ..design import Array, Factor, constant_within, crossed
from ..errors import DRInferenceError
from ..fit import Fit
from ..identify import discrete_controls
from .serial import LEAST_WIDENING, LEAST_Z, Ignored

MOST_CONTROLS = 5  # those with the most values are tried, alone and in pairs
MOST_ROWS = 20_000
MOST_UNLIKE = 0.5  # how often two rows of a group differ in the treatment, beside any two rows


def unnamed_groups(fit: Fit) -> Ignored | None:
    """Return the groups by which clustering would widen a classical standard error most.

    The fit's own scores would hide them, where its learners have taken up most of the groups.
    """
    design, found = fit.design, []
    if design.dependent:
        return None
    for name, rows, groups in _candidates(fit):
        for j, term in enumerate(design.treatments.names):
            if not _shared(design.exogenous.values[rows, j], groups):
                continue
            scores = _classical_influence(fit)[rows, j]
            products = np.bincount(groups, scores) ** 2 - np.bincount(groups, scores**2)
            widening = np.sqrt(max(1 + products.sum() / (scores @ scores + 1e-300), 0))
            clear = products.sum() > LEAST_Z * np.linalg.norm(products)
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


def _candidates(fit: Fit) -> Iterator[tuple[str, Array | slice, Array]]:
    """Yield each grouping's name, some rows that hold its groups whole, and their groups."""
    repeats = fit.task.design.fold_units
    if repeats and not constant_within(fit.observed.y, repeats.codes):  # copies may be meant
        yield "the same treatment and other traits", slice(None), repeats.codes
    factors = discrete_factors(fit)
    step, subsets = fit.design.n // MOST_ROWS + 1, {}
    for factor in factors:
        subsets[factor.name] = rows = np.flatnonzero(factor.codes % step == 0)
        yield factor.name, rows, factor.codes[rows]
    for first, second in combinations(factors, 2):
        if len(rows := subsets[first.name]):
            cells = crossed(first.codes[rows], second.codes[rows])
            yield f"{first.name} and {second.name}", rows, cells


def discrete_factors(fit: Fit) -> list[Factor]:
    """Return the fixed effects and the controls whose values repeat, from the most values."""
    if "factors" not in fit.measured:
        design = fit.design
        terms = design.controls.terms + design.absorbed.terms
        named = {terms[columns[0]]: codes for columns, codes in discrete_controls(design)}
        factors = [*design.absorb, *(Factor(name, codes) for name, codes in named.items())]
        fit.measured["factors"] = sorted(factors, key=lambda factor: -factor.count)[:MOST_CONTROLS]
    return fit.measured["factors"]


def _shared(treatment: Array, groups: Array) -> bool:
    if (others := len(groups) - np.count_nonzero(np.bincount(groups))) <= len(groups) / 2:
        return False  # most rows are alone
    one = np.empty(groups.max() + 1)
    one[groups] = treatment
    shares = np.bincount(pd.factorize(treatment)[0]) / len(groups)
    return bool(
        np.count_nonzero(one[groups] != treatment) / others < MOST_UNLIKE * (1 - shares @ shares)
    )
