"""The notes under a summary: what to know about the errors, the design and the fit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from ..checks.alarms import FIRST_STAGE_F, TEXTBOOK, weak_advice
from ..checks.diagnostics import needing_attention
from ..checks.staggered import is_staggered
from ..data.values import spelt
from ..estimands.variation import VARYING
from ..fit import Fit
from .display import degrees, number

MOST_LISTED = 4
FEW_DF = 10
FAR_BELOW = 0.02  # in R-squared
MOST_CONTROLS = 25
SAID_ELSEWHERE = ("sample", "first stage")


def notes(fit: Fit, index: pd.Index, alpha: float, slim: bool) -> list[str]:
    design, found = fit.design, [*_error_notes(fit)]
    idle = fit.estimand.idle
    if not fit.line and (
        terms := [term for term in fit.observed.control_terms if term not in idle]
    ):
        found.append(f"Controls: {listed(terms, MOST_CONTROLS)}.")
    if idle:
        found.append(
            f"The fixed effects absorb these controls, so they do nothing: {listed(idle)}."
        )
    if not slim:
        found += _alarms(fit, index)
    found += _no_bar_notes(fit)
    shown = [fit.line] if fit.line and not fit.line.slopes else fit.estimands
    found += dict.fromkeys(note for estimand in shown for note in estimand.notes)
    found += [*_curve_notes(fit), *_difference_notes(fit), *_absorbed_notes(fit)]
    found += _adjustment_notes(fit)
    if reasons := [f"{count} ({why})" for why, count in fit.dropped.items() if count]:
        found.append(f"Rows dropped: {', '.join(reasons)}.")
    return found + (_instrument_notes(fit, alpha) if design.instruments else [])


def _no_bar_notes(fit: Fit) -> Iterator[str]:
    if not (line := fit.line):
        return
    design = fit.design
    if line.slopes:
        yield (
            "Each coefficient is a term's slope with the other variables held fixed, in whatever "
            "shape they enter. R-squared and the fitted values are those of the line with these "
            "slopes."
        )
    terms = (":".join(line.columns.terms[j]) for j in line.written if j in fit.slope_columns)
    if line.slopes and (names := list(dict.fromkeys(terms))):
        yield (
            f"These enter as written, as in OLS: {listed(names)}. Nothing is learned for a factor "
            "with many levels, or for a term that the others all but determine."
        )
    elif not line.slopes and fit.options.learners != ("ols", "ols"):
        yield f"The terms enter as written, because {line.why_written}."
    if design.spanned:
        yield f"Set to 0, because earlier columns determine them: {listed(design.spanned)}."
    if line.slopes and (ours := line.explained) < (best := fit.best_explained) - FAR_BELOW:
        yield (
            f"The line explains {ours:.3f}, where {line.classical_label}'s explains {best:.3f}. "
            "That one picks the slopes that fit best as a line, and so lets one term stand in for "
            "the curves of another. These do not, and are noisier. For a better fit, write the "
            "curves, as in s(x) or I(x**2). explain() names them."
        )
    if curves := [smooth.name for smooth in fit.design.controls.smooths]:
        yield f"The variables of {', '.join(curves)} are controls, with no coefficient."


def _adjustment_notes(fit: Fit) -> Iterator[str]:
    steps = fit.estimate.adjustments
    for step in (step for step in steps if step.note):
        if step.name != VARYING or not fit.line:
            yield step.note
            continue
        varying = (p for p in fit.parts if VARYING in dict(p.estimate.adjustments))
        terms = ", ".join(term for part in varying for term in part.design.treatment_terms)
        yield (
            f"The slopes of these terms may vary with the others: {terms}. Each estimate is an "
            "average, weighted by the variance of its term."
        )
    if names := [step.name for step in steps if not step.note]:
        yield f"Small-sample adjustments: {', '.join(names)}."


def _alarms(fit: Fit, index: pd.Index) -> list[str]:
    found = needing_attention(fit, index).items()
    return [f"Attention: {message}" for check, message in found if check not in SAID_ELSEWHERE]


def _curve_notes(fit: Fit) -> Iterator[str]:
    if fit.design.curves:
        yield (
            "The coefficients of an s() mean little one by one. curve() gives its values, and "
            "plot_effects() draws it."
        )


def _error_notes(fit: Fit) -> Iterator[str]:
    design, df = fit.design, fit.estimate.df
    note = f"Standard errors are {fit.vcov.description}."
    if fit.cov_type == "nonrobust":
        note = "Standard errors assume one variance for all rows, and may be too small."
    elif fit.allows_for_few_units and not fit.jackknife:
        note += " They are statsmodels' as asked, so they do not allow for few units."
    fewest = min((factor.count for factor in design.clusters), default=TEXTBOOK.clusters)
    if not fit.jackknife:
        if fewest < TEXTBOOK.clusters:
            note += f" With only {fewest} clusters they may be too small."
    elif np.isfinite(df).all():
        each = [f"{degrees(d)} for {name}" for name, d in zip(design.treatments.names, df)]
        if design.line:
            each, df = list(compress(each, design.line.estimated)), df[design.line.estimated]
        each_df = (
            ", ".join(each)
            if len(each) <= MOST_LISTED
            else f"from {each[df.argmin()]} to {each[df.argmax()]}"
        )
        if len(each) > MOST_LISTED and degrees(df.min()) == degrees(df.max()):
            each_df = f"{degrees(df.min())} for each"
        note += f" They are the jackknife's, with effective degrees of freedom {each_df}."
        if len(df) > 1 and df.min() < FEW_DF:
            note += " A joint Wald test is as weak as its thinnest column, unlike the score test."
    yield note
    if design.fold_units is None and (repeats := fit.task.design.fold_units):
        yield (
            f"The rows fall into {repeats.count:,} {repeats.name}. The standard errors take them "
            "to be independent, as OLS does. If they are not, name the units in cluster=."
        )
    coded = [factor.name for factor in fit.effects.id_factors]
    for name in (factor.name for factor in design.clusters):
        if name in design.controls.names and name not in coded:
            yield f'{name} enters as a number. For its fixed effects, write absorb="{name}".'


def _difference_notes(fit: Fit) -> Iterator[str]:
    design = fit.design
    if design.as_written:
        yield (
            f"The treatment is a product of controls, so these enter as written, as in OLS: "
            f"{listed(design.as_written)}. The effect rests on their adding up, which for groups "
            "and periods means parallel trends."
            + (" The other controls go to the learners." if design.controls.names else "")
        )
    if design.omitted:
        yield f"Left out, because the fixed effects absorb them: {listed(design.omitted)}."
    if lone := [name for name, alone in zip(design.treatments.names, fit.estimate.lone) if alone]:
        so = "their intervals are wide" if fit.jackknife else "these errors are too small"
        yield f"One cluster or row carries each of these effects, so {so}: {listed(lone)}."
    if any(part.design.ordering and is_staggered(part.design) for part in fit.parts):
        yield (
            "Units are first treated in different periods, so those treated earlier serve as "
            "controls for later ones. Two-way fixed effects then assume that the effect follows "
            'the same path whenever treatment starts. estimand="did" does not.'
        )


def _absorbed_notes(fit: Fit) -> Iterator[str]:
    terms = [
        term for term in fit.effects.design.absorbed.terms if term not in fit.design.as_written
    ]
    if counts := Counter(terms):
        terms = [
            f"{term} ({count:,})" if count > 1 else term for term, count in counts.most_common(4)
        ]
        more = f" and {len(counts) - 4:,} more" if len(counts) > 4 else ""
        yield (
            "Columns that the folds could not learn are removed exactly, as in OLS: "
            f"{', '.join(terms)}{more}."
        )
    for factor in {f.name: f for part in fit.parts for f in part.effects.id_factors}.values():
        yield (
            f"The values of {factor.name} act as labels, so each has a fixed effect. To fit only a "
            f"curve, write s({spelt(factor.name)})."
        )
    curved = ((part.effects, part.effects.curves) for part in fit.parts)
    pairs = ((e.names[c.block], e.design.controls.terms[c.column]) for e, c in curved if c)
    for units, control in dict.fromkeys(pairs):
        yield (
            f"Each level of {units} has its own curve in {control}, so the effect rests on what "
            "the treatment does besides. To count those curves as noise, give that factor to "
            "cluster=."
        )


def _instrument_notes(fit: Fit, alpha: float) -> list[str]:
    names, strengths = fit.design.exogenous.names, fit.estimand.first_stage_f
    first_stage = ", ".join(f"{f:.1f} for {name}" for name, f in strengths.items())
    notes = [f"Instruments: {listed(names)}."]
    if strengths:
        notes[0] += f" First-stage F: {first_stage}."
    if redundant := fit.design.redundant:
        notes.append(f"Instruments left out, because the rest span them: {listed(redundant)}.")
    if min(strengths.values(), default=np.inf) < FIRST_STAGE_F:
        notes.append(
            f"The first stage is weak (F below {FIRST_STAGE_F}), so the standard errors and "
            f"Wald tests can mislead. {weak_advice(fit)}"
        )
    if fit.inverts_by_default:
        pieces = fit.score_set(alpha)
        notes.append("The interval inverts the score test, so it allows for a weak instrument.")
        if np.isinf(pieces).any():
            written = " and ".join(_piece(low, high) for low, high in pieces)
            notes[-1] += f" The {100 * (1 - alpha):g}% set is unbounded: {written}."
    return notes


def _piece(low: float, high: float) -> str:
    opening, closing = "(" if np.isinf(low) else "[", ")" if np.isinf(high) else "]"
    return f"{opening}{number(low, 3)}, {number(high, 3)}{closing}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = len(names) - most
    return ", ".join(names) if more < 2 else f"{', '.join(names[:most])} and {more:,} more"
