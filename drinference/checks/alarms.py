"""When a diagnostic needs attention, and what to say about it.

`studies/thresholds.py` measures how often each check fires on healthy data.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..estimands import FAMILIES
from ..fit import Fit
from .groups import unnamed_groups
from .labels import move_by_values
from .lagged import lagged_outcome
from .report import rounded
from .serial import LEAST_WIDENING, serial_correlation
from .staggered import is_staggered

Tables = dict[str, pd.DataFrame]

# These measures are noisy in small samples, so a threshold is floor + slope / √units.
NOISY = {
    "learner": (0.02, 2.0),
    "correction": (0.5, 3.0),
    "leftover": (0.7, 3.0),
    "splits": (0.4, 3.0),
}
BY_COLUMN = ("effective units", "influence", "variation")
SHARE_LEFT = 0.02
INFLUENCE = 0.9  # in standard errors: one unit is then four fifths of the variance
NEAR_CERTAIN_ROWS = 0.25
# These are conventions.
FIRST_STAGE_F = 10  # the rule of thumb of Staiger and Stock (1997)
IMBALANCE = 0.1
LABELS = 2  # standard errors
WORSE_OFFSET = 3  # times the deviance with no offset


class Fewest(NamedTuple):
    clusters: int
    rows: int
    effective_units: int


# The jackknife's intervals cover with far fewer units than the sandwich's need.
TEXTBOOK, JACKKNIFE = Fewest(30, 50, 10), Fewest(10, 30, 3)


class Check(NamedTuple):
    check: str
    subject: str
    value: float
    threshold: float
    attention: bool
    message: str


def alarms(fit: Fit, tables: Tables) -> list[Check]:
    rules = [_sample, _dependence, _panel, _labels, _offset, _first_stage, _learners, _leftover]
    rules += [_overlap, _balance, _correction, _splits, _influence]
    # The columns of a curve mean little one by one, and those at its ends are always thin.
    basis = {fit.design.treatments.names[j] for curve in fit.design.curves for j in curve.columns}
    found = (check for rule in rules for check in rule(fit, tables))
    return [check for check in found if not (check.subject in basis and check.check in BY_COLUMN)]


def _above(check: str, subject: str, value: float, threshold: float, message: str) -> Check:
    return Check(check, subject, value, threshold, value > threshold, message)


def _below(check: str, subject: str, value: float, threshold: float, message: str) -> Check:
    return Check(check, subject, value, threshold, value < threshold, message)


def _noisy(check: str, fit: Fit) -> float:
    floor, slope = NOISY[check]
    return floor + slope / np.sqrt(fit.design.n_units)


def _sample(fit: Fit, tables: Tables) -> Iterator[Check]:
    units, fewest = fit.design.unit_name, JACKKNIFE if fit.jackknife else TEXTBOOK
    count, least = fit.design.n_units, fewest.clusters if fit.design.clusters else fewest.rows
    message = (
        f"There are only {count} {units}. The standard errors rest on large-sample theory, "
        "and may be too small."
    )
    yield _below("sample", units, count, least, message)
    # With few units in all, this would only repeat the point.
    for term, effective in tables["overlap"]["effective_units"].items() if count >= least else []:
        message = (
            f"The variation that shows the effect of {term} lies in about {effective:.0f} of the "
            f"{count:,} {units}, so its standard error may be too small. Look for a rare "
            "arm, extreme values or extreme weights."
        )
        yield _below("effective units", term, effective, fewest.effective_units, message)


def _dependence(fit: Fit, tables: Tables) -> Iterator[Check]:
    for name, find in ("serial correlation", serial_correlation), ("groups", unnamed_groups):
        if found := find(fit):
            yield Check(
                name, found.term, found.widening, LEAST_WIDENING, found.clear, found.message
            )


def _panel(fit: Fit, tables: Tables) -> Iterator[Check]:
    if lag := lagged_outcome(fit):
        message = (
            f"{lag.name} is the lagged outcome. Beside fixed effects for units of about "
            f"{lag.periods:.0f} periods it has Nickell's bias, of about {lag.bias:.2f}, which "
            "spills into the other effects and does not shrink with more units. Leave out the lag "
            "or the fixed effects, or take differences and use a further lag as an instrument."
        )
        yield _above("lagged outcome", lag.name, -lag.bias, lag.error / 2, message)
    # More treatment terms than two are leads and lags, whatever their names.
    static = not fit.design.ordering and len(fit.design.treatment_terms) <= 2
    static = static and not fit.options.averages
    if static and is_staggered(fit.design):
        message = (
            "Units are first treated in different periods, so those treated earlier serve as "
            "controls for later ones. Two-way fixed effects then assume that the effect does not "
            "change with the time since treatment. "
            'estimand="did" does not, nor does "att" with absorb=.'
        )
        yield _above("staggered adoption", fit.design.treatments.names[0], 1, 0, message)


def _labels(fit: Fit, tables: Tables) -> Iterator[Check]:
    if move := move_by_values(fit):
        message = (
            f"The values of {move.control} seem to act as labels: an effect for each would move "
            f"that of {move.term} by {move.size:.1f} standard errors. If they are dates or codes, "
            f"write C({move.control}), or give the column to absorb=."
        )
        yield _above("labels", move.control, move.size, LABELS, message)


def _offset(fit: Fit, tables: Tables) -> Iterator[Check]:
    design, poisson = fit.observed, FAMILIES["poisson"]
    if design.offsets.keys() - {"exposure"}:
        each = design, replace(design, offsets={})
        own, without = (poisson.deviance(d, poisson.start(d)) for d in each)
        message = (
            f"The offset fits {design.outcome_name} far worse than none does. It is added to the "
            "log of the mean, so for a population or a time at risk write exposure=."
        )
        yield _above("offset", design.outcome_name, own / without, WORSE_OFFSET, message)


def weak_advice(fit: Fit) -> str:
    """Say what can be trusted where the instruments are weak."""
    if fit.design.overidentified and fit.folds.count == 1:
        return "With folds=5, the score test allows for that."
    if fit.inverts_by_default:
        return "Rely on the interval and the score test."
    own = len({*fit.design.treatments.names} - {*fit.design.exogenous.names}) == 1
    move = " For an interval that allows for it, move the other columns to the controls."
    return "Rely on the score test alone." + (move if own else "")


def _first_stage(fit: Fit, tables: Tables) -> Iterator[Check]:
    for term, f in tables["first_stage"]["F"].items():
        message = (
            f"The first stage for {term} is weak (F = {f:.1f}), so the estimate and its standard "
            f"error can mislead. {weak_advice(fit)}"
        )
        yield _below("first stage", term, f, FIRST_STAGE_F, message)


def _learners(fit: Fit, tables: Tables) -> Iterator[Check]:
    if fit.design.controls.names and any(learner.flexible for learner in fit.learners):
        message = (
            "With one fold the learners predict the rows they were trained on. That flatters "
            "their fit and can bias the estimate. Use folds=5."
        )
        yield _below("cross-fitting", "folds", fit.folds.count, 2, message)
    for (role, variable), r2 in tables["learners"]["r2"].items():
        message = (
            f"The learner predicts the {role} {variable} worse than its mean does (R² = {r2:.2f}), "
            "so it is fitting noise. Try a learner that is more regularised, or fewer controls."
        )
        yield _below("learner", variable, r2, -_noisy("learner", fit), message)


def _leftover(fit: Fit, tables: Tables) -> Iterator[Check]:
    for term, row in tables["leftover"].iterrows():
        message = (
            "Both learners miss a pattern that the default learner finds. Removing it would move "
            f"the effect of {term} by {rounded(row['shift'])}, or {abs(row.shift_se):.1f} standard "
            'errors. Use learner="auto", alone or in a list with yours.'
        )
        yield _above("leftover", term, abs(row.shift_se), _noisy("leftover", fit), message)


def _balance(fit: Fit, tables: Tables) -> Iterator[Check]:
    for (term, control), row in tables["balance"].iterrows():
        message = (
            f"After weighting, {control} still differs by {abs(row.after):.2f} standard deviations "
            f"between the arms of {term}, so the estimate leans on the outcome learner there."
        )
        subject, limit = f"{term}: {control}", IMBALANCE + 2 * row.chance
        yield _above("balance", subject, abs(row.after), limit, message)


def _overlap(fit: Fit, tables: Tables) -> Iterator[Check]:
    for term, row in tables["overlap"].iterrows():
        # Much of a·x is explained by x alone, which is no fault.
        if term in fit.design.treatments.base_names:
            message = (
                f"The controls leave only {row.share_left:.1%} of the variance of {term}, so small "
                "errors in the learners can move the estimate far. Check that no control is a "
                "consequence or a near copy of it."
            )
            yield _below("variation", term, row.share_left, SHARE_LEFT, message)
        if not np.isnan(row.near_certain) and tables["balance"].empty:  # or else balance says more
            message = (
                f"The controls all but decide {term} for {row.near_certain:.0%} of the rows. If "
                "the effect varies, the estimate says little about them. See plot_overlap()."
            )
            yield _above("overlap", term, row.near_certain, NEAR_CERTAIN_ROWS, message)


def _correction(fit: Fit, tables: Tables) -> Iterator[Check]:
    advice = "Try a more flexible learner."
    if not fit.options.corrects:
        advice += f' This fit reports the uncorrected method="{fit.options.method}".'
    for term, row in tables["correction"].iterrows():
        message = (
            f"The correction moves the effect of {term} by {abs(row.shift_se):.1f} standard "
            f"errors, from {rounded(row.dml)} to {rounded(row.dr)}. A learner probably misses a "
            f"pattern, and the corrected estimate then relies on the other. {advice}"
        )
        yield _above("correction", term, abs(row.shift_se), _noisy("correction", fit), message)


def _splits(fit: Fit, tables: Tables) -> Iterator[Check]:
    for term, noise in tables["splits"]["std_se"].dropna().items():
        message = (
            f"The effect of {term} varies by {noise:.1f} standard errors from one sample split to "
            "another. The reported error includes this. Raise repeats= to steady the estimate, or "
            "use a steadier learner."
        )
        yield _above("splits", term, noise, _noisy("splits", fit), message)


def _influence(fit: Fit, tables: Tables) -> Iterator[Check]:
    cluster = fit.design.fold_units if fit.design.clusters else None
    units = tables["cluster_influence" if cluster else "influence"]
    what = f"the cluster with {cluster.name} =" if cluster else "row"
    lone = dict(zip(fit.design.treatments.names, fit.estimate.lone))
    for (term, label), row in units.groupby(level="term", sort=False).head(1).iterrows():
        if lone[term] and len(lone) > 1:  # nothing would be left of it, as the summary says
            continue
        message = (
            f"Leaving out {what} {label} would move the effect of {term} by about "
            f"{rounded(row.change)}, or {abs(row.change_se):.1f} standard errors. Check its "
            "values, and fit again without it."
        )
        yield _above("influence", term, abs(row.change_se), INFLUENCE, message)
