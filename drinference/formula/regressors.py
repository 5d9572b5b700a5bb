"""The treatment or instrument columns, each split into a base and a modifier."""

from collections.abc import Sequence

import numpy as np

from ..design import Factor, Regressors
from ..errors import FormulaError, IdentificationError
from .coding import Recipe, code_terms, matrix
from .controls import standing_bare, variables
from .groups import constant_within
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
    recipes = code_terms(terms, sample, given=controls)
    for term in terms:
        if not any(recipe.term == term for recipe in recipes):
            raise IdentificationError(
                f"The {role} {':'.join(term)} is constant in the rows used, so it has no effect "
                "to estimate. Check subset= and the rows dropped for missing values."
            )
    values, names = matrix(recipes, sample), tuple(recipe.name for recipe in recipes)

    known = known_given_controls(codes(terms), controls, sample)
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


def known_given_controls(
    candidates: Sequence[str], controls: Sequence[Term], sample: Sample
) -> set[str]:
    """Return the expressions that are controls, or functions of columns that stand bare there."""
    main = [term[0] for term in controls if len(term) == 1]
    bare = standing_bare(main, sample).keys()
    return {c for c in candidates if c in main or bare >= set(sample.expressions[c].variables)}


def check_apart(
    role: str, term: Term, controls: Sequence[Term], in_controls: set[str], sample: Sample
) -> None:
    """Refuse a term that is made of controls alone."""
    used = set(variables(term, sample))
    if not used <= in_controls:
        return
    # treated:post beside its main effects is a difference in differences. A linear model can
    # fit it, and check_overlap refuses it where the learners are flexible.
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
    """Refuse a + a:x with x nowhere else, where a:x would take up the effect of x itself."""
    if len(term) == 1 or not any((code,) in terms for code in term):
        return
    present = in_controls.union(variables([t[0] for t in terms if len(t) == 1], sample))
    for code in term:
        if present.issuperset(sample.expressions[code].variables):
            continue
        value = sample[code]
        values = value.codes if isinstance(value, Labels) else value.values
        if not any(constant_within(values, factor.codes) for factor in absorb):
            raise FormulaError(
                f"{':'.join(term)} would take up the effect of {code} itself, which is not in the "
                f"model. Add {code} to the controls, or write I({' * '.join(term)}) if leaving "
                "it out is intended."
            )
