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
from ...folds import Folds, halved, make_folds
from ...identify import SUSPECT, determining_rule
from ...learners import Learner, Task, make_learners
from ...options import Options
from ...vcov import vcov_of
from ..average.scores import MOST_EXCESS, truncation
from ..base import once_by_method
from ..learner_fit import LearnerFit
from ..setup import Setup, Tools
from ..trends import fixed_within, idle_terms, is_as_written
from .adoption import Adoption, Cell
from .base import Staggered, Sums
from .rows import dropped, nothing_to_compare, with_trends
from .untreated import PRIOR_ROWS, Untreated

OWN_PROPENSITY = 20  # units: cohorts of fewer share one model, and differ only in their sizes
LEAST_CALIBRATED = 10, 50  # treated units and others: with fewer, G and M would fit only noise
# The treated help to learn a trend, with an effect of their own, unless they are too few for one or
# the untreated are plenty. On the hardest design of Sant'Anna and Zhao that cuts the error by 70%.
LEAST_ARM, ENOUGH_ALONE = 10, 10_000
LEAST_PROPENSITY = 0.005  # of being untreated, as in R's did
MOST_CELLS = 30_000_000  # of units by cells, each of which has up to ten replicates


class Weighted(NamedTuple):
    """Each unit's part in each cell."""

    mass: Array  # (cells, units): its weight, which is negative if it stands for the treated
    scores: Array  # (cells, replicates, units): that times its change less the fitted one
    uncorrected: Array  # (cells,): the sum of those without G and M


class Panel(Staggered):
    """Its `design` has a row for each unit."""

    heading = "Difference in Differences"
    adoption: Adoption

    def __init__(self, design: Design, adoption: Adoption, options: Options, tools: Tools) -> None:
        self.adoption, unit, time = adoption, adoption.unit, adoption.time
        long = replace(design, absorb=(unit, time))
        traits = fixed_within(long, unit)
        self.idle = idle_terms(long, traits)
        used = [j for j, term in enumerate(design.controls.terms) if term not in self.idle]
        self.levels: Untreated | None = None
        if used != traits:  # a control that changes over time moves the outcome as it goes
            order = None if is_as_written(options) else np.arange(time.count)
            cells = adoption.group[unit.codes] * time.count + time.codes
            seen = with_trends(long, traits, unit, time, order)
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
        seen = replace(seen, fold_units=None) if units.n_units == units.n >= 10 else seen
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

    def _folds(self, method: str) -> Folds:
        """As in `CorrectedAIPW`, the weights come from one half and the trends from the other."""
        return self._halves if method == "dr" else self.task.folds

    @cached_property
    def _halves(self) -> Folds:
        folds = self.task.folds
        return folds if folds.count == 1 else halved(folds, self.task.design, self.task.seed)

    @once_by_method
    def propensities(self, method: str) -> Array:
        """Return each unit's chance of each class of cohorts, (classes, replicates, units)."""
        events = self.classes == np.arange(self.classes.max() + 1)[:, None]
        if not self.design.controls.names:
            return (
                np.ones(events.shape)[:, None]
                * (events @ self.design.w)[:, None, None]
                / self.design.n
            )
        name, learner, folds = (
            self.design.treatments.names[0],
            self.learners[1],
            self._folds(method),
        )
        self.task.workers.begin(f"learning {name}")
        wanted = events[:1] if len(events) == 2 else events
        each = np.array([learner.crossfit_propensity(event, name, folds) for event in wanted])
        each = (np.vstack([each, 1 - each]) if len(each) == 1 else each) + 1e-12
        each /= each.sum(axis=0)
        left = np.mean((events[-1] - each[-1]) ** 2) / events[-1].var()
        if rule := determining_rule(self.design, search=left < SUSPECT):
            raise rule.without_overlap()
        return each

    def _learned(self, learner: Learner, steps: Array, folds: Folds) -> Array:
        """Predict each period's change for all units, as if they were untreated in it."""
        fits = np.zeros((len(steps), folds.splits * folds.copies, self.design.n))
        self.task.workers.begin(f"learning {(name := self.design.outcome_name)}")
        starts = self.adoption.first[self.adoption.group]
        for period, (fit, step, rows) in enumerate(zip(fits, steps, self._untreated), 1):
            if not all((rows & train).any() for train, _ in folds.pairs()):
                continue
            arms = rows[None]
            if learner.linear and learner.flexible:
                # The change holds the whole effect of those who start, and its growth for the rest.
                treated = (~np.isnan(step) & arm for arm in (starts == period, starts < period))
                others = [arm for arm in treated if arm.sum() >= LEAST_ARM]
                held, weights = self._held(step, rows)
                if others and rows.sum() < ENOUGH_ALONE:
                    arms = np.array([rows, *others])
                    step = np.where(arms.any(axis=0), step, held)
                else:
                    step, arms = held, weights[None]
            fit[:] = learner.crossfit_arms(np.nan_to_num(step), name, arms, folds)[0]
        return fits

    def _held(self, step: Array, untreated: Array) -> tuple[Array, Array]:
        """Let the other units count for a little, at the values that straight lines give them.

        A shape that next to no untreated unit has would otherwise take any slope at all.
        """
        x = np.vstack([np.ones(len(step)), self._standard]) * np.sqrt(self.design.w)
        own = x[:, untreated]
        gram = own @ own.T + np.diag(np.r_[0, np.full(len(x) - 1, 1e-3)])
        slopes = np.linalg.solve(gram, own @ (step * x[0])[untreated])
        weights = np.where(untreated, 1, PRIOR_ROWS / max(np.sum(~untreated), PRIOR_ROWS))
        return np.where(untreated, step, slopes @ x / x[0]), weights

    @cached_property
    def _standard(self) -> Array:
        x = self.design.controls.values
        return ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)).T

    @cached_property
    def _steps(self) -> Array:
        """The change into each period after the first."""
        return np.diff(self.y, axis=0)

    @cached_property
    def _untreated(self) -> Array:
        """Mark the units that show each of those changes, and may be compared with in it."""
        end = len(self.y)
        last = end if self.options.control == "never" else np.arange(1, end)[:, None]
        return ~np.isnan(self._steps) & (self.adoption.base[self.adoption.group] >= last)

    @once_by_method
    def paths(self, method: str) -> Array:
        """Return the untreated outcomes, from 0 at first: (periods, replicates, units)."""
        if not self.design.controls.names:
            return np.zeros((len(self.y), 1, self.design.n))
        (outcome, other), folds = self.learners, self._folds(method)
        fits = self._learned(outcome, self._steps, folds)
        if method == "dr" and other is not outcome and other.linear and other.flexible:
            fits += self._learned(other, self._steps - fits.mean(axis=1), folds)  # as in `Arms`
        return np.vstack([0 * fits[:1], fits.cumsum(axis=0)])

    @once_by_method
    def weighted(self, method: str) -> Weighted:
        shape = len(self._cells), self.paths(method).shape[1], self.design.n
        found = Weighted(np.zeros(shape[::2]), np.zeros(shape), np.zeros(shape[0]))

        def fill(j: int) -> None:
            rows, mass, left, found.uncorrected[j] = self._cell(self._cells[j], method)
            found.mass[j, rows], found.scores[j][:, rows] = mass.mean(axis=0), mass * left

        self.propensities(method)  # now, and not in each thread
        list(self.task.workers.on_threads(fill, range(len(self._cells))))
        return found

    def _cell(self, cell: Cell, method: str) -> tuple[Array, Array, Array, float]:
        """Return a cell's units with their parts of `Weighted`, in each replicate."""
        own, others = self._arms(cell)
        w, classes, paths = self.design.w, self.classes, self.paths(method)
        rows, swapped = np.flatnonzero(own | others), self._folds(method).swapped
        # A class's chance is shared out among its units in the two arms, and those in neither.
        parts = np.array([np.bincount(classes, w * arm) for arm in (own, others)]) / np.bincount(
            classes, w
        )
        p_own, p_others = np.tensordot(parts, self.propensities(method), 1).take(rows, axis=-1)
        own, others, w = own[rows], others[rows], w[rows]
        least = LEAST_PROPENSITY
        if method == "dr":
            least = truncation(len(rows) * self._halves.plan[0].mean(), others.mean())
        odds = np.minimum(p_own / p_others, 1 / least - 1)
        alpha = others * odds * (w @ own) / (odds @ (w * others))[:, None]
        fit = (paths[cell.period] - paths[cell.base]).take(rows, axis=-1)
        left = (self.y[cell.period] - self.y[cell.base])[rows] - swapped(fit)
        left -= (alpha * left @ w / (w @ own))[:, None]
        uncorrected = np.mean(left @ (w * own))
        enough = own.sum() >= LEAST_CALIBRATED[0] and others.sum() >= LEAST_CALIBRATED[1]
        if method == "dr" and enough and self.design.controls.names:
            units = self.task.design.fold_units
            groups = Groups.of(
                np.zeros((len(fit), 1), int), w, units.codes[rows] if units else None
            )
            bandwidths = read_bandwidth(self.options.bandwidth, ("all",), len(fit))
            index = swapped(np.log(odds))
            alpha, shift = calibrate(alpha, left, index, fit, 1.0 * own, groups, bandwidths)
            left -= shift
        return rows, w * (own - alpha), left, uncorrected

    # Averages of cells

    def sums(self, chosen: Array, method: str) -> Sums:
        mass, each, _ = self.weighted(method)
        scores = each.mean(axis=1)
        chosen = chosen / (chosen @ self.cells["size"].to_numpy())[:, None]
        own = self.adoption.group == np.array([[cell.group] for cell in self._cells])
        shares, effects = chosen @ (own * mass), chosen @ (own * scores)
        weights, others = chosen @ (~own * mass), chosen @ (~own * scores)
        if self.levels:
            others += self._from_levels(chosen, mass)
        params = effects.sum(axis=1) + others.sum(axis=1)
        centre = shares * effects.sum(axis=1, keepdims=True)
        # As in `CorrectedAIPW`, a replicate has more noise than their mean, which covers bias.
        spread = np.sum((np.tensordot(chosen, each, 1) - centre[:, None]) ** 2, axis=2).mean(axis=1)
        excess = spread / (np.sum((chosen @ scores - centre) ** 2, axis=1) + 1e-300)
        stretch = np.sqrt(excess.clip(1, 1 + MOST_EXCESS))[:, None]
        return Sums(params, shares, stretch * (effects - centre), weights, stretch * others)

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

    def uncorrected(self, method: str) -> Array:
        found, treated = self.weighted(method), self.cells["treated"].to_numpy()
        change = (found.uncorrected - found.scores.mean(axis=1).sum(axis=1)) @ treated
        return self.influence(method).params[0] + change / (self.cells["size"] @ treated)

    def labels(self, index: pd.Index) -> pd.Index:
        return pd.Index(self.adoption.unit.levels)

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        steps, untreated, design = self._steps, self._untreated, self.design
        paths = self.paths(method := self.options.method).mean(axis=1)
        w = np.broadcast_to(design.w, steps.shape)[untreated]
        means = np.sum(np.nan_to_num(steps) * untreated, 1) / np.maximum(untreated.sum(axis=1), 1)
        fits = np.diff(paths, axis=0) if design.controls.names else means[:, None]
        values, left = ((steps - each)[untreated] for each in (means[:, None], fits))
        name = f"change in {design.outcome_name}"
        found = [LearnerFit.of("outcome", name, self.learners[0], values, left[None], w / w.mean())]
        ever = design.treatments.values[:, 0]
        if np.ptp(ever):
            left, name = (
                ever - (1 - self.propensities(method)[-1:].mean(axis=1)),
                design.treatments.names[0],
            )
            fit = LearnerFit.of("treatment", name, self.learners[1], ever, left, design.w)
            found.append(fit._replace(is_probability=True))
        return found
