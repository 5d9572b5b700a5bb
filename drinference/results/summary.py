"""The summary: how the model was fitted, the effects, the learners' fit and both tests."""

import textwrap
import warnings
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.summary import Summary, summary_return
from statsmodels.iolib.table import SimpleTable

from ..design import Factor
from ..errors import DRInferenceError, OptionError
from ..estimands import Line
from ..fit import Fit
from .coefficients import printed
from .curves import SHAPES
from .display import WIDTH, as_csv, escape, number, statistic, text_table
from .html import page
from .notes import MOST_LISTED
from .testing import TestsMixin

LONGEST_FACT = 30  # with its label and the counts beside it, this fills a line


class DRPLMSummary(Summary):
    """A statsmodels `Summary` whose notes are escaped as its tables are."""

    def as_html(self) -> str:
        return page(self.tables, self.extra_txt or "")

    def as_latex(self) -> str:
        notes = escape(self.extra_txt or "", "latex").replace("\n", " \\newline\n")
        tables = "\n".join(table.as_latex_tabular() for table in self.tables)
        return f"{tables}\n\n{notes}"

    def as_csv(self) -> str:
        notes = as_csv([line] for line in (self.extra_txt or "").splitlines())
        return f"{summary_return(self.tables, 'csv')}\n\n{notes}"

    def __repr__(self) -> str:
        return self.as_text()


def summarise(
    results: TestsMixin,
    fit: Fit,
    effects: pd.DataFrame,
    notes: list[str],
    yname: str | None,
    title: str | None,
    alpha: float,
    slim: bool,
    exponentiate: bool,
) -> Summary:
    letter, label = "t" if results.use_t else "z", "ratio" if exponentiate else "coef"
    summary = DRPLMSummary()
    summary.tables = [
        _facts(results, fit, yname, title or fit.estimand.heading),
        printed(effects, letter, alpha, None, label),
    ]
    if not slim and not fit.line:
        summary.tables.append(_learners(fit))
        try:
            summary.tables.append(_tests(results, fit))
        except OptionError as refusal:
            notes.append(str(refusal))
    if not slim and fit.line and not fit.line.family:
        summary.tables.append(_residuals(fit.line))
    if not slim:
        summary.tables += _classical(fit, effects.index, exponentiate)
    lines = [
        textwrap.fill(f"[{j}] {note}", WIDTH, subsequent_indent="    ")
        for j, note in enumerate(notes, 1)
    ]
    summary.add_extra_txt(["Notes:", *lines])
    return summary


def _facts(results: Any, fit: Fit, yname: str | None, title: str) -> SimpleTable:
    design, line = fit.observed, fit.line
    words = {"Dep. Variable:": yname or design.outcome_name, "Method:": fit.estimand.title}
    counts = {
        "No. Observations:": str(fit.nobs),
        "Rows dropped:": str(sum(fit.dropped.values())),
    }
    if not line or line.slopes:
        first = line.slopes[0] if line else fit.estimand
        words["Outcome learner:"], words["Treatment learner:"] = (f.name for f in first.learners)
        folds = f"{first.task.folds.count} x {first.task.folds.splits}"
    words |= {
        "Covariance Type:": fit.cov_type,
        "Clusters:": _counted(design.clusters),
        "Fixed effects:": _counted([*design.absorb, *fit.effects.id_factors]),
    }
    if line:
        counts = _fit_of_line(results, line) | counts | {"Df Residuals:": str(fit.df_resid)}
        words |= {"Folds x splits:": folds} if line.slopes else {}
        words |= {} if design.weights is None else {"Weights:": "yes"}
    else:
        counts["Control columns:"] = str(len(design.control_names))
        counts["Folds x splits:"] = folds
        counts["Weights:"] = "no" if design.weights is None else "yes"
    counts = {f"  {label}": count for label, count in counts.items()}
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


def _fit_of_line(results: Any, line: Line) -> dict[str, str]:
    if line.family:
        found = {"Deviance explained:": statistic(line.explained)}
    else:
        kind = "" if line.has_constant else " (uncentered)"
        adjusted = 1 - (1 - line.explained) * (line.design.n - line.has_constant) / line.df_resid
        found = {
            f"R-squared{kind}:": statistic(line.explained),
            "Adj. R-squared:": statistic(adjusted),
        }
    f, p = results.fvalue, results.f_pvalue
    return found | {"F-statistic:": number(f, 2), "Prob (F-statistic):": f"{p:#.3g}"}


def _counted(factors: Sequence[Factor]) -> str:
    return ", ".join(f"{factor.name} ({factor.count})" for factor in factors)


def _residuals(line: Line) -> SimpleTable:
    from statsmodels.stats import stattools

    resid = line.fitted.residual * np.sqrt(line.design.w)
    with warnings.catch_warnings():  # those of an exact fit have no shape
        warnings.simplefilter("ignore", RuntimeWarning)
        _, p, skew, kurtosis = stattools.jarque_bera(resid)
        figures = statistic(stattools.durbin_watson(resid)), statistic(skew), statistic(kurtosis)
    headers = ["", "Durbin-Watson", "skew", "kurtosis", "Jarque-Bera p"]
    return text_table(headers, [["Residuals", *figures, f"{p:#.3g}"]])


def _learners(fit: Fit) -> SimpleTable:
    net = "within R2" if fit.design.absorb else "partial R2" if fit.effects.count else "R-squared"
    headers = [
        "Out-of-fold fit" if fit.folds.count > 1 else "In-sample fit",
        "role",
        "learner",
        net,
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


def _tests(results: TestsMixin, fit: Fit) -> SimpleTable:
    single = len(fit.estimate.params) == 1
    wald = results.t_test() if single else results.wald_test()
    tests = [("Score test", results.score_test()), ("Wald test", wald)]
    for curve in fit.design.curves:
        tests += [(f"H0: {curve.name} is {s}", results.curve_test(s, curve.name)) for s in SHAPES]
    rows = [[name, t.reference, statistic(t.statistic), f"{t.pvalue:#.3g}"] for name, t in tests]
    null = "H0: the effect is 0" if single else "H0: all effects are 0"
    return text_table([null, "distribution", "statistic", "p-value"], rows)


def _classical(fit: Fit, names: Sequence[str], exponentiate: bool) -> list[SimpleTable]:
    """Return the table of the textbook's estimates, unless it has none, or this fit is those."""
    parts = fit.line.slopes if fit.line else fit.estimands
    learns = any(p.task.folds.count > 1 or any(f.flexible for f in p.learners) for p in parts)
    same_model = fit.estimand.classical_options.estimand == fit.options.estimand
    if fit.design.curves or same_model and not learns:
        return []
    try:
        classical = fit.classical
    except DRInferenceError:
        return []
    values = np.exp(classical.params) if exponentiate else classical.params
    errors = classical.standard_errors * (values if exponentiate else 1)
    rows = [[name, number(b), number(se, 3)] for name, b, se in zip(names, values, errors)]
    title = (
        f"{fit.estimand.classical_label}, with the {'terms' if fit.line else 'controls'} as written"
    )
    return [text_table([title, "ratio" if exponentiate else "coef", "std err"], rows)]


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
