"""The treatment or instrument columns, each split into a base and a modifier."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..data.values import shown
from ..design import Array, Factor, Regressors, constant_within
from ..errors import FormulaError, IdentificationError
from ..identify import MIN_ROWS
from .arms import check_labels
from .coding import Recipe, code_terms, matrix
from .controls import standing_bare, variables
from .limits import check_treatments
from .sample import Labels, Sample
from .terms import Term, codes


def build_regressors(
    role: str,
    terms: Sequence[Term],
    controls: Sequence[Term],
    absorb: Sequence[Factor],
    sample: Sample,
) -> tuple[Regressors, list[Recipe]]:
    """Return the columns for `role`, which is "treatment" or "instrument", and their recipes."""
    in_controls = set(variables(codes(controls), sample))
    for term in terms:
        check_apart(role, term, controls, in_controls, sample)
        check_main_effects(term, terms, in_controls, absorb, sample)
    known = known_given_controls(codes(terms), controls, sample)
    for code in codes(terms):
        if code not in known:
            check_labels(role, code, sample)
    implied = implied_margins(terms, controls, known, absorb, sample)
    recipes = code_terms(terms, sample, given=[*controls, *implied])
    check_treatments(role, len(recipes), sample.n)
    for term in terms:
        if not any(recipe.term == term for recipe in recipes):
            raise IdentificationError(
                f"The {role} {':'.join(term)} is constant in the rows used, so it has no effect "
                "to estimate. Check subset= and the rows dropped for missing values."
            )
    for code in (term[0] for term in terms if len(term) == 1 and sample.is_factor(term[0])):
        check_reference(code, recipes, sample)
    values, names = matrix(recipes, sample), tuple(recipe.name for recipe in recipes)

    bases, modifiers = [], []
    for recipe in recipes:
        base = tuple(part for part in recipe.parts if part.code not in known) or recipe.parts
        bases.append(Recipe((), base))
        modifiers.append(Recipe((), tuple(part for part in recipe.parts if part not in base)))
    if not any(modifier.parts for modifier in modifiers):
        return Regressors(values, names, values, names, tuple(range(len(names)))), recipes
    unique = list(dict.fromkeys(bases))
    regressors = Regressors(
        values,
        names,
        base=matrix(unique, sample),
        base_names=tuple(base.name for base in unique),
        source=tuple(map(unique.index, bases)),
        modifier=matrix(modifiers, sample),
    )
    return regressors, recipes


def implied_margins(
    terms: Sequence[Term],
    controls: Sequence[Term],
    known: set[str],
    absorb: Sequence[Factor],
    sample: Sample,
) -> list[Term]:
    """Return the lower-order terms that are adjusted for without being written.

    patsy would add columns to span them, and those would have no variation of their own.
    """
    factors = [term[0] for term in controls if len(term) == 1 and sample.is_factor(term[0])]
    groupings = [f.codes for f in absorb] + [sample.labels(code).codes for code in factors]
    margins: list[Term] = []
    for term in (term for term in terms if len(term) > 1):
        groups = [[c for c in term if constant_within(cells(c, sample), g)] for g in groupings]
        # A boolean times a function of the controls, as in a + a:center(x), acts as 0/1 does.
        if all(code in known or sample.is_boolean(code) for code in term):
            groups.append([code for code in term if code in known])
        for group, size in itertools.product(groups, range(1, len(term))):
            margins += itertools.combinations(group, size)
    return margins


def cells(code: str, sample: Sample) -> Array:
    value = sample[code]
    return value.codes if isinstance(value, Labels) else value.values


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
    # treated:post beside its main effects is a difference in differences. A linear model can
    # fit it, and the fit refuses it where the learners are flexible.
    if len(term) > 1 and all(two_valued(code, sample) for code in term):
        return
    culprits = [":".join(t) for t in controls if used & set(variables(t, sample))]
    advice = f"Remove {', '.join(culprits[:5])} from the controls."
    if role == "treatment":
        advice += " For an effect that varies with x, write a + a:x left of the |."
    raise IdentificationError(
        f"The {role} {':'.join(term)} is also among the controls, or is computed from them alone, "
        f"so none of its variation is left. {advice}"
    )


def two_valued(code: str, sample: Sample) -> bool:
    value = sample[code]
    return isinstance(value, Labels) or len(np.unique(value.values)) <= 2


def check_main_effects(
    term: Term,
    terms: Sequence[Term],
    in_controls: set[str],
    absorb: Sequence[Factor],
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
        if not any(constant_within(cells(code, sample), factor.codes) for factor in absorb):
            raise FormulaError(
                f"{':'.join(term)} would take up the effect of {code} itself, which is not in the "
                f"model. Add {code} to the controls. If leaving it out is intended, write the "
                "product inside I(), as in I(a * x)."
            )
