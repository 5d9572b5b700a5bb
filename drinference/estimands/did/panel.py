"""A doubly robust difference in differences for each cohort and period of a panel.

The cells are those of Callaway and Sant'Anna (2021). Each is an effect on the treated, whose
outcome is the change since the last untreated period. All share one search of the units' traits.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...correction import Groups, calibrate, read_bandwidth
from ...design import Array, Design, Factor, Regressors, constant_within
from ...errors import DataError, OptionError
from ...fixed_effects import FixedEffects
from ...folds import make_folds
from ...identify import SUSPECT, determining_rule
from ...learners import Learner, Task, make_learners
from ...options import Options
from ...vcov import vcov_of
from ..base import once_by_method
from ..learner_fit import LearnerFit
from ..setup import Setup, Tools
from ..trends import idle_terms, is_as_written, traits_of
from .adoption import Adoption, Cell
from .base import Staggered, Sums
from .rows import dropped, nothing_to_compare, with_trends
from .untreated import Untreated

OWN_PROPENSITY = 20  # units: cohorts of fewer share one model, and differ only in their sizes
LEAST_CALIBRATED = 10, 50  # treated units and others: with fewer, G and M would fit only noise
LEAST_PROPENSITY = 0.005  # of being untreated, as in R's did
MOST_CELLS = 100_000_000  # of units by cells


class Weighted(NamedTuple):
    """Each unit's part in each cell, (cells, units)."""

    mass: Array  # its weight, which is negative if it stands for the treated
    residual: Array


class Panel(Staggered):
    """Its `design` has a row for each unit."""

    heading = "Difference in Differences"
    adoption: Adoption

    def __init__(self, design: Design, adoption: Adoption, options: Options, tools: Tools) -> None:
        self.adoption, unit, time = adoption, adoption.unit, adoption.time
        long = replace(design, absorb=(unit, time))
        traits = traits_of(long, unit, time, drop_determining=False)
        self.idle = idle_terms(long, traits)
        used = [j for j, term in enumerate(design.controls.terms) if term not in self.idle]
        self.levels: Untreated | None = None
        if used != traits:  # a control that changes over time moves the outcome as it goes
            order = None if is_as_written(options) else np.arange(time.count)
            cells = adoption.group[unit.codes] * time.count + time.codes
            seen = with_trends(long, traits, time, order)
            self.levels = Untreated(seen, adoption.treated, cells, options, tools)
        self.y = np.full((time.count, unit.count), np.nan)
        self.y[time.codes, unit.codes] = self.levels.residual if self.levels else design.y

        cells_of = adoption.cells(never=options.control == "never")
        if len(cells_of) * unit.count > MOST_CELLS:
            raise DataError(
                f"There are {len(cells_of):,} pairs of a cohort and a period, which on "
                f"{unit.count:,} units is too many. Use longer periods, or absorb= with "
                'estimand="att".'
            )
        self._cells = [cell for cell in cells_of if all(arm.any() for arm in self._arms(cell))]
        counted = np.zeros(self.y.shape, bool)
        for cell in self._cells:
            counted[cell.period] |= self._arms(cell)[0]
        lost = adoption.treated & ~counted[time.codes, unit.codes]
        if lost[adoption.treated].all():
            raise nothing_to_compare(design)
        self.left_out = dropped(adoption, lost)
        self._set_up(design, self._by_unit(design, used), options, tools)
        self.cells = adoption.describe(self._cells)
        self.cells["size"] = [self.design.w @ self._arms(cell)[0] for cell in self._cells]

    def _arms(self, cell: Cell) -> tuple[Array, Array]:
        """Mark the cell's own units and those that it is compared with, if seen in both periods."""
        seen = ~np.isnan(self.y[cell.period] - self.y[cell.base])
        group = self.adoption.group
        return seen & (group == cell.group), seen & cell.comparisons[group]

    # The table of units

    def _by_unit(self, design: Design, controls: list[int]) -> Design:
        """Return each unit's first row, with its trend as the outcome and its mean weight."""
        unit, time = self.adoption.unit, self.adoption.time
        rows = np.full(self.y.shape, -1)
        rows[time.codes, unit.codes] = np.arange(design.n)
        first = rows[(rows >= 0).argmax(axis=0), np.arange(unit.count)]
        if design.serial or design.places or design.clusters[1:]:
            raise OptionError(
                'estimand="did" takes one cluster=, of whole units. For other standard errors, use '
                'absorb= with estimand="att".'
            )
        (cluster,) = design.clusters or [unit]
        if not constant_within(cluster.codes, unit.codes):
            raise OptionError(
                f"Each level of {unit.name} must lie in one cluster of {cluster.name}."
            )
        weights = np.bincount(unit.codes, design.w) / np.bincount(unit.codes)
        own, ever = design.controls.select(controls), self.adoption.first < time.count
        clusters = Factor(cluster.name, cluster.codes[first], cluster.levels)
        return Design(
            self._trends(),
            design.outcome_name,
            Regressors.plain(1.0 * ever[self.adoption.group, None], design.treatments.names),
            replace(own, values=np.asfortranarray(own.values[first])),
            replace(none := design.absorbed.select([]), values=none.values[first]),
            design.rows[first],
            design.n_given,
            design.dropped,
            weights=None if design.weights is None else weights / weights.mean(),
            fold_units=clusters,
            clusters=(clusters,),
        )

    def _trends(self) -> Array:
        """Return each unit's slope in time beside its group's, which shows what shapes a trend."""
        y = pd.DataFrame(self.y.T)
        y = y.sub(y.mean(axis=1), axis=0)
        gaps = (y - y.groupby(self.adoption.group).transform("mean")).to_numpy().T
        seen = ~np.isnan(gaps)
        t = np.arange(len(gaps))[:, None] * seen
        t = (t - t.sum(axis=0) / seen.sum(axis=0)) * seen
        return np.nansum(t * gaps, axis=0) / np.maximum((t * t).sum(axis=0), 0.5)

    def _set_up(self, observed: Design, units: Design, options: Options, tools: Tools) -> None:
        adoption = self.adoption
        cohort = np.where(adoption.base < 0, -1, adoption.first)[adoption.group]
        sizes = np.bincount(cohort + 1)[cohort + 1]
        small = (sizes < OWN_PROPENSITY) & (cohort < cohort.max())
        self.classes = pd.factorize(np.where(small, -2, cohort), sort=True)[0]
        dummies = 1.0 * (self.classes[:, None] == np.arange(self.classes.max()))
        seen = replace(units, treatments=Regressors.plain(dummies, ("cohort",) * dummies.shape[1]))
        seen = replace(seen, fold_units=None) if units.n_units == units.n else seen
        if not isinstance(options.folds, int):
            raise OptionError('estimand="did" deals whole units to folds, so give folds= a count.')
        folds = make_folds(seen, options.folds, options.repeats, options.random_state)
        task = Task(
            seen, FixedEffects(seen, search=False), folds, options.random_state, tools.workers
        )
        vcov = vcov_of(units, FixedEffects(units, search=False))
        learners = make_learners(*options.learners, task, tools.make)
        self.ready(observed, units, options, Setup(task, vcov, learners))

    # The learners' fits

    @cached_property
    def propensities(self) -> Array:
        """Each unit's chance of each class of cohorts, (classes, units)."""
        events = self.classes == np.arange(self.classes.max() + 1)[:, None]
        if not self.design.controls.names:
            return np.broadcast_to((events @ self.design.w / self.design.n)[:, None], events.shape)
        name, learner = self.design.treatments.names[0], self.learners[1]
        self.task.workers.begin(f"learning {name}")
        wanted = events[:1] if len(events) == 2 else events
        each = np.array(
            [learner.crossfit_propensity(e, name, self.task.folds).mean(axis=0) for e in wanted]
        )
        each = (np.vstack([each, 1 - each]) if len(each) == 1 else each) + 1e-12
        each /= each.sum(axis=0)
        left = np.mean((events[-1] - each[-1]) ** 2) / events[-1].var()
        if rule := determining_rule(self.design, search=left < SUSPECT):
            raise rule.without_overlap()
        return each

    def _learned(self, learner: Learner, steps: Array, untreated: Array) -> Array:
        """Predict each period's change for all units, from those that are untreated in it."""
        fits, name = np.zeros(steps.shape), self.design.outcome_name
        self.task.workers.begin(f"learning {name}")
        for fit, step, rows in zip(fits, np.nan_to_num(steps), untreated):
            # Each training set must have some of them.
            if all(
                len(np.unique(split[rows])) > 1 or len(self.task.folds.names) == 1 and rows.any()
                for split in self.task.folds.labels
            ):
                fit[:] = learner.crossfit_arms(step, name, rows[None], self.task.folds)[0].mean(
                    axis=0
                )
        return fits

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """The change into each period after the first, and who shows it without the treatment."""
        steps, end = np.diff(self.y, axis=0), len(self.y)
        last = end if self.options.control == "never" else np.arange(1, end)[:, None]
        return steps, ~np.isnan(steps) & (self.adoption.base[self.adoption.group] >= last)

    @cached_property
    def _first_fit(self) -> Array:
        if not self.design.controls.names:
            return np.zeros_like(self._steps[0])
        return self._learned(self.learners[0], *self._steps)

    @once_by_method
    def paths(self, method: str) -> Array:
        """Return each unit's predicted untreated outcome in each period, from 0 in the first."""
        (steps, untreated), fits = self._steps, self._first_fit.copy()
        outcome, other = self.learners
        if method == "dr" and self.task.folds.count > 1:
            if other is not outcome and other.linear and other.flexible:  # as in `Arms.balanced`
                fits += self._learned(other, steps - fits, untreated)
            # Where few units are untreated the fit is mostly noise, so it counts by its own skill.
            for fit, step, rows in zip(fits, steps, untreated):
                if rows.sum() > 2 and np.ptp(fit[rows]):
                    (spread, shared), _ = np.cov(
                        fit[rows], step[rows], aweights=self.design.w[rows]
                    )
                    fit *= np.clip(shared / spread, 0, 1)
        return np.vstack([np.zeros(self.design.n), fits.cumsum(axis=0)])

    @once_by_method
    def weighted(self, method: str) -> Weighted:
        found = Weighted(*np.zeros((2, len(self._cells), self.design.n)))

        def fill(j: int) -> None:
            rows, mass, residual = self._cell(self._cells[j], method)
            found.mass[j, rows], found.residual[j, rows] = mass, residual

        _ = self.propensities, self.paths(method)  # now, and not in each thread
        list(self.task.workers.on_threads(fill, range(len(self._cells))))
        return found

    def _cell(self, cell: Cell, method: str) -> tuple[Array, Array, Array]:
        """Return a cell's units, their signed weights, and their changes less the fitted ones."""
        own, others = self._arms(cell)
        w, classes, paths = self.design.w, self.classes, self.paths(method)
        rows = np.flatnonzero(own | others)
        # A class's chance is shared out among its units in the two arms, and those in neither.
        parts = np.array([np.bincount(classes, w * arm) for arm in (own, others)]) / np.bincount(
            classes, w
        )
        p_own, p_others = parts @ self.propensities[:, rows]
        own, others, w = own[rows], others[rows], w[rows]
        least = LEAST_PROPENSITY
        if method == "dr":  # the bound of `CorrectedAIPW`
            n = max(len(rows), 40)
            least = 5 / np.sqrt(n) / np.log(n) * min(2 * others.mean(), 1)
        odds = np.minimum(p_own / p_others, 1 / least - 1)
        alpha = others * odds * (w @ own) / (w @ (others * odds))
        fit = paths[cell.period, rows] - paths[cell.base, rows]
        left = self.y[cell.period, rows] - self.y[cell.base, rows] - fit
        left -= (w * alpha) @ left / (w @ alpha)
        enough = own.sum() >= LEAST_CALIBRATED[0] and others.sum() >= LEAST_CALIBRATED[1]
        if method == "dr" and enough and self.design.controls.names:
            clusters = self.task.design.fold_units
            groups = Groups.of(np.zeros((1, 1), int), w, clusters.codes[rows] if clusters else None)
            sides = alpha[None], left[None], np.log(odds)[None], fit[None]
            bandwidths = read_bandwidth(self.options.bandwidth, ("all",))
            (alpha,), (shift,) = calibrate(*sides, 1.0 * own, groups, bandwidths)
            left = left - shift
        return rows, w * (own - alpha), left

    # Averages of cells

    def sums(self, chosen: Array, method: str) -> Sums:
        mass, residual = self.weighted(method)
        chosen = chosen / (chosen @ self.cells["size"].to_numpy())[:, None]
        own = np.where(self.adoption.group == np.array([[c.group] for c in self._cells]), mass, 0)
        shares, effects = chosen @ own, chosen @ (own * residual)
        weights, others = chosen @ mass - shares, chosen @ (mass * residual) - effects
        if self.levels:
            others += self._from_levels(chosen, mass)
        params = effects.sum(axis=1) + others.sum(axis=1)
        return Sums(params, shares, effects - shares * params[:, None], weights, others)

    def _from_levels(self, chosen: Array, mass: Array) -> Array:
        """Return each unit's part in the error that the fit of the changing controls leaves."""
        unit, time, levels = self.adoption.unit.codes, self.adoption.time.codes, self.levels
        assert levels is not None
        signs = np.zeros((len(self.y), len(self._cells)))
        for j, cell in enumerate(self._cells):
            signs[[cell.period, cell.base], j] = 1, -1
        omega = np.array([(signs * row @ mass)[time, unit] for row in chosen])
        changes = np.where(levels.treated, 0, levels.balanced(omega) - omega)
        return np.array([np.bincount(unit, row * levels.residual) for row in changes])

    # What the summary and the checks show

    def labels(self, index: pd.Index) -> pd.Index:
        return pd.Index(self.adoption.unit.levels)

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        (steps, untreated), design = self._steps, self.design
        w = np.broadcast_to(design.w, steps.shape)[untreated]
        means = np.sum(np.nan_to_num(steps) * untreated, 1) / np.maximum(untreated.sum(axis=1), 1)
        fits = self._first_fit if design.controls.names else means[:, None]
        values, left = ((steps - each)[untreated] for each in (means[:, None], fits))
        name = f"change in {design.outcome_name}"
        found = [LearnerFit.of("outcome", name, self.learners[0], values, left[None], w / w.mean())]
        ever = design.treatments.values[:, 0]
        if np.ptp(ever):
            left, name = ever - (1 - self.propensities[-1:]), design.treatments.names[0]
            fit = LearnerFit.of("treatment", name, self.learners[1], ever, left, design.w)
            found.append(fit._replace(is_probability=True))
        return found
