"""The diagnostics as the user reads them."""

from dataclasses import dataclass

import pandas as pd

from ..fit import Fit
from . import measures
from .alarms import alarms
from .report import Report, paragraph, table

SHOWN_UNITS, SHOWN_WEIGHT = 3, 0.005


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
    correction, bandwidths
        The estimate before and after the correction, and the `shift_se` in standard errors. The
        bandwidths, α and β are medians in the first, and given for each fold in the second.
    splits
        The spread of the estimates across sample splits. `std_se` is in standard errors.
    influence, cluster_influence
        The rows, by index label, and the clusters whose removal would
        `change` each estimate most.
    first_stage
        The strength of the instruments, as a robust F.
    """

    checks: pd.DataFrame
    flags: pd.DataFrame
    learners: pd.DataFrame
    stack_weights: pd.DataFrame
    overlap: pd.DataFrame
    correction: pd.DataFrame
    bandwidths: pd.DataFrame
    splits: pd.DataFrame
    influence: pd.DataFrame
    cluster_influence: pd.DataFrame
    first_stage: pd.DataFrame

    def _parts(self) -> list[str]:
        flags = [paragraph(message, "  * ") for message in self.flags["message"]]
        verdict = "\n".join(["Needs attention:", *flags]) if flags else "No check needs attention."
        stacks = [
            paragraph(f"{variable}: {_mixture(weights)}", "  ")
            for (_, variable), weights in self.stack_weights.iterrows()
            if weights.notna().any()
        ]
        clustered = len(self.cluster_influence) > 0
        units = self.cluster_influence if clustered else self.influence
        tables = {
            "Overlap: the variation that the controls leave": self.overlap,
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
    bandwidths = measures.bandwidths(fit)
    tables = {
        "learners": measures.learners(fit),
        "stack_weights": measures.stack_weights(fit),
        "overlap": measures.overlap(fit),
        "correction": measures.correction(fit, bandwidths),
        "bandwidths": bandwidths,
        "splits": measures.splits(fit),
        "influence": measures.influential_rows(fit, index),
        "cluster_influence": measures.influential_clusters(fit),
        "first_stage": measures.first_stage(fit),
    }
    checks = pd.DataFrame(alarms(fit, tables)).set_index(["check", "subject"])
    flags = checks[checks["attention"]].drop(columns="attention")
    return Diagnostics(checks.drop(columns="message"), flags, **tables)


def _mixture(weights: pd.Series) -> str:
    used = weights[weights >= SHOWN_WEIGHT].sort_values(ascending=False)
    return ", ".join(f"{member} {weight:.2f}" for member, weight in used.items())
