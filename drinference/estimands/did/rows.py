"""Estimators that weight the rows of a long table: imputation, and repeated cross-sections."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...design import MIN_CLUSTERS, Array, Design, Factor, constant_within, crossed
from ...errors import IdentificationError
from ...fixed_effects import FixedEffects
from ...options import Options
from ...sample.default_cluster import default_cluster
from ...vcov import vcov_of
from ..learner_fit import LearnerFit
from ..setup import Setup, Tools
from ..trends import (
    idle_terms,
    is_as_written,
    panel_of,
    traits_of,
    with_columns,
    with_products,
    without_markers,
)
from .adoption import Adoption, Cell, adoption_in, is_ordered, read_treated
from .base import Staggered, Sums
from .untreated import Untreated, gaps


class ByRows(Staggered):
    """A cell's effect is a contrast of the model's mean residuals in groups and periods."""

    imputes: bool  # whether the model alone stands for a treated cell's untreated outcome

    def _start(
        self,
        observed: Design,
        design: Design,
        adoption: Adoption | None,
        options: Options,
        tools: Tools,
    ) -> None:
        treated, self.adoption = design.treatments.values[:, 0] == 1, adoption
        if adoption:
            groups, periods = adoption.group[adoption.unit.codes], adoption.time.codes
            cells = adoption.cells(never=options.control == "never")
        else:
            groups, periods, cells = (
                1 * treated,
                np.zeros(design.n, int),
                [Cell(1, 0, -1, np.zeros(2, bool))],
            )
        shape = groups.max() + 1, periods.max() + 1
        self._places = np.ravel_multi_index((groups, periods), shape)
        self.model = model = Untreated(design, treated, self._places, options, tools)
        vcov = vcov_of(design, model.plain.effects, in_sample=True)
        self.ready(observed, observed, options, Setup(model.plain, vcov, model.learners))

        self._w = design.w * (~treated | model.imputed)
        self._mass = mass = np.bincount(self._places, self._w, np.prod(shape)).reshape(shape)
        self._cells = [cell for cell in cells if self._is_seen(cell)]
        used = np.zeros(shape, bool)
        for cell in self._cells:
            used[cell.group, cell.period] = True
        lost = treated & ~(model.imputed & used.ravel()[self._places])
        if lost[treated].all():
            raise nothing_to_compare(design)
        self.left_out = dropped(adoption, lost)
        self.cells = (
            adoption.describe(self._cells) if adoption else pd.DataFrame({"treated": [True]})
        )
        self.cells["size"] = [mass[cell.group, cell.period] for cell in self._cells]

    def _is_imputed(self, cell: Cell) -> bool:
        return self.imputes and cell.period > cell.base

    def _is_seen(self, cell: Cell) -> bool:
        own, others = self._mass[cell.group], self._mass[cell.comparisons].sum(axis=0)
        compared = own[cell.base] and others[cell.period] and others[cell.base]
        return bool(own[cell.period] and (self._is_imputed(cell) or compared))

    def _contrasts(self, chosen: Array) -> tuple[Array, Array]:
        """Return each row's weight in the cells averaged, and in those set against them."""
        mass = self._mass
        own, rest = np.zeros((2, len(chosen), *mass.shape))
        sizes = chosen * self.cells["size"].to_numpy()
        for cell, share in zip(self._cells, (sizes / sizes.sum(axis=1, keepdims=True)).T):
            group, period, base, others = cell
            own[:, group, period] += share / mass[group, period]
            if not self._is_imputed(cell):
                rest[:, group, base] -= share / mass[group, base]
                rest[:, others, period] -= share[:, None] / mass[others, period].sum()
                rest[:, others, base] += share[:, None] / mass[others, base].sum()
        shares, rest = (
            self._w * each.reshape(len(each), -1)[:, self._places] for each in (own, rest)
        )
        return shares, rest

    def sums(self, chosen: Array, method: str) -> Sums:
        shares, rest = self._contrasts(chosen)
        residual, treated = self.model.residual, self.model.treated
        weights = np.where(treated, 0, self.model.balanced(shares + rest) - shares)
        params, own = (shares + weights) @ residual, shares @ residual
        return Sums(params, shares, shares * (residual - own[:, None]), weights, weights * residual)

    def uncorrected(self, method: str) -> Array:
        """Return the estimate without the weights that balance the learner's terms."""
        shares, rest = self._contrasts(self.cells["treated"].to_numpy()[None])
        return (shares + rest) @ self.model.residual

    @property
    def resid(self) -> Array:
        return self.model.residual - self.model.imputed * self.estimate.params

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        return [self.model.fit]


class Imputation(ByRows):
    """Fit the untreated rows, and average what that leaves of the treated ones.

    The method is that of Borusyak, Jaravel and Spiess (2024) and Gardner (2022).
    """

    heading, imputes = "Average Treatment Effect on the Treated, by Imputation", True
    classical_name, classical_label = "twfe", "Two-way fixed effects"
    assumption = (
        "Each treated row is compared with what the untreated rows predict for it, and the "
        "estimate is the average over the treated rows, however their effects differ. It assumes "
        'parallel trends, given the controls. For the model as written, write estimand="plr".'
    )

    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        treated, traits = read_treated(design, "att"), list[int]()
        adoption, panel = adoption_in(design, treated), panel_of(design)
        if adoption and panel:
            timed = (f for f in design.absorb if constant_within(adoption.time.codes, f.codes))
            panel = adoption.unit, min(timed, key=lambda f: f.count, default=panel[1])
            design = _clustered_anew(design, treated, *panel)
        seen = design
        if panel and not is_as_written(options):
            traits = traits_of(design, *panel)
            unit, time = panel
            idle = idle_terms(design, traits)
            acting = [j for j, term in enumerate(design.controls.terms) if term not in idle]
            # Where a unit has many rows in a period, their own traits can shape trends as well.
            sloped = acting if is_repeated(unit, time) else traits
            along = adoption.time.codes if adoption else treated  # with no order, the share treated
            order = np.bincount(time.codes, along) / np.bincount(time.codes)
            seen = with_trends(design, sloped, unit, time, order if acting else None)
        self.idle = idle_terms(design, traits)
        self._start(design, seen, adoption, options, tools)

    @property
    def classical_options(self) -> Options:
        return replace(self.options.classical, estimand="plr")


class CrossSections(ByRows):
    """Each unit has other rows in each period, so the controls shape both levels and trends."""

    heading, imputes = "Difference in Differences, in Repeated Cross-Sections", False

    def __init__(self, design: Design, adoption: Adoption, options: Options, tools: Tools) -> None:
        unit, time = adoption.unit, adoption.time
        seen = replace(design, absorb=(unit, time))
        traits = traits_of(seen, unit, time)
        self.idle = idle_terms(seen, traits)
        varying = [j for j, term in enumerate(design.controls.terms) if term not in self.idle]
        # Each cohort has its own slopes, as fixed effects, which the search cannot multiply.
        cohorts, starts = pd.factorize(adoption.first[adoption.group][unit.codes])
        slopes = {str(j): design.controls.values[:, j] for j in varying if j not in traits}
        seen = replace(seen, absorb=(unit, time, Factor("cohort", cohorts, starts, trends=slopes)))
        order = None if is_as_written(options) or not varying else np.arange(time.count)
        self._start(design, with_trends(seen, varying, unit, time, order), adoption, options, tools)


def _clustered_anew(design: Design, treated: Array, unit: Factor, time: Factor) -> Design:
    """Overrule a default cluster of periods, which took the effects' growth for their shocks.

    Words have no order to test, so such units may be the periods. The untreated rows then decide.
    """
    by_period = design.clusters and constant_within(design.clusters[0].codes, time.codes)
    if not (design.default_cluster and by_period and unit.count >= MIN_CLUSTERS):
        return design
    if not is_ordered(unit):
        noise = ~treated * gaps(design, treated, FixedEffects(design, search=False))
        if default_cluster(replace(design, y=noise), [unit, time], None) is time:
            return design
    return replace(design, clusters=(unit,), fold_units=unit)


def with_trends(
    design: Design, traits: list[int], unit: Factor, time: Factor, order: Any
) -> Design:
    """Give some controls a slope in each period, and let a learner bend those along an `order`."""
    kept, count = without_markers(design, unit, traits), len(design.controls.names)
    design = with_products(design, traits, time)
    if len(kept) < count:
        kept += range(count, len(design.controls.names))
        design = replace(design, controls=design.controls.select(kept))
    return design if order is None else with_columns(design, {time.name: order[time.codes]})


def is_repeated(unit: Factor, time: Factor) -> bool:
    """Say whether some unit has several rows in one period."""
    return bool(crossed(unit.codes, time.codes).max() + 1 < len(unit.codes))


def dropped(adoption: Adoption | None, lost: Array) -> dict[str, int]:
    """Count the treated rows that nothing can be compared with, by the reason."""
    always = np.zeros(len(lost), bool)
    if adoption:
        always = (adoption.base < 0)[adoption.group][adoption.unit.codes]
    counts = {"units treated from the start": always, "treated with no comparison": lost & ~always}
    return {reason: int(rows.sum()) for reason, rows in counts.items() if rows.any()}


def nothing_to_compare(design: Design) -> IdentificationError:
    return IdentificationError(
        f"No row with {design.treatments.names[0]} = 1 has both an untreated row of its own unit, "
        "and untreated units in its period to compare it with."
    )
