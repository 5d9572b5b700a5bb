"""The steps from a formula and data to a checked design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from patsy import EvalEnvironment

from ..data.frames import is_expression
from ..data.table import Table
from ..data.values import check_fill, shown
from ..design import Design, Factor, Regressors
from ..errors import OptionError
from ..formula.arms import unordered_arms
from ..formula.expressions import Expression
from ..formula.limits import check_groups, check_treatments
from ..formula.outcome import read_outcome
from ..formula.reach import depends_on_other_rows
from ..formula.sample import Sample
from ..formula.terms import Model, expressions_of
from ..identify import check_identified, without_redundant
from ..sample.absorb import fixed_effects
from ..sample.default_cluster import candidates, default_cluster
from ..sample.dependence import Dependence, check_one_series, read_dependence
from ..sample.exact import informative
from ..sample.keywords import Keywords
from ..sample.rows import in_subset, read_offsets, read_weights, usable
from .controls import Built, build_controls
from .curves import place_knots
from .differences import find_differences, written_factors
from .encoder import Encoder
from .grouped import by_group
from .regressors import Coded, build_regressors
from .roles import read_model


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
    family: str | None = None,
    **about_rows: Any,
) -> tuple[Design, Encoder]:
    """Return the design that a formula describes, and the means to code new rows like it.

    `reserved` names columns that have another use, so that `.` leaves them out. `about_rows` are
    the keywords of `read_keywords`.
    """
    if callable(subset) and not is_expression(subset):
        subset = subset(data)
    model, table, keywords = read_model(
        formula, data, env, about_rows, instruments, reserved, subset
    )
    return assemble(formula, model, table, keywords, env, subset, missing, family, doublings)


def assemble(
    formula: str | None,
    model: Model,
    table: Table,
    keywords: Keywords,
    env: EvalEnvironment,
    subset: Any,
    missing: str,
    family: str | None,
    doublings: int = 0,
) -> tuple[Design, Encoder]:
    used = expressions_of(
        [(model.outcome,), *model.treatments, *model.controls, *model.instruments]
    )
    expressions = {code: Expression(code, table, env) for code in (*used, *model.offsets)}
    for each in keywords.absorb:
        expressions |= each.expressions
    sample = Sample(table, in_subset(table, subset), expressions)
    sample, dropped = usable(sample, keywords.names(table), keywords.weights, missing)
    for name in keywords.groups(table):
        table[name].check_groups(sample.rows)
    sample, exact, left_out = informative(sample, model, keywords.absorb, family)
    dropped |= exact
    effects = fixed_effects(keywords.absorb, sample)
    absorb = tuple(effects.values())
    if keywords.hac is not None and not keywords.time:
        check_one_series(sample, absorb, written_factors(model.controls, sample))
    place_knots(
        sample,
        read_weights(table, keywords.weights, sample.positions) if keywords.weights else None,
        doublings,
    )
    models, omitted = by_group(model, absorb, sample) if model.every_term else ([model], ())
    check_groups(len(models), len(model.controls), sample.n)

    def coded(default: Sequence[Factor]) -> tuple[Design, Coded, Built]:
        dependence = read_dependence(keywords, sample, default)
        each = [code_model(m, keywords, absorb, dependence, sample, dropped, env) for m in models]
        design, treated, built = each[0]
        return whole([part for part, *_ in each]) if each[1:] else design, treated, built

    # The clusters decide which controls are removed exactly, so another choice is coded afresh.
    clusters = candidates(effects, sample) if keywords.leaves_cluster_open else []
    design, treated, built = coded(clusters[:1])
    if clusters[1:] and (best := default_cluster(design, clusters, family)) is not clusters[0]:
        design, treated, built = coded([best])
    for part in design.parts or [design]:
        check_identified(part, allow_thin=model.every_term)
    design = replace(design, omitted=omitted + design.omitted)
    recipes = [*treated.recipes, *built.recipes, *(r.recipe for r in built.absorbed_recipes)]
    needed = [
        *expressions_of(recipe.term for recipe in recipes),
        *(code for each in (*effects, *left_out) for code in each.expressions),
        *model.offsets,
    ]
    encoder = Encoder(
        formula,
        table.index,
        table.n,
        sample.positions,
        expressions={code: sample.expressions[code] for code in needed},
        levels={code: sample.labels(code).levels for code in needed if sample.is_factor(code)},
        treatments=tuple(treated.recipes),
        controls=tuple(built.recipes),
        absorbed=tuple(built.absorbed_recipes),
        absorb={each: factor.levels for each, factor in effects.items()},
        left_out=left_out,
        offsets=model.offsets,
        unrepeatable=tuple(code for code in needed if depends_on_other_rows(code, sample)),
        array_columns=() if formula else tuple(expressions_of(model.treatments + model.controls)),
    )
    return design, encoder


def code_model(
    model: Model,
    keywords: Keywords,
    absorb: tuple[Factor, ...],
    dependence: Dependence,
    sample: Sample,
    dropped: dict[str, int],
    env: EvalEnvironment,
) -> tuple[Design, Coded, Built]:
    """Return a model's design, with the recipes of its treatments and of its controls."""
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
    cluster, clusters, time, places = dependence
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
        treated.ordering,
        treated.curves,
        read_offsets(sample, model.offsets, offset=keywords.offset, exposure=keywords.exposure),
        places=places,
        groupings=tuple(differences.groupings),
        unordered_arms=unordered_arms(model.treatments, sample),
    )
    check_fill_values(design)
    return without_redundant(design), treated, built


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
        ordering=None,
        parts=tuple(parts),
    )


def check_fill_values(design: Design) -> None:
    check_fill(design.outcome_name, design.y)
    every: Any = design.treatments, design.instruments, design.controls
    for columns in filter(None, every):
        for name, column in zip(columns.names, columns.values.T):
            check_fill(name, column)
