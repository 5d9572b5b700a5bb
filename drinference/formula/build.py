"""The steps from a formula and data to a checked design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from patsy import EvalEnvironment

from ..data.table import Table
from ..data.values import check_fill, shown, spelt
from ..design import Array, Design, Factor, Regressors
from ..errors import DataError, FormulaError, IdentificationError, OptionError
from ..identify import check_identified
from .absorb import fixed_effects
from .arms import check_labels
from .coding import Part, Recipe, matrix
from .controls import Built, build_controls, variables
from .curves import place_knots
from .dependence import read_dependence
from .differences import find_differences
from .encoder import Encoder
from .expressions import Expression
from .grouped import by_group
from .groups import with_company
from .limits import check_groups, check_treatments
from .reach import depends_on_other_rows
from .regressors import Coded, build_regressors
from .roles import Keywords, read_model
from .rows import in_subset, read_offset, read_weights, usable
from .sample import Sample
from .terms import Model, Term, codes


def build_design(
    formula: str,
    data: Any,
    *,
    env: EvalEnvironment,
    instruments: str | Sequence[str] | None = None,
    subset: Any = None,
    missing: str = "drop",
    reserved: Sequence[str] = (),
    doublings: int = 0,
    **about_rows: Any,
) -> tuple[Design, Encoder]:
    """Return the design that a formula describes, and the means to code new rows like it.

    `reserved` names columns that have another use, so that `.` leaves them out. `about_rows` are
    the keywords of `read_keywords`.
    """
    model, table, keywords = read_model(formula, data, env, about_rows, instruments, reserved)
    return assemble(formula, model, table, keywords, env, subset, missing, doublings)


def assemble(
    formula: str | None,
    model: Model,
    table: Table,
    keywords: Keywords,
    env: EvalEnvironment,
    subset: Any,
    missing: str,
    doublings: int = 0,
) -> tuple[Design, Encoder]:
    used = codes([(model.outcome,), *model.treatments, *model.controls, *model.instruments])
    expressions = {code: Expression(code, table, env) for code in used}
    for each in keywords.absorb:
        expressions |= each.expressions
    sample = Sample(table, in_subset(table, subset), expressions)
    sample, dropped = usable(sample, keywords.names, keywords.weights, missing)

    effects = fixed_effects(keywords.absorb, sample)
    if effects and not (keep := with_company(list(effects.values()))).all():
        if not keep.any():
            factors = " and ".join(factor.name for factor in effects.values())
            raise DataError(
                f"No rows are left: the fixed effects of {factors}"
                " fit every row exactly. absorb= needs units that are seen more than once."
            )
        sample, dropped["singletons"] = sample.narrowed(keep), int((~keep).sum())
        effects = fixed_effects(list(effects), sample)
    absorb = tuple(effects.values())
    place_knots(
        sample,
        read_weights(table, keywords.weights, sample.positions) if keywords.weights else None,
        doublings,
    )
    models, omitted = by_group(model, absorb, sample) if model.every_term else ([model], ())
    check_groups(len(models), len(model.controls), sample.n)
    coded = [code_model(each, keywords, absorb, sample, dropped, env) for each in models]
    design, treated, built = coded[0]
    if len(coded) > 1:
        design = whole([part for part, *_ in coded])
    design = replace(design, omitted=omitted + design.omitted)

    recipes = [*treated.recipes, *built.recipes, *(r.recipe for r in built.absorbed_recipes)]
    needed = [
        *codes(recipe.term for recipe in recipes),
        *(c for e in effects for c in e.expressions),
    ]
    encoder = Encoder(
        formula,
        table.index,
        table.n,
        sample.positions,
        expressions={code: expressions[code] for code in needed},
        levels={code: sample.labels(code).levels for code in needed if sample.is_factor(code)},
        treatments=tuple(treated.recipes),
        controls=tuple(built.recipes),
        absorbed=tuple(built.absorbed_recipes),
        absorb={each: factor.levels for each, factor in effects.items()},
        unrepeatable=tuple(code for code in needed if depends_on_other_rows(code, sample)),
        array_columns=() if formula else tuple(codes(model.treatments + model.controls)),
    )
    return design, encoder


def code_model(
    model: Model,
    keywords: Keywords,
    absorb: tuple[Factor, ...],
    sample: Sample,
    dropped: dict[str, int],
    env: EvalEnvironment,
) -> tuple[Design, Coded, Built]:
    """Return a model's checked design, with the recipes of its treatments and of its controls."""
    table, rows = sample.table, sample.positions
    y, outcome_name = read_outcome(model, sample)
    differences = find_differences(model, absorb, sample)
    treated = build_regressors("treatment", model.treatments, model, differences, sample)
    treatments, instruments = treated.regressors, None
    if model.instruments:
        instruments = build_regressors(
            "instrument", model.instruments, model, differences, sample
        ).regressors
        if len(instruments.names) < len(treatments.names):
            raise OptionError(
                "instruments= needs at least one column for each treatment column. The treatments "
                f"are {shown(treatments.names)}, and the instruments {shown(instruments.names)}. "
                "If a treatment column needs none, name it among the instruments too."
            )
    # The groups of one formula must agree on the default cluster, so none of them has a say.
    lines = treatments.values[:, : 0 if model.every_term else None]
    cluster, clusters, time = read_dependence(keywords, sample, absorb, lines, y)
    built = build_controls(model, differences.as_written, cluster, sample, env)
    design = Design(
        y,
        outcome_name,
        treatments,
        built.controls,
        built.absorbed,
        rows,
        table.n,
        dropped,
        instruments,
        None if keywords.weights is None else read_weights(table, keywords.weights, rows),
        cluster,
        absorb,
        clusters,
        time,
        tuple(dict.fromkeys(":".join(recipe.term) for recipe in treated.recipes)),
        tuple(":".join(term) for term in model.controls if term in differences.as_written),
        treated.omitted,
        treated.timeline,
        treated.curves,
        read_offset(table, keywords.offset, keywords.exposure, rows),
    )
    check_fill_values(design)
    check_identified(design, allow_thin=model.every_term)
    return design, treated, built


def whole(parts: list[Design]) -> Design:
    """Return the design whose treatment columns are those of all the parts."""
    names = tuple(name for part in parts for name in part.treatments.names)
    check_treatments("treatment", len(names), parts[0].n)
    values, controls = np.hstack([part.treatments.values for part in parts]), parts[0].controls
    return replace(
        parts[0],
        treatments=Regressors.plain(values, names),
        controls=controls.select([j for smooth in controls.smooths for j in smooth.columns]),
        absorbed=parts[0].absorbed.select([]),
        omitted=tuple(name for part in parts for name in part.omitted),
        as_written=(),
        timeline=None,
        parts=tuple(parts),
    )


def check_fill_values(design: Design) -> None:
    check_fill(design.outcome_name, design.y)
    every: Any = design.treatments, design.instruments, design.controls
    for columns in filter(None, every):
        for name, column in zip(columns.names, columns.values.T):
            check_fill(name, column)


def read_outcome(model: Model, sample: Sample) -> tuple[Array, str]:
    code = model.outcome
    used = set(variables([code], sample))
    others: list[Term] = [*model.controls, *model.treatments, *model.instruments]
    if used <= set(variables(codes(others), sample)):
        culprits = [":".join(term) for term in others if used & set(variables(term, sample))]
        raise IdentificationError(
            f"The outcome {code} is also among the controls, treatments or instruments, "
            f"in {', '.join(culprits[:5])}. Remove it from there."
        )
    check_labels("outcome", code, sample)
    part = Part(code, "", 0)
    if sample.is_factor(code):
        levels = sample.labels(code).levels
        if len(levels) > 2:
            name = sample.expressions[code].factor_of
            raise DataError(
                f"The outcome {code} holds the labels {shown(levels)}. Convert it to numbers, "
                f"or pick one level, as in I({spelt(name) if name else code} == "
                f"{shown(levels[-1:])})."
            )
        part = Part(code, f"[{levels[-1]}]", 1)
    elif len(sample.suffixes(code)) != 1:
        raise FormulaError(f"The outcome {code} has several columns. Fit one outcome at a time.")
    recipe = Recipe((code,), (part,))
    return matrix([recipe], sample)[:, 0], recipe.name
