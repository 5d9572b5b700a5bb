"""When each unit starts the treatment, and so which groups and periods can be compared."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...design import Array, Design, Factor, constant_within, crossed
from ...errors import OptionError
from ...identify import is_staircase

MOST_FACTORS = 3  # the largest, among which a panel's two are sought


def read_treated(design: Design, estimand: str) -> Array:
    """Mark the treated rows, or say why the model has no such thing."""
    asked = f'estimand="{estimand}"'
    if design.line:
        raise OptionError(f"{asked} needs a | after the treatment, as in y ~ on | x1 + x2.")
    if design.instruments:
        raise OptionError(f"{asked} cannot be used with instruments=.")
    if not is_dummy(design):
        raise OptionError(
            f"{asked} needs one treatment column that is 1 in the treated rows and 0 in the rest, "
            f"but has {', '.join(design.treatments.names[:4])}. For leads and lags, call "
            "event_study() on the results."
        )
    for name, (first, second, *_) in design.unordered_arms.items():
        raise OptionError(
            f"{asked} must know which rows are treated, but {name} has only the labels {first!r} "
            f"and {second!r}. Give a column of 0 and 1."
        )
    return design.treatments.values[:, 0] == 1


def is_dummy(design: Design) -> bool:
    values = design.treatments.values
    return values.shape[1] == 1 and bool(((values == 0) | (values == 1)).all())


def staggered(on: Array, factors: tuple[Factor, ...]) -> bool:
    """Say whether the sets of periods in which the units are treated are nested, and differ.

    That is a pattern in the table of two factors, whichever of them is the time.
    """
    pairs = pairs_of(factors)
    if any(is_product(on, *pair) for pair in pairs):
        return False
    return any(constant_within(on, crossed(*pair)) and is_staircase(on, *pair) for pair in pairs)


def pairs_of(factors: tuple[Factor, ...]) -> list[tuple[Array, Array]]:
    largest = sorted(factors, key=lambda factor: -factor.count)[:MOST_FACTORS]
    return [(one.codes, other.codes) for one, other in combinations(largest, 2)]


def is_product(on: Array, first: Array, second: Array) -> bool:
    """Say whether a dummy is on for some of the units in some of the periods, as treated:post."""
    ever = [(np.bincount(codes, on) > 0)[codes] for codes in (first, second)]
    return bool(np.array_equal(on, ever[0] & ever[1]))


class Cell(NamedTuple):
    """A group of units in a period, beside its last period without the treatment."""

    group: int
    period: int
    base: int
    comparisons: Array  # marks the groups that are untreated in both, and start at another time


@dataclass(frozen=True, eq=False)
class Adoption:
    """Periods are counted from 0. A unit that is never treated has both its dates past the last."""

    unit: Factor
    time: Factor  # with its codes in the order of time
    treated: Array

    @cached_property
    def _dates(self) -> tuple[Array, Array]:
        """Each unit's first period with the treatment, and its last without."""
        units, periods, end = self.unit.codes, self.time.codes, self.time.count
        first, last = np.full(self.unit.count, end), np.full(self.unit.count, -1)
        np.minimum.at(first, units[self.treated], periods[self.treated])
        np.maximum.at(last, units[~self.treated], periods[~self.treated])
        return first, np.where(first == end, end, last)

    @property
    def leavers(self) -> Array:
        """The units that have an untreated row in or after their first treated period."""
        first, last = self._dates
        return np.flatnonzero((last >= first) & (first < self.time.count))

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        first, last = self._dates
        return np.unique(
            first * (self.time.count + 2) + last + 1, return_index=True, return_inverse=True
        )[1:]

    @property
    def group(self) -> Array:
        """Each unit's group. Its units share both dates, so a gap in the rows splits a cohort."""
        return self._groups[1]

    @property
    def first(self) -> Array:
        return self._dates[0][self._groups[0]]

    @property
    def base(self) -> Array:
        return self._dates[1][self._groups[0]]

    @property
    def is_dated(self) -> Array:
        """Mark the groups whose start is known, because they are seen in the period before it."""
        return (self.first == self.base + 1) & (self.base >= 0)

    def cells(self, never: bool = False) -> list[Cell]:
        """Return those from each group's start, and those before it if that is known."""
        end, found = self.time.count, []
        for group, (first, base) in enumerate(zip(self.first, self.base)):
            if 0 <= base < end:
                for period in (*range(base if self.is_dated[group] else 0), *range(first, end)):
                    untreated = self.base >= (end if never else max(period, base))
                    found.append(Cell(group, period, base, untreated & (self.first != first)))
        return found

    def describe(self, cells: list[Cell]) -> pd.DataFrame:
        """Return each cell's cohort, period and periods since the start, where those are known."""
        group, period, base = (np.array([cell[j] for cell in cells]) for j in range(3))
        first, times = self.first[group], self.time.levels
        return pd.DataFrame(
            {
                "cohort": times[first],
                "period": times[period],
                "since": np.where(self.is_dated[group], period - first, np.nan),
                "steps": period - base,
                "treated": period >= first,
            }
        )


def adoption_in(design: Design, treated: Array) -> Adoption | None:
    """Find the units and periods among the keywords, or else among the absorbed factors.

    A factor is the time if its levels are numbers or dates, along which no level of the other loses
    the treatment. Units numbered by their cohorts pass that test too. Then the units are those in
    the user's clusters, and without any the answer is None.
    """
    named, found = design.time, []
    if named and named.unit:
        found = [Adoption(named.unit, Factor(named.name, named.periods, named.times), treated)]
    elif named:
        time = Factor(named.name, named.periods, named.times)
        others = (f for f in design.absorb if not constant_within(time.codes, f.codes))
        found = [Adoption(unit, time, treated) for unit in others]
    else:
        found = [Adoption(u, _sorted(f), treated) for u, f in permutations(design.absorb, 2)]
    found = [each for each in found if not len(each.leavers)]
    if found[1:] and design.clusters and not design.default_cluster:
        found = [a for a in found if constant_within(design.clusters[0].codes, a.unit.codes)]
    found.sort(key=lambda each: (-each.unit.count, -each.time.count))
    chosen = next((each for each in found if named or is_ordered(each.time)), None)
    if chosen and any(each.unit.name == chosen.time.name for each in found):
        return None
    return chosen


def _sorted(factor: Factor) -> Factor:
    levels = pd.Index(factor.levels)
    levels = levels if is_ordered(factor) else levels.map(str)
    return Factor(factor.name, levels.argsort().argsort()[factor.codes], levels.sort_values())


def is_ordered(factor: Factor) -> bool:
    levels = pd.Index(factor.levels)
    return bool(levels.dtype.kind in "iufM" or levels.inferred_type == "period")
