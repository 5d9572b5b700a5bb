"""The steps from a formula and data to a checked design."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from patsy import EvalEnvironment

from ..data.frames import is_expression
from ..data.table import Table
from ..data.values import check_fill, shown
from ..design import Design, Factor
from ..errors import DataError, FormulaError, IdentificationError, OptionError
from ..formula.arms import unordered_arms
from ..formula.coding import Recipe
from ..formula.expressions import Expression
from ..formula.limits import check_groups
from ..formula.outcome import read_outcome
from ..formula.reach import depends_on_other_rows
from ..formula.sample import Sample
from ..formula.terms import Model, distinct, expressions_of
from ..identify import check_identified, check_rows, without_redundant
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
from .grouped import by_group, with_coefficients
from .line import with_line
from .regressors import build_regressors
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
    first_level: bool = False,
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
    model = replace(model, first_level=first_level)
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

    def coded(default: Sequence[Factor]) -> tuple[Design, list[Recipe], Built]:
        dependence = read_dependence(keywords, sample, default)

        def code(own: Model) -> tuple[Design, list[Recipe], Built]:
            return code_model(own, keywords, absorb, dependence, sample, dropped, env)

        return code_line(model, code, absorb, keywords, sample) if model.every_term else code(model)

    # The clusters decide which controls are removed exactly, so another choice is coded afresh.
    clusters = candidates(effects, sample) if keywords.leaves_cluster_open else []
    design, treatments, built = coded(clusters[:1])
    if clusters[1:] and (best := default_cluster(design, clusters, family)) is not clusters[0]:
        design, treatments, built = coded([best])
    if not design.line:
        check_identified(design)
    elif formula is None:  # statsmodels' tools fit their own regressions this way
        design = replace(design, line=replace(design.line, of_arrays=True), parts=())
    recipes = [*treatments, *built.recipes, *(r.recipe for r in built.absorbed_recipes)]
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
        treatments=tuple(treatments),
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
) -> tuple[Design, list[Recipe], Built]:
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
        default_cluster=keywords.leaves_cluster_open,
        groupings=tuple(differences.groupings),
        unordered_arms=unordered_arms(model.treatments, sample),
    )
    check_fill_values(design)
    return without_redundant(design), treated.recipes, built


def code_line(
    model: Model,
    code: Callable[[Model], tuple[Design, list[Recipe], Built]],
    absorb: tuple[Factor, ...],
    keywords: Keywords,
    sample: Sample,
) -> tuple[Design, list[Recipe], Built]:
    """Return the same for a formula with no bar, whose only controls are those inside s()."""
    terms, absorbed = with_coefficients(model, absorb, sample)
    models = by_group(model, terms, absorbed, sample)
    check_groups(len(models), len(model.controls), sample.n)
    curved = distinct(term for smooth in model.smooths for term in smooth.lines)
    design, _, built = code(replace(model, controls=curved))
    check_rows(design)
    given = sample.table[keywords.weights].read(sample.positions, True) if keywords.weights else 1
    design = replace(design, absorbed=design.absorbed.select([]))
    design, recipes = with_line(design, model, terms, sample, float(np.mean(given)))
    check_fill_values(design)
    parts = []
    for own in models:
        # A group that could not stand alone left of a | still has its least-squares coefficients.
        with suppress(IdentificationError, FormulaError, DataError):
            check_identified(part := code(own)[0], allow_thin=True)
            parts.append(part)
    if parts[1:]:
        whole = code(
            replace(model, controls=tuple(t for t in model.controls if t not in absorbed))
        )[0]
        unseen = [
            j for j, name in enumerate(whole.absorbed.names) if name not in whole.controls.names
        ]
        whole = replace(whole, absorbed=whole.absorbed.select(unseen))
        assert design.line is not None
        design = replace(design, line=replace(design.line, as_controls=whole))
    omitted = (*(":".join(term) for term in absorbed), *design.omitted)
    design = replace(design, parts=tuple(parts), omitted=omitted)
    return design, recipes, built._replace(absorbed_recipes=[])


def check_fill_values(design: Design) -> None:
    check_fill(design.outcome_name, design.y)
    every: Any = design.treatments, design.instruments, design.controls
    for columns in filter(None, every):
        for name, column in zip(columns.names, columns.values.T):
            check_fill(name, column)
