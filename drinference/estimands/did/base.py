"""What the estimators for staggered adoption share: averages of cells, and their influence."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...design import Array, Ordering
from ...errors import DataError, OptionError
from ...inference import Estimate, Influence, estimated
from ...options import Options
from ...vcov.base import remaining
from ...workers import single_threaded_blas
from ..base import Estimand, once_by_method
from .adoption import Adoption

SINCE = "periods since the start"


class Sums(NamedTuple):
    """Some averages of effects, each a weighted sum of residuals. Arrays are (k, rows or units)."""

    params: Array  # (k,)
    shares: Array  # of the rows that are averaged over, which add up to 1
    own: Array  # their scores, about the average
    weights: Array  # of the rows that stand for them without the treatment
    others: Array  # those rows' scores


class Staggered(Estimand):
    """Its effect is the average over all treated rows. `cells` has a row for each part of it."""

    classical_name, classical_label = "did", "Linear comparisons"
    assumption = (
        "Each cohort's change since its last untreated period is compared with that of units that "
        "are still untreated, and the estimate is the average over all treated rows. It assumes "
        "parallel trends, given the controls. event_study() shows its path."
    )
    adoption: Adoption | None
    cells: pd.DataFrame

    @abstractmethod
    def sums(self, chosen: Array, method: str) -> Sums:
        """Average the cells that each row of `chosen` marks, each by its own size."""

    @once_by_method
    def influence(self, method: str) -> Influence:
        return self._influence(self.cells["treated"].to_numpy()[None], method)

    def _influence(self, chosen: Array, method: str) -> Influence:
        """Each score is about the whole average, so it holds the noise of the cells' sizes too."""
        found, vcov, jackknife = self.sums(chosen, method), self.vcov, method == "dr"
        omega = np.where(found.shares > 0, found.shares, found.weights)
        rows, least = np.empty_like(omega), 1e-20 * self.observed.y.var()
        for j, (shares, own, weights, others) in enumerate(zip(*found[1:])):
            if jackknife:  # a unit's leverage is its share of the mean that it enters
                own = own / remaining(vcov.unit_sums(shares))
                others = others / remaining(vcov.unit_sums(abs(weights)) / abs(weights).sum())
            rows[j] = own + others
            # The units that are only compared show the noise that a lone treated one hides.
            compared = (vcov.unit_sums(shares) == 0) & (weights != 0)
            compared = compared if compared.any() else omega[j] != 0
            spread = (rows[j] * vcov.unit_sums(rows[j]))[compared].sum()
            omega[j] *= np.sqrt(max(spread / np.sum(omega[j, compared] ** 2), least))
        if np.sum(rows**2) <= least / self.observed.n:
            raise DataError(
                f"{self.observed.outcome_name} changes alike in all the units that are compared, "
                "which leaves no noise to measure a standard error by."
            )
        z = (omega.mean(axis=0) / vcov.weights)[None, None, None]
        if len(chosen) > 1 and self.design.n < self.observed.n:
            # Averages of one set of units read other periods, so equal weights must not cancel.
            omega = np.copysign(omega, rows)
        rows /= vcov.weights
        return Influence(
            found.params[:, None], rows[:, None], vcov, 1, omega, z, 0 * z, jackknife, noise=1
        )

    def _estimate(self, chosen: Array, errors: Options) -> Estimate:
        named = self.named_covariance(errors.method, errors)
        with single_threaded_blas():
            found = estimated(self._influence(chosen, errors.method), named)
        # Where no outcome changes, as a rare event may not, the noisiest average stands in.
        variances = found.cov.diagonal()
        silent = variances < 1e-12 * variances.max()
        return replace(found, cov=found.cov + np.diag(silent * variances.max()))

    def _dated(self, wanted: str) -> Adoption:
        if self.adoption is None:
            raise OptionError(
                f"{wanted} needs units that start the treatment and keep it, and periods in order. "
                "If the data have those, say which are which with unit= and time=."
            )
        return self.adoption

    def event_study(self, errors: Options) -> tuple[Ordering, Estimate]:
        """Return the average in each period since the start, and last that in all of them."""
        self._dated("An event study")
        since = self.cells["since"].to_numpy()
        periods = np.unique(since[~np.isnan(since)]).astype(int)
        if not len(periods):
            raise OptionError("No unit is seen in the period before it starts, so none has a date.")
        chosen = np.vstack([since == periods[:, None], self.cells["treated"]])
        columns = {-1: None} | {int(period): j for j, period in enumerate(periods)}
        shown = tuple(sorted(columns))
        ordering = Ordering(SINCE, shown, tuple(map(columns.get, shown)), shown.index(-1) + 1)
        return ordering, self._estimate(chosen, errors)

    def effects_by(self, by: str, errors: Options) -> tuple[pd.Index, Estimate]:
        time = self._dated("effects()").time.name
        if by not in ("cohort", "period", time):
            raise OptionError(f'by must be "cohort", or {time!r} for its periods. It was {by!r}.')
        labels, treated = (
            self.cells["cohort" if by == "cohort" else "period"],
            self.cells["treated"],
        )
        groups = pd.Index(labels[treated].unique(), name=by).sort_values()
        chosen = np.array([treated & (labels == group) for group in groups])
        return groups, self._estimate(chosen, errors)

    @property
    def mean_steps(self) -> float:
        """The periods from a treated row's base to its own, on average."""
        cells = self.cells[self.cells["treated"]]
        return float(np.average(cells["steps"], weights=cells["size"]))

    @property
    def share_left(self) -> Array:
        return np.full(1, np.nan)  # no residual of the treatment enters

    @cached_property
    def notes(self) -> list[str]:
        found = [self.assumption]
        if self.adoption is not None:
            adoption = self.adoption
            found[0] += (
                f" The units are those of {adoption.unit.name}, and time is {adoption.time.name}."
            )
            undated = (
                ~adoption.is_dated & (adoption.base >= 0) & (adoption.first < adoption.time.count)
            )
            if count := int(undated[adoption.group].sum()):
                found.append(
                    f"{count:,} units are not seen just before they start. They count in the "
                    "average, and in the cohort of their first treated row, but not in the event "
                    "study."
                )
        return found

    def linear(self, wanted: str, in_levels: bool = False) -> None:
        raise OptionError(
            f"{wanted} rests on one effect for all rows, but here it varies with the cohort and "
            'the period. For the regression as written, write estimand="plr" with absorb= of the '
            "units and periods."
        )
