"""The summary: how the model was fitted, the effects, the learners' fit and both tests."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING

import numpy as np
from statsmodels.iolib.summary import Summary, summary_return
from statsmodels.iolib.table import SimpleTable

from ..checks.alarms import CLUSTERS, FIRST_STAGE_F, weak_advice
from ..checks.serial import serial_correlation
from ..checks.staggered import is_staggered
from ..data.values import spelt
from ..design import Factor
from ..errors import OptionError
from ..fit import Fit
from .coefficients import printed
from .display import WIDTH, as_csv, degrees, escape, number, statistic, text_table

if TYPE_CHECKING:
    from .results import DRPLMResults

MOST_LISTED = 4
LONGEST_FACT = 30  # with its label and the counts beside it, this fills a line


class DRPLMSummary(Summary):
    """A statsmodels `Summary` whose notes are escaped as its tables are."""

    def as_html(self) -> str:
        notes = escape(self.extra_txt or "", "html").replace("\n", "<br/>")
        return f"{summary_return(self.tables, 'html')}<br/><br/>{notes}"

    def as_latex(self) -> str:
        notes = escape(self.extra_txt or "", "latex").replace("\n", " \\newline\n")
        return f"{summary_return(self.tables, 'latex')}\n\n{notes}"

    def as_csv(self) -> str:
        notes = as_csv([line] for line in (self.extra_txt or "").splitlines())
        return f"{summary_return(self.tables, 'csv')}\n\n{notes}"

    def __repr__(self) -> str:
        return self.as_text()


def summarise(
    results: "DRPLMResults",
    fit: Fit,
    yname: str | None,
    xname: Sequence[str] | None,
    title: str | None,
    alpha: float,
    slim: bool,
) -> Summary:
    effects, notes = results.tidy(alpha), _notes(fit, alpha)
    if xname is not None:
        effects = effects.set_axis(list(xname))
    letter = "t" if results.use_t else "z"
    summary = DRPLMSummary()
    summary.tables = [
        _facts(fit, yname, title or "Partially Linear Regression Results"),
        printed(effects, letter, alpha),
    ]
    if not slim:
        summary.tables.append(_learners(fit))
        try:
            summary.tables.append(_tests(results, fit))
        except OptionError as refusal:
            notes.append(str(refusal))
    lines = [
        textwrap.fill(f"[{j}] {note}", WIDTH, subsequent_indent="    ")
        for j, note in enumerate(notes, 1)
    ]
    summary.add_extra_txt(["Notes:", *lines])
    return summary


def _facts(fit: Fit, yname: str | None, title: str) -> SimpleTable:
    design, folds = fit.design, fit.folds
    words = {
        "Dep. Variable:": yname or design.outcome_name,
        "Method:": fit.estimand.title,
        "Outcome learner:": fit.nuisances.outcome_learner.name,
        "Treatment learner:": fit.nuisances.treatment_learner.name,
        "Covariance Type:": fit.options.cov_type or fit.sampling.name,
        "Clusters:": _counted(design.clusters),
        "Fixed effects:": _counted([*design.absorb, *fit.effects.coded_factors]),
    }
    counts = {
        "  No. Observations:": str(design.n),
        "  Rows dropped:": str(sum(design.dropped.values())),
        "  Control columns:": str(len(design.control_names)),
        "  Folds x splits:": f"{folds.count} x {folds.splits}",
        "  Weights:": "no" if design.weights is None else "yes",
    }
    # A long fact takes several lines, and an empty one none.
    lines = [
        ("" if j else label, line)
        for label, fact in words.items()
        for j, line in enumerate(textwrap.wrap(fact, LONGEST_FACT))
    ]

    def beside_counts(facts: list[tuple[str, str]]) -> list[tuple[str, ...]]:
        return [a + b for a, b in zip_longest(facts, counts.items(), fillvalue=("", ""))]

    table = text_table(None, beside_counts(lines), title, aligns="rlr")
    table.unwrapped = beside_counts([(label, fact) for label, fact in words.items() if fact])
    for row in table:
        row[2].datatype = "stub"
    return table


def listed(names: Sequence[str], most: int = 8) -> str:
    more = len(names) - most
    return ", ".join(names) if more < 2 else f"{', '.join(names[:most])} and {more:,} more"


def _counted(factors: Sequence[Factor]) -> str:
    return ", ".join(f"{factor.name} ({factor.count})" for factor in factors)


def _learners(fit: Fit) -> SimpleTable:
    headers = [
        "Out-of-fold fit" if fit.folds.count > 1 else "In-sample fit",
        "role",
        "learner",
        "within R2" if fit.effects.has_units else "R-squared",
        "RMSE",
    ]
    rows = []
    for role, group in groupby(fit.learner_fits, lambda f: f.role):
        fits = list(group)
        if len(fits) > 2 * MOST_LISTED:
            r2, rmse = np.median([(f.r2, f.rmse) for f in fits], axis=0)
            fits = [fits[0]._replace(variable=f"median of {len(fits)} columns", r2=r2, rmse=rmse)]
        rows += [
            [f.variable, role, _cut(f.learner, 24), statistic(f.r2), number(f.rmse, 3)]
            for f in fits
        ]
    return text_table(headers, rows)


def _tests(results: "DRPLMResults", fit: Fit) -> SimpleTable:
    single = len(fit.estimate.params) == 1
    wald = results.t_test() if single else results.wald_test()
    rows = [
        [name, test.reference, statistic(test.statistic), f"{test.pvalue:#.3g}"]
        for name, test in [("Score test", results.score_test()), ("Wald test", wald)]
    ]
    null = "H0: the effect is 0" if single else "H0: all effects are 0"
    return text_table([null, "distribution", "statistic", "p-value"], rows)


def _notes(fit: Fit, alpha: float) -> list[str]:
    design, notes = fit.design, list(_error_notes(fit))
    notes += filter(None, [fit.estimand.caveat])
    steps = fit.estimate.adjustments
    notes += [
        *_difference_notes(fit),
        *_absorbed_notes(fit),
        *(step.note for step in steps if step.note),
    ]
    if names := [step.name for step in steps if not step.note]:
        notes.append(f"Small-sample adjustments: {', '.join(names)}.")
    if reasons := [f"{count} ({why})" for why, count in design.dropped.items() if count]:
        notes.append(f"Rows dropped: {', '.join(reasons)}.")
    return notes + (_instrument_notes(fit, alpha) if design.instruments else [])


def _error_notes(fit: Fit) -> Iterator[str]:
    design, df = fit.design, fit.estimate.df
    note = f"Standard errors are {fit.sampling.description}."
    fewest = min((factor.count for factor in design.clusters), default=CLUSTERS)
    if not fit.estimand.jackknife:
        note += f" With only {fewest} clusters they may be too small." * (fewest < CLUSTERS)
    elif np.isfinite(df).all():
        each = [f"{degrees(d)} for {name}" for name, d in zip(design.treatments.names, df)]
        each_df = (
            ", ".join(each)
            if len(each) <= MOST_LISTED
            else f"from {each[df.argmin()]} to {each[df.argmax()]}"
        )
        note += f" They are the jackknife's, with effective degrees of freedom {each_df}."
    yield note
    if (serial := serial_correlation(fit)) and serial.clear:
        yield serial.message
    if design.cluster is None and (repeats := fit.task.design.cluster):
        yield (
            f"The rows fall into {repeats.count:,} {repeats.name}. The standard errors take them "
            "to be independent, as OLS does. If they are not, name the units in cluster=."
        )
    coded = [factor.name for factor in fit.effects.coded_factors]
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
            + " The other controls go to the learners."
            * bool(design.controls.names)
        )
    if design.omitted:
        yield f"Left out, because the fixed effects absorb them: {listed(design.omitted)}."
    if lone := [name for name, alone in zip(design.treatments.names, fit.estimate.lone) if alone]:
        so = "their intervals are wide" if fit.estimand.jackknife else "these errors are too small"
        yield f"One cluster or row carries each of these effects, so {so}: {listed(lone)}."
    if is_staggered(design):
        yield (
            "Units are first treated in different periods, so those treated earlier serve as "
            "controls for later ones. Two-way fixed effects then assume that the effect "
            + (
                "follows the same path whenever treatment starts."
                if design.timeline
                else "does not change with the time since treatment. An event study relaxes that."
            )
        )


def _absorbed_notes(fit: Fit) -> Iterator[str]:
    terms = [
        term for term in fit.effects.design.absorbed.terms if term not in fit.design.as_written
    ]
    if counts := Counter(terms):
        terms = [term + f" ({count:,})" * (count > 1) for term, count in counts.most_common(4)]
        more = f" and {len(counts) - 4:,} more" * (len(counts) > 4)
        yield (
            "Columns that the folds could not learn are removed exactly, as in OLS: "
            f"{', '.join(terms)}{more}."
        )
    for factor in fit.effects.coded_factors:
        yield (
            f"The values of {factor.name} act as labels, so each has a fixed effect. To fit only a "
            f"curve, write s({spelt(factor.name)})."
        )


def _instrument_notes(fit: Fit, alpha: float) -> list[str]:
    names, strengths = fit.design.exogenous.names, fit.first_stage_f
    first_stage = ", ".join(f"{f:.1f} for {name}" for name, f in strengths.items())
    notes = [f"Instruments: {listed(names)}." + f" First-stage F: {first_stage}." * bool(strengths)]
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


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
