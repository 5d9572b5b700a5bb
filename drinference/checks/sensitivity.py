"""The sensitivity analysis as the user reads it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fit import Fit
from .arguments import check_alpha, check_number, position
from .benchmarks import RULES, Benchmark, benchmarks
from .bounds import Bound, bounds, strength_of
from .report import Report, paragraph, rounded, table

LIMITS = ["lower", "upper", "conf_low", "conf_high"]


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Report):
    """Bounds on each effect under hidden confounding. It prints as a report.

    Attributes
    ----------
    bounds
        For each treatment column: the `estimate`, its `lower` and `upper` bound in the scenario
        asked for, and their confidence limits `conf_low` and `conf_high`.
    robustness
        `rv` is the share of the remaining variance, in both the outcome and the treatment, that
        confounders must explain for a bound to reach `value`. `rv_alpha` is the share for a
        confidence limit to reach it.
    benchmarks
        For each treatment column and benchmark: its `r2_outcome`, `r2_treatment` and `rho`, the
        `change` in the estimate when it is left out, and the bounds for confounders that strong.
    """

    bounds: pd.DataFrame
    robustness: pd.DataFrame
    benchmarks: pd.DataFrame
    outcome: str
    r2_outcome: float
    r2_treatment: float
    rho: float
    multiple: float
    rule: str
    value: float
    alpha: float

    def _parts(self) -> list[str]:
        scenario = (
            f"Bounds if hidden confounders explain {100 * self.r2_outcome:.3g}% of the variance "
            f"left in {self.outcome} and {100 * self.r2_treatment:.3g}% of that left in the "
            f"treatment (rho = {self.rho:g}), with {100 * (1 - self.alpha):g}% confidence limits"
        )
        parts = ["Sensitivity to hidden confounding", table(paragraph(scenario), self.bounds)]
        for term, (rv, rv_alpha) in self.robustness.iterrows():
            interval = (
                f"At {_percent(rv_alpha)} the confidence limits would include it."
                if rv_alpha
                else "The confidence limits include it even with no confounding."
            )
            verdict = (
                f"Robustness value: confounders that explain {_percent(rv)} of the variance left "
                f"in both {self.outcome} and {term} could move the effect to "
                f"{rounded(self.value)}. {interval}"
            )
            parts.append(paragraph(verdict))
        if len(self.benchmarks):
            times = "" if self.multiple == 1 else f"{self.multiple:g} times "
            shown = self.benchmarks.drop(columns=["rho", "change"])
            whose = "DoubleML's" if self.rule == "doubleml" else "Cinelli and Hazlett's"
            title = f"Bounds if they are {times}as strong as a control, by {whose} rule"
            parts.append(table(title, shown))
        caveat = (
            "This assumes that the effect is constant and that both learners are right. The data "
            "cannot say how strong the hidden confounders are."
        )
        return [*parts, paragraph(caveat)]


def analyse(
    fit: Fit,
    r2_outcome: float,
    r2_treatment: float,
    rho: float,
    benchmark: Benchmark,
    multiple: float,
    rule: str,
    value: float,
    alpha: float,
) -> Sensitivity:
    """Run the analysis. `ChecksMixin.sensitivity` documents the arguments."""
    share = "a share from 0 up to, but not including, 1"
    check_number("r2_outcome", r2_outcome, lambda x: 0 <= x <= 1, "a share from 0 to 1")
    check_number("r2_treatment", r2_treatment, lambda x: 0 <= x < 1, share)
    check_number("rho", rho, lambda x: 0 < abs(x) <= 1, "a correlation other than 0")
    check_number("multiple", multiple, lambda x: 0 < x < np.inf, "a positive number")
    check_number("value", value, np.isfinite, "a finite number")
    check_alpha(alpha)
    position(rule, RULES, "rule")
    by_term = dict(zip(fit.design.treatments.names, bounds(fit)))
    terms = pd.Index(list(by_term), name="term")

    def limits(bound: Bound, r2_y: float, r2_a: float) -> list[float]:
        strength = strength_of(r2_y, r2_a, rho) if r2_y else 0
        return [bound.at(strength, side, z) for z in (0, bound.critical(alpha)) for side in (-1, 1)]

    scenario = [[b.theta, *limits(b, r2_outcome, r2_treatment)] for b in by_term.values()]
    robustness = [
        [b.robustness(value, rho, z) for z in (0, b.critical(alpha))] for b in by_term.values()
    ]
    marks = benchmarks(fit, benchmark, multiple, rule)
    as_strong = zip(marks.index.get_level_values("term"), marks.r2_outcome, marks.r2_treatment)
    marks[LIMITS] = np.reshape([limits(by_term[term], *r2) for term, *r2 in as_strong], (-1, 4))
    return Sensitivity(
        pd.DataFrame(scenario, terms, ["estimate", *LIMITS]),
        pd.DataFrame(robustness, terms, ["rv", "rv_alpha"]),
        marks,
        fit.design.outcome_name,
        *(r2_outcome, r2_treatment, rho, multiple, rule, value, alpha),
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
