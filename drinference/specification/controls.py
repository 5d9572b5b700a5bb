"""The control columns, with which of them are derived from which, and their smooths."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
from patsy import Diff, EvalEnvironment, Helmert, PatsyError, Poly, Sum, Treatment

from ..design import MANY_LEVELS, Absorbed, Array, Controls, Factor, Smooth
from ..errors import FormulaError
from ..formula.cells import Cells, SparseRecipe, sparse_matrix
from ..formula.coding import Part, Recipe, code_terms, matrix
from ..formula.limits import check_dense, check_smooths
from ..formula.reach import own_variables, variables
from ..formula.sample import Sample
from ..formula.terms import Model, SmoothTerm, Term, expressions_of
from .sparsity import Support, plan, scaled, support

MAX_K = 200


class Built(NamedTuple):
    controls: Controls
    recipes: list[Recipe]
    absorbed: Absorbed
    absorbed_recipes: list[SparseRecipe]


def build_controls(
    model: Model,
    as_written: set[Term],
    cluster: Factor | None,
    sample: Sample,
    env: EvalEnvironment,
) -> Built:
    """Return the columns that the learners see, and those that are removed exactly."""
    units = np.arange(sample.n) if cluster is None else cluster.codes
    n_units = int(units.max()) + 1
    drop_contrasts(model, sample)
    columns = code_terms(model.controls, sample, by_size=True)
    written, supports = read_columns(columns, sample, units, n_units)
    forced = {j for j, recipe in enumerate(written) if recipe.term in as_written}
    for j in forced - set(supports):
        column = matrix([written[j]], sample)[:, 0]
        supports[j] = scaled(np.arange(sample.n), column - column.mean(), column.mean())
    blocks, hidden, dummies = plan(supports, forced, units, n_units)
    chosen = {j: supports[j] for block in blocks for j in block}
    del supports
    sparse_recipes = [SparseRecipe(written[j], s.usual, s.unit) for j, s in chosen.items()]
    absorbed = Absorbed(
        sparse_matrix([(s.rows, s.values) for s in chosen.values()], sample.n),
        tuple(number for number, block in enumerate(blocks) for _ in block),
        *describe([written[j] for j in chosen], sample),
    )

    smoothed = {(code,) for smooth in model.smooths for code in (*smooth.arguments, smooth.by)}
    seen = [j for j, recipe in enumerate(written) if j not in hidden or recipe.term in smoothed]
    recipes = [written[j] for j in seen]
    main: dict[str, list[int]] = defaultdict(list)
    for j, recipe in enumerate(recipes):
        if len(recipe.term) == 1:
            main[recipe.term[0]].append(j)
    placed = (place_smooth(smooth, main, recipes, sample, env) for smooth in model.smooths)
    smooths = tuple(smooth for smooth in placed if smooth.columns)
    check_smooths(smooths)
    check_dense(Counter(":".join(recipe.term) for recipe in recipes), sample.n)
    controls = Controls(
        matrix(recipes, sample),
        *describe(recipes, sample),
        parents=find_parents(recipes, main, sample),
        smooths=smooths,
        dummies=tuple(i for i, j in enumerate(seen) if j in dummies),
        bare=tuple(j for code, own in main.items() if sample.plain(code) for j in own),
    )
    return Built(controls, recipes, absorbed, sparse_recipes)


def drop_contrasts(model: Model, sample: Sample) -> None:
    """Code a large factor by plain dummies, which span what patsy's dense contrasts span."""
    named = expressions_of([*model.treatments, *model.instruments])
    for code in expressions_of(model.controls):
        if code not in named and sample.is_factor(code):
            labels = sample.labels(code)
            kind = labels.contrast if isinstance(labels.contrast, type) else type(labels.contrast)
            if len(labels.levels) > MANY_LEVELS and kind in (Treatment, Sum, Helmert, Diff, Poly):
                sample.kept[code] = replace(labels, contrast=None)


def read_columns(
    recipes: Sequence[Recipe], sample: Sample, units: Array, n_units: int
) -> tuple[list[Recipe], dict[int, Support]]:
    """Return the columns that vary, and by their positions the supports of the sparse ones."""
    cells, column = Cells(sample), np.empty(sample.n)
    varying: list[Recipe] = []
    supports: dict[int, Support] = {}
    for recipe in recipes:
        entries = cells.entries(recipe)
        if entries is not None and 4 * len(entries[0]) < sample.n:
            found: Support | None = scaled(*entries)
            varies = len(entries[0]) > 0
        else:
            varies, found = recipe.write(sample, column), support(column, units, n_units)
        if varies:
            supports |= {len(varying): found} if found else {}
            varying.append(recipe)
    return varying, supports


def describe(
    recipes: Sequence[Recipe], sample: Sample
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[tuple[str, ...], ...]]:
    """Return each column's name, its term, and the data columns that it is computed from."""
    return (
        tuple(recipe.name for recipe in recipes),
        tuple(":".join(recipe.term) for recipe in recipes),
        tuple(variables([part.code for part in recipe.parts], sample) for recipe in recipes),
    )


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
