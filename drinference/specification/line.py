"""The columns of a formula with no bar, named and ordered as statsmodels has them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ..design import Design, Line, Regressors
from ..errors import FormulaError, IdentificationError
from ..fixed_effects import Within, written_blocks
from ..formula.coding import Recipe, code_terms, matrix
from ..formula.limits import check_line
from ..formula.sample import Sample
from ..formula.terms import Model, Term
from ..identify import too_few_rows
from ..numerics.rank import independent_in_order


def with_line(
    design: Design, model: Model, terms: Sequence[Term], sample: Sample, mean_weight: float
) -> tuple[Design, list[Recipe]]:
    """Return a design whose treatment columns are those of the terms, with any intercept."""
    given = [term for term in model.controls if term not in terms]
    constant = model.constant or bool(design.absorb)
    recipes = code_terms(_in_patsy_order(terms, sample), sample, given, constant=constant)
    if model.constant and not design.absorb:
        recipes.insert(0, Recipe((), ()))
    if not recipes:
        raise FormulaError("The formula has neither a term nor a constant. Write y ~ 1 for a mean.")
    check_line([":".join(recipe.term) for recipe in recipes], sample.n)
    values = matrix(recipes, sample)
    if design.absorb:
        within = Within(written_blocks(design), np.ones(design.n))
        kept = independent_in_order(within(values), np.linalg.norm(values, axis=0))
        omitted = tuple(recipe.name for recipe in compress(recipes, ~kept))
        design, recipes = replace(design, omitted=omitted), list(compress(recipes, kept))
        values, kept = values[:, kept], kept[kept]
    else:
        kept = independent_in_order(values)
    _check_rows(design, int(kept.sum()))
    names = tuple(recipe.name for recipe in recipes)
    line = Line(tuple(recipe.term for recipe in recipes), kept, mean_weight)
    return replace(design, treatments=Regressors.plain(values, names), line=line), recipes


def _in_patsy_order(terms: Sequence[Term], sample: Sample) -> list[Term]:
    """Group the terms by their numeric parts, with factors alone first, and short before long."""
    groups: dict[frozenset[str], list[Term]] = {frozenset(): []}
    for term in terms:
        numeric = (c for c in term if not (sample.is_factor(c) or sample.is_boolean(c)))
        groups.setdefault(frozenset(numeric), []).append(term)
    return [term for group in groups.values() for term in sorted(group, key=len)]


def _check_rows(design: Design, rank: int) -> None:
    if not rank:
        raise IdentificationError(
            "No term varies, beyond any fixed effects, so there is no coefficient to estimate."
        )
    if design.n <= rank:
        raise too_few_rows(
            design,
            "The terms fit them all exactly, which leaves nothing to show the noise. Use fewer "
            "terms, or put the controls right of a |.",
        )
