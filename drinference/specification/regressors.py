"""The treatment or instrument columns, each split into a base and a modifier."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.values import shown
from ..design import Curve, Factor, Ordering, Regressors, constant_within
from ..errors import FormulaError, IdentificationError
from ..formula.arms import check_labels
from ..formula.coding import Recipe, code_terms, matrix
from ..formula.limits import check_treatments
from ..formula.reach import variables
from ..formula.sample import Sample
from ..formula.terms import SMOOTH, Model, Term, expressions_of
from ..identify import MIN_ROWS
from .controls import standing_bare
from .curves import find_curves
from .differences import Differences
from .timeline import estimable, event_factor, read_timeline


class Coded(NamedTuple):
    regressors: Regressors
    recipes: list[Recipe]
    omitted: tuple[str, ...]
    ordering: Ordering | None
    curves: tuple[Curve, ...]


def build_regressors(
    role: str,
    terms: Sequence[Term],
    model: Model,
    differences: Differences,
    sample: Sample,
) -> Coded:
    """Return the columns for `role`, which is "treatment" or "instrument"."""
    controls, in_controls = model.controls, set(variables(expressions_of(model.controls), sample))
    groupings = differences.groupings
    omitted = [":".join(term) for term in terms if term in differences.absorbed]
    terms = [term for term in terms if term not in differences.absorbed]
    event = event_factor(terms, differences, sample) if role == "treatment" else None
    for term in (term for term in terms if term not in differences.products):
        check_apart(role, term, controls, in_controls, sample)
        if event not in term:
            check_main_effects(term, terms, in_controls, groupings, sample)
    known = known_given_controls(expressions_of(terms), controls, sample)
    for code in expressions_of(terms):
        if code not in known:
            check_labels(role, code, sample)
    implied = implied_margins(terms, known, groupings, sample)
    recipes = written = code_terms(terms, sample, [*controls, *implied], role == "instrument")
    check_treatments(role, len(recipes), sample.n)
    if event:
        recipes = estimable(event, written, differences, sample) or written
        omitted += [recipe.name for recipe in written if recipe not in recipes]
    for term in terms:
        if not any(recipe.term == term for recipe in recipes):
            raise IdentificationError(
                f"The {role} {':'.join(term)} is constant in the rows used, so it has no effect "
                "to estimate. Check subset= and the rows dropped for missing values."
            )
    for code in (term[0] for term in terms if len(term) == 1 and sample.is_factor(term[0])):
        if role == "treatment" and not model.every_term:
            check_reference(code, recipes, sample)
    ordering = read_timeline(event, written, recipes, groupings, sample) if groupings else None
    columns, curves = split_columns(recipes, known, sample), find_curves(recipes, sample)
    return Coded(columns, recipes, tuple(omitted), ordering, curves)


def split_columns(recipes: Sequence[Recipe], known: set[str], sample: Sample) -> Regressors:
    """Take the parts of each column that are `known` from the controls as its modifier."""
    values, names = matrix(recipes, sample), tuple(recipe.name for recipe in recipes)
    bases, modifiers = [], []
    for recipe in recipes:
        base = tuple(part for part in recipe.parts if part.code not in known) or recipe.parts
        bases.append(Recipe((), base))
        modifiers.append(Recipe((), tuple(part for part in recipe.parts if part not in base)))
    if not any(modifier.parts for modifier in modifiers):
        return Regressors.plain(values, names)
    unique = list(dict.fromkeys(bases))
    return Regressors(
        values,
        names,
        base=matrix(unique, sample),
        base_names=tuple(base.name for base in unique),
        source=tuple(map(unique.index, bases)),
        modifier=matrix(modifiers, sample),
    )


def implied_margins(
    terms: Sequence[Term], known: set[str], groupings: Sequence[Factor], sample: Sample
) -> list[Term]:
    """Return the lower-order terms that are adjusted for without being written.

    patsy would add columns to span them, and those would have no variation of their own.
    """
    margins: list[Term] = []
    for term in (term for term in terms if len(term) > 1):
        groups = [[c for c in term if constant_within(sample.array(c), g.codes)] for g in groupings]
        # A boolean times a function of the controls, as in a + a:center(x), acts as 0/1 does.
        # So does a factor times a curve, whose reference level the learners take.
        curved = any(map(SMOOTH.fullmatch, term))
        if curved or all(code in known or sample.is_boolean(code) for code in term):
            groups.append([code for code in term if code in known])
        for group, size in itertools.product(groups, range(1, len(term))):
            margins += itertools.combinations(group, size)
    return margins


def check_reference(code: str, recipes: Sequence[Recipe], sample: Sample) -> None:
    """Refuse a rare reference arm, which has no column for the checks on columns to see."""
    labels = sample.labels(code)
    coded = {recipe.parts[0].position for recipe in recipes if recipe.term == (code,)}
    for j, size in enumerate(np.bincount(labels.codes)):
        if size < MIN_ROWS and j not in coded:
            raise IdentificationError(
                f"The reference level of {code}, {shown(labels.levels[[j]])}, has only {size} of "
                f"the rows, and a standard error needs at least {MIN_ROWS}. Merge rare levels, "
                "or leave them out with subset=."
            )


def known_given_controls(
    candidates: Sequence[str], controls: Sequence[Term], sample: Sample
) -> set[str]:
    """Return the expressions that are controls, or functions of columns that stand bare there."""
    main = [term[0] for term in controls if len(term) == 1]
    bare = standing_bare(main, sample).keys()
    return {c for c in candidates if c in main or bare >= set(variables([c], sample))}


def check_apart(
    role: str, term: Term, controls: Sequence[Term], in_controls: set[str], sample: Sample
) -> None:
    """Refuse a term that is made of controls alone."""
    used = set(variables(term, sample))
    if not used <= in_controls:
        return
    culprits = [":".join(t) for t in controls if used & set(variables(t, sample))]
    advice = f"Remove {', '.join(culprits[:5])} from the controls."
    if role == "treatment":
        advice += (
            " For an effect that varies with x, write a + a:x left of the |. For a difference in "
            "differences, write treated:post."
        )
    raise IdentificationError(
        f"The {role} {':'.join(term)} is also among the controls, or is computed from them alone, "
        f"so none of its variation is left. {advice}"
    )


def check_main_effects(
    term: Term,
    terms: Sequence[Term],
    in_controls: set[str],
    groupings: Sequence[Factor],
    sample: Sample,
) -> None:
    """Refuse a + a:x or a:C(g), where x or g is nowhere else and would lend its own effect."""
    present = in_controls.union(variables([t[0] for t in terms if len(t) == 1], sample))
    absent = [code for code in term if not present.issuperset(variables([code], sample))]
    if not any((code,) in terms for code in term):
        # With no main effect to name the treatment, take a number's slope in each of some groups.
        factors = [code for code in absent if sample.is_factor(code)]
        absent = factors if len(factors) < len(absent) else []
    for code in absent:
        if not any(constant_within(sample.array(code), factor.codes) for factor in groupings):
            raise FormulaError(
                f"{':'.join(term)} would take up the effect of {code} itself, which is not in the "
                f"model. Add {code} to the controls. If leaving it out is intended, write the "
                "product inside I(), as in I(a * x)."
            )
