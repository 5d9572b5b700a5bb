"""The diagnostics as the user reads them."""

from dataclasses import dataclass

import pandas as pd

from ..errors import NotAvailableError
from ..fit import Fit
from . import measures
from .alarms import Tables, alarms
from .report import Report, paragraph, table

SHOWN_UNITS, SHOWN_CONTROLS, SHOWN_WEIGHT = 3, 12, 0.005


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Report):
    """Checks of a fit. It prints as a report, and each attribute is a DataFrame.

    Attributes
    ----------
    checks
        Every check made: its `value`, its `threshold`, and whether it needs `attention`.
    flags
        The checks that need attention, each with a `message`. It is empty if there are none.
    learners, stack_weights
        Each learner's out-of-fold R² and root mean squared error, and the weights of a stack.
    overlap
        The `share_left` of each treatment's variance after the controls, and the number of
        `effective_units` that carry it. For a binary treatment, also the range of the predicted
        probabilities, and the share of rows whose arm is `near_certain`.
    balance
        For an average effect, each control's gap between the arms, in its standard deviations:
        `before` and `after` weighting, and the standard error of a gap that is `chance`.
    leftover
        With outside learners, the `shift` in each effect if the default learner also removed what
        it finds in their residuals, and that in standard errors.
    correction, bandwidths
        The estimate without and with G and M, and the `shift_se` in standard errors. The
        bandwidths, α and β are medians in the first, and given for each split in the second.
    splits
        The spread of the estimates across sample splits. `std_se` is in standard errors.
    influence, cluster_influence
        The rows, by index label, and the clusters whose removal would
        `change` each estimate most.
    first_stage
        The strength of the instruments, as a robust F.
    out_of_fold
        Each row's `fitted` value by the fits that did not see it, and the `resid` that this leaves.
        With no bar they are those of the first term's fit.
    """

    checks: pd.DataFrame
    flags: pd.DataFrame
    learners: pd.DataFrame
    stack_weights: pd.DataFrame
    overlap: pd.DataFrame
    balance: pd.DataFrame
    leftover: pd.DataFrame
    correction: pd.DataFrame
    bandwidths: pd.DataFrame
    splits: pd.DataFrame
    influence: pd.DataFrame
    cluster_influence: pd.DataFrame
    first_stage: pd.DataFrame
    out_of_fold: pd.DataFrame

    def _parts(self) -> list[str]:
        flags = [paragraph(message, "  * ") for message in self.flags["message"]]
        verdict = "\n".join(["Needs attention:", *flags]) if flags else "No check needs attention."
        stacks = [
            paragraph(f"{variable}: {_mixture(weights)}", "  ")
            for (_, variable), weights in self.stack_weights.iterrows()
            if weights.notna().any()
        ]
        worst = self.balance["before"].abs().nlargest(SHOWN_CONTROLS).index
        clustered = len(self.cluster_influence) > 0
        units = self.cluster_influence if clustered else self.influence
        tables = {
            "Overlap: the variation that the controls leave": self.overlap,
            "Balance: the gaps between the arms, in standard deviations": self.balance.loc[worst],
            "What the default learner finds in the residuals": self.leftover,
            "First stage": self.first_stage,
            "The correction (medians over folds)": self.correction,
            "Estimates across splits": self.splits[self.splits["count"] > 1],
            f"Most influential {'clusters' if clustered else 'rows'}": (
                units.groupby(level="term", sort=False).head(SHOWN_UNITS)
            ),
        }
        return [
            f"Diagnostics\n{verdict}",
            table("Learners, out of fold", self.learners),
            *(["\n".join(["Weights of the stack", *stacks])] if stacks else []),
            *(table(title, frame) for title, frame in tables.items() if len(frame)),
            paragraph(
                "These checks can reveal trouble. They cannot show that a learner is right, or "
                "that no confounder is missing."
            ),
        ]


def diagnose(fit: Fit, index: pd.Index) -> Diagnostics:
    """Measure a fit whose rows have these labels, and check each measure."""
    each, found = [], []
    for part in fit.slopes.parts:
        tables, bandwidths = _tables(part, index, True), measures.bandwidths(part)
        found += alarms(part, tables)
        tables["correction"] = tables["correction"].join(bandwidths.groupby(level="term").median())
        each.append(
            tables | {"bandwidths": bandwidths, "stack_weights": measures.stack_weights(part)}
        )
    tables = {name: pd.concat([part[name] for part in each]) for name in each[0]}
    for name in "learners", "stack_weights":  # each part fits the outcome, and the first stands
        tables[name] = tables[name][~tables[name].index.duplicated()]
    checks = pd.DataFrame(found).set_index(["check", "subject"])
    checks = checks[~checks.index.duplicated() | checks["attention"]] if each[1:] else checks
    flags = checks[checks["attention"]].drop(columns="attention")
    return Diagnostics(
        checks.drop(columns="message"), flags, out_of_fold=_out_of_fold(fit.slopes, index), **tables
    )


def _out_of_fold(fit: Fit, index: pd.Index) -> pd.DataFrame:
    try:
        resid = fit.estimand.resid
    except NotAvailableError:
        return pd.DataFrame(columns=["fitted", "resid"])
    return pd.DataFrame({"fitted": fit.observed.y - resid, "resid": resid}, index.copy())


def needing_attention(fit: Fit, index: pd.Index) -> dict[str, str]:
    """Return the first message of each check that needs attention, with a count of the rest.

    A method with no correction is not fitted again to get one.
    """
    messages: dict[str, list[str]] = {}
    for part in fit.parts:
        if "alarms" not in part.measured:
            part.measured["alarms"] = alarms(part, _tables(part, index, part.options.corrects))
        for check in part.measured["alarms"]:
            if check.attention and check.message not in messages.setdefault(check.check, []):
                messages[check.check].append(check.message)
    return {
        name: f"{first} diagnostics() has {len(more)} more like this." if more else first
        for name, (first, *more) in messages.items()
    }


def _tables(fit: Fit, index: pd.Index, corrected: bool) -> Tables:
    """Return what the checks rest on."""
    if "tables" not in fit.measured:
        fit.measured["tables"] = {
            "learners": measures.learners(fit),
            "overlap": measures.overlap(fit),
            "balance": measures.balance(fit),
            "leftover": measures.leftover(fit),
            "splits": measures.splits(fit),
            "influence": measures.influential_rows(fit, fit.estimand.labels(index)),
            "cluster_influence": measures.influential_clusters(fit),
            "first_stage": measures.first_stage(fit),
        }
    correction = measures.correction(fit) if corrected else pd.DataFrame()
    return fit.measured["tables"] | {"correction": correction}


def _mixture(weights: pd.Series) -> str:
    used = weights[weights >= SHOWN_WEIGHT].sort_values(ascending=False)
    return ", ".join(f"{member} {weight:.2f}" for member, weight in used.items())
