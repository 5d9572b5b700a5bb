"""The control columns, with which of them are derived from which, and their smooths."""

from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral

from patsy import EvalEnvironment, PatsyError

from ..design import Controls, Smooth
from ..errors import FormulaError
from .coding import Part, Recipe, code_terms, varying
from .reach import own_variables
from .sample import Sample
from .terms import Model, SmoothTerm, Term

MAX_K = 200


def build_controls(
    model: Model, absorbed: Sequence[Term], sample: Sample, env: EvalEnvironment
) -> tuple[Controls, list[Recipe]]:
    """Return the controls and their recipes, less the terms that became fixed effects."""
    omitted = set(absorbed) - {(smooth.by,) for smooth in model.smooths}
    terms = [term for term in model.controls if term not in omitted]
    recipes, values = varying(code_terms(terms, sample, given=list(omitted)), sample)
    main: dict[str, list[int]] = defaultdict(list)
    for j, recipe in enumerate(recipes):
        if len(recipe.term) == 1:
            main[recipe.term[0]].append(j)
    smooths = (place_smooth(smooth, main, recipes, sample, env) for smooth in model.smooths)
    controls = Controls(
        values,
        names=tuple(recipe.name for recipe in recipes),
        terms=tuple(":".join(recipe.term) for recipe in recipes),
        variables=tuple(variables([part.code for part in r.parts], sample) for r in recipes),
        parents=find_parents(recipes, main, sample),
        smooths=tuple(smooth for smooth in smooths if smooth.columns),
    )
    return controls, recipes


def variables(codes: Sequence[str], sample: Sample) -> tuple[str, ...]:
    return tuple(dict.fromkeys(v for code in codes for v in own_variables(code, sample)))


def standing_bare(codes: Sequence[str], sample: Sample) -> dict[str, str]:
    """Return the data columns that stand as x or C(x) among the codes, each with its code."""
    expressions = [sample.expressions[code] for code in reversed(codes)]
    factors = {e.factor_of: e.code for e in expressions if e.factor_of}
    return factors | {e.column: e.code for e in expressions if e.column}


def find_parents(
    recipes: Sequence[Recipe], main: dict[str, list[int]], sample: Sample
) -> tuple[tuple[int, ...], ...]:
    bare = standing_bare(list(main), sample)
    bare_codes = set(bare.values())
    own = {recipes[j].parts[0]: j for columns in main.values() for j in columns}

    def roots(part: Part) -> list[int]:
        """Return the underived columns that determine a part, or none if some are absent."""
        needed = own_variables(part.code, sample)
        if all(v in bare for v in needed) and not (part.code in bare_codes and part in own):
            return [j for v in needed for j in main[bare[v]]]
        return [own[part]] if part in own else []

    found = ([roots(part) for part in recipe.parts] for recipe in recipes)
    return tuple(
        tuple(sorted(set().union(*each) - {j})) if all(each) else () for j, each in enumerate(found)
    )


def place_smooth(
    smooth: SmoothTerm,
    main: dict[str, list[int]],
    recipes: Sequence[Recipe],
    sample: Sample,
    env: EvalEnvironment,
) -> Smooth:
    def columns(code: str) -> list[int]:
        same = sample.expressions[code].column  # Q("x") and x are one column
        twins = (c for c in main if c == code or (same and sample.expressions[c].column == same))
        return main[twin] if (twin := next(twins, None)) else []

    for code in smooth.arguments:
        if sample.is_factor(code) or len(sample.suffixes(code)) != 1:
            raise FormulaError(
                f"{smooth.name} needs {code} to be one numeric column. Write a factor as a term "
                "of its own, or as g in s(x, by=g)."
            )
    by = columns(smooth.by) if smooth.by else []
    by_factor = bool(by) and sample.is_factor(smooth.by or "")
    if any(recipes[j].parts[0].contrast for j in by) or (len(by) > 1 and not by_factor):
        raise FormulaError(f"by= in {smooth.name} must be one numeric column, or a plain factor.")
    arguments = tuple(j for code in smooth.arguments for j in columns(code))
    return Smooth(smooth.name, arguments, basis_size(smooth, env), tuple(by), by_factor)


def basis_size(smooth: SmoothTerm, env: EvalEnvironment) -> int | None:
    if smooth.k is None:
        return None
    refusal = FormulaError(f"k in {smooth.name} must be a whole number from 3 to {MAX_K}.")
    try:
        k = env.eval(smooth.k)
    except (PatsyError, NameError, TypeError, AttributeError):
        raise refusal from None
    if not isinstance(k, Integral) or not 3 <= int(k) <= MAX_K:
        raise refusal
    return int(k)
