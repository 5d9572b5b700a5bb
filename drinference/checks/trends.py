"""How large a breach of parallel trends would undo a result (Rambachan and Roth 2023).

In each period from the start, the trends may part by M times the most that they did in any period
before it. A treated row that is s periods from its base is then off by at most s M times that step.
Which step is the largest is unknown, so the interval is the union of those that each would give.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ..design import Array
from ..errors import OptionError
from ..estimands import Staggered
from ..fit import Fit
from ..inference import Estimate
from ..vcov import critical_value
from .arguments import check_alpha, check_number
from .report import Report, paragraph, rounded, table

MULTIPLES = (0, 0.5, 1, 1.5, 2)
LARGEST = 1e6  # multiple that is searched


@dataclass(frozen=True, repr=False, eq=False)
class TrendSensitivity(Report):
    """Bounds on the effect if trends are not quite parallel. It prints as a report.

    Attributes
    ----------
    bounds
        For each `multiple` of the largest step before the start: the effect's `lower` and `upper`
        bound, and their confidence limits `conf_low` and `conf_high`.
    breakdown
        The least multiple at which those limits include `value`.
    largest_step
        The most that the event study moves from one period to the next before the start.
    """

    bounds: pd.DataFrame
    breakdown: float
    largest_step: float
    value: float
    alpha: float

    def _parts(self) -> list[str]:
        title = (
            "Bounds if in each period the trends part by a multiple of their largest step before "
            f"the start, {rounded(self.largest_step)}, with {100 * (1 - self.alpha):g}% limits"
        )
        verdict = f"The effect cannot be told from {rounded(self.value)} even with parallel trends."
        if self.breakdown:
            verdict = (
                f"A breach of {rounded(self.breakdown)} times the largest before the start would "
                f"make the limits include {rounded(self.value)}."
            )
        return ["Sensitivity to trends", table(paragraph(title), self.bounds), paragraph(verdict)]


class Breaches(NamedTuple):
    estimate: Estimate  # of the event study, with the average last
    biases: Array  # a row for each step before the start and each sign: its bias at a multiple of 1

    @classmethod
    def of(cls, fit: Fit) -> "Breaches":
        (ordering, estimate), estimand = fit.events, fit.estimand
        assert ordering is not None and isinstance(estimand, Staggered)
        if ordering.start < 2:
            raise OptionError("No unit has two periods before its start, to measure a breach by.")
        columns, identity = ordering.columns[: ordering.start], np.eye(len(estimate.params))
        path = np.array([0 * identity[0] if j is None else identity[j] for j in columns])
        steps = np.diff(path, axis=0) / np.diff(ordering.periods[: ordering.start])[:, None]
        return cls(estimate, estimand.mean_steps * np.vstack([steps, -steps]))

    def at(self, multiple: float, alpha: float) -> list[float]:
        """Return the two bounds, and their confidence limits."""
        estimate, rows = self.estimate, multiple * self.biases
        rows[:, -1] += 1
        values, errors = rows @ estimate.params, np.sqrt(np.sum(rows @ estimate.cov * rows, axis=1))
        reach = critical_value(alpha, estimate.freedom.each(rows)) * errors
        return [values.min(), values.max(), np.min(values - reach), np.max(values + reach)]

    def breakdown(self, value: float, alpha: float) -> float:
        def margin(multiple: float) -> float:
            low, high = self.at(multiple, alpha)[2:]
            return max(low - value, value - high)

        if margin(0) <= 0:
            return 0.0
        return np.inf if margin(LARGEST) > 0 else float(brentq(margin, 0, LARGEST, rtol=1e-4))


def analyse_trends(fit: Fit, multiple: float, value: float, alpha: float) -> TrendSensitivity:
    check_number("multiple", multiple, lambda x: 0 < x < np.inf, "a positive number")
    check_number("value", value, np.isfinite, "a finite number")
    check_alpha(alpha)
    breaches, multiples = (
        Breaches.of(fit),
        pd.Index(sorted({*MULTIPLES, multiple}), name="multiple"),
    )
    limits = [breaches.at(each, alpha) for each in multiples]
    bounds = pd.DataFrame(limits, multiples, ["lower", "upper", "conf_low", "conf_high"])
    assert isinstance(fit.estimand, Staggered)
    largest = np.max(breaches.biases @ breaches.estimate.params) / fit.estimand.mean_steps
    return TrendSensitivity(bounds, breaches.breakdown(value, alpha), largest, value, alpha)
