"""The frozen arrays and names that the formula layer hands to every later layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
MIN_CLUSTERS = 5
MANY_LEVELS = 20  # trees spend several splits on each level, and run out of them
ROW_ORDER = "the rows"  # the name of a time that no keyword gave


def constant_within(values: Array, groups: Array) -> bool:
    """Return whether each group has a single value."""
    one = np.empty((groups.max() + 1, *values.shape[1:]), dtype=values.dtype)
    one[groups] = values
    return bool((one[groups] == values).all())


def drawn(column: Array) -> Array:
    """Return 40 √n of the values, at random because the rows may be sorted or periodic."""
    n = len(column)
    return column[np.random.default_rng(0).choice(n, min(int(40 * n**0.5), n), replace=False)]


def has_repeats(column: Array) -> bool:
    """If one row in 20 repeats another, about 80 such pairs are among those drawn."""
    return len(pd.unique(some := drawn(column))) < len(some)


def crossed(first: Array, second: Array) -> Array:
    """Number the pairs of two groupings' codes, as they first appear."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


@dataclass(frozen=True)
class Smooth:
    """One `s()` term. Its straight-line part is already among the control columns."""

    name: str
    columns: tuple[int, ...]  # its arguments, as positions among the control columns
    k: int | None = None  # the size of the basis, if the user chose one
    by: tuple[int, ...] = ()  # one numeric column, or the dummies of a factor
    by_factor: bool = False  # if so the reference level, where all dummies are 0, has a curve too

    @property
    def size(self) -> int:
        """The size of the basis. The defaults are mgcv's."""
        return self.k or (10 if len(self.columns) == 1 else 30)


@dataclass(frozen=True)
class Absorbed:
    """The sparse control columns that are removed exactly, as fixed effects are."""

    values: sparse.csc_array  # (n, q): each column less its usual value, and a dummy as 0 and 1
    blocks: tuple[int, ...] = ()  # columns with the same number share no row, as a factor's dummies
    names: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    variables: tuple[tuple[str, ...], ...] = ()

    def select(self, keep: Sequence[int]) -> "Absorbed":
        labels: Any = (self.blocks, self.names, self.terms, self.variables)
        return Absorbed(self.values[:, list(keep)], *(tuple(x[j] for j in keep) for x in labels))


@dataclass(frozen=True)
class Controls:
    """The columns that the learners see, with no intercept and with `s(x)` standing as `x`."""

    values: Array  # (n, p), finite float64, where p may be 0
    names: tuple[str, ...]
    terms: tuple[str, ...]  # each column's term, which the dummies of a factor share
    variables: tuple[tuple[str, ...], ...]  # the data columns that each column is computed from
    # For a column that is a function of other columns, such as I(x**2) or x:z beside x and z,
    # their positions. It is empty for the rest. A parent has no parents of its own.
    parents: tuple[tuple[int, ...], ...]
    smooths: tuple[Smooth, ...] = ()
    dummies: tuple[int, ...] = ()  # the columns that are levels of a factor, however it was spelled
    bare: tuple[int, ...] = ()  # those that are a numeric column of the data, as it stands

    def select(self, keep: Sequence[int]) -> "Controls":
        """Return the given columns, and the smooths that need no others."""
        position = {old: new for new, old in enumerate(keep)}

        def moved(columns: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(position[j] for j in columns) if position.keys() >= set(columns) else ()

        return Controls(
            self.values[:, list(keep)],
            tuple(self.names[j] for j in keep),
            tuple(self.terms[j] for j in keep),
            tuple(self.variables[j] for j in keep),
            tuple(moved(self.parents[j]) for j in keep),
            tuple(
                Smooth(s.name, moved(s.columns), s.k, moved(s.by), s.by_factor)
                for s in self.smooths
                if moved(s.columns + s.by)
            ),
            tuple(position[j] for j in self.dummies if j in position),
            tuple(position[j] for j in self.bare if j in position),
        )


@dataclass(frozen=True)
class Regressors:
    """The treatment columns, or the instruments: values = base[:, source] * modifier.

    A column a:x with x among the controls has a as its base and x as its modifier, because
    E[a x | L] = x E[a | L]. Any other column is its own base.
    """

    values: Array  # (n, k)
    names: tuple[str, ...]
    base: Array  # (n, b)
    base_names: tuple[str, ...]
    source: tuple[int, ...]
    modifier: Array | None = None  # (n, k), or None where it would be all ones

    @classmethod
    def plain(cls, values: Array, names: tuple[str, ...]) -> "Regressors":
        return cls(values, names, values, names, tuple(range(len(names))))

    def select(self, keep: Sequence[int]) -> "Regressors":
        values, names = self.values[:, list(keep)], tuple(self.names[j] for j in keep)
        if self.modifier is None:
            return Regressors.plain(values, names)
        bases = list(dict.fromkeys(self.source[j] for j in keep))
        return Regressors(
            values,
            names,
            self.base[:, bases],
            tuple(self.base_names[j] for j in bases),
            tuple(bases.index(self.source[j]) for j in keep),
            self.modifier[:, list(keep)],
        )


@dataclass(frozen=True)
class Factor:
    """A grouping of the rows."""

    name: str
    codes: Array  # (n,), with every integer from 0 to count - 1 in use
    levels: Any = None  # what the user calls each group
    # As a fixed effect: the columns whose cells are the groups, and those with a slope in each.
    columns: tuple[str, ...] = ()
    trends: Mapping[str, Array] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Time:
    """The order of the rows. A period may have many rows, and only those with some are counted."""

    name: str
    periods: Array  # (n,), from 0 to count - 1
    steps: Array  # from each period to the next: 1, or more across a gap
    unit: Factor | None = None
    hac: int | str | None = None
    times: Any = None  # what the user calls each period

    @property
    def count(self) -> int:
        return int(self.periods.max()) + 1


@dataclass(frozen=True)
class Places:
    """Where the rows are on the globe."""

    codes: Array  # (n,): each row's place
    distance: float  # in km, within which rows may depend on each other
    blocks: Factor
    half_sums: Callable[[Array], Array]  # over the places in reach, with each pair counted once


@dataclass(frozen=True)
class Ordering:
    """The periods of an event study, or the quantiles, in order."""

    name: str
    periods: tuple[Any, ...]
    columns: tuple[int | None, ...]  # each period's treatment column, or None for a reference
    start: int  # the position of the first period after the leads


@dataclass(frozen=True)
class Curve:
    """An `s()` among the treatments: the effect of a dose, or an effect that varies with it."""

    name: str
    variable: str
    basis: Callable[[Array], Array]  # from values to a row each, with a mean of 0 in the data
    columns: tuple[int, ...]  # among the treatment columns, the straight line first
    grid: Array  # values that span the middle of the data
    level: int | None  # the column of the treatment whose effect varies
    # Each R has Rθ = 0 on its columns: if it has a named shape, and if half of its knots would do.
    shapes: Mapping[str, Array]
    halving: Array | None  # None if there can be no more knots
    bins: Array  # (n,): narrow ones, of its variable
    multiplier: Array  # (n,): the rest of its term


@dataclass(frozen=True)
class Line:
    """What a formula with no bar says of its columns, which are the design's treatments."""

    terms: tuple[tuple[str, ...], ...]  # each column's, and an empty one for the intercept
    estimated: Array  # (k,): whether a column adds anything to those before it
    mean_weight: float  # as the user gave them, for statsmodels' sums of squares
    of_arrays: bool = False
    as_controls: "Design | None" = None  # every term as a control, for a search that all share


@dataclass(frozen=True)
class Design:
    """The rows used in a fit. No array here shares memory with the user's data."""

    y: Array  # (n,)
    outcome_name: str
    treatments: Regressors
    controls: Controls
    absorbed: Absorbed  # some of these are among `controls` too, so that they can interact
    rows: Array  # (n,), the positions of these rows in the user's data
    n_given: int  # the rows of the user's data, before `subset` and before any were dropped
    dropped: dict[str, int]  # counts by reason, such as "missing values"
    instruments: Regressors | None = None
    weights: Array | None = None  # (n,), positive with mean 1
    # The units that folds and tuning keep whole: one of `clusters`, or blocks of time or space.
    fold_units: Factor | None = None
    absorb: tuple[Factor, ...] = ()
    clusters: tuple[Factor, ...] = ()  # none, one or two, for the standard errors
    time: Time | None = None
    treatment_terms: tuple[str, ...] = ()
    as_written: tuple[str, ...] = ()  # the control terms that a treatment is a product of
    omitted: tuple[str, ...] = ()  # treatment terms and columns that the fixed effects absorb
    ordering: Ordering | None = None
    curves: tuple[Curve, ...] = ()
    # On the scale of the link, each (n,): those of "offset", "exposure" and the "formula".
    offsets: Mapping[str, Array] = field(default_factory=dict)
    redundant: tuple[str, ...] = ()  # instrument columns that add nothing to the others
    # The levels of each treatment in words whose reference the user has not chosen.
    unordered_arms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    groupings: tuple[Factor, ...] = ()  # `absorb`, and the factors among the controls
    numeric_ids: tuple[int, ...] | None = None  # the controls whose numbers act as labels, if known
    places: Places | None = None
    default_cluster: bool = False  # whether no keyword says how the rows depend on each other
    line: Line | None = None  # if the formula has no bar
    parts: tuple["Design", ...] = ()  # its groups of terms that can be learned, each given the rest

    @staticmethod
    def side_by_side(parts: Sequence["Design"]) -> "Design":
        """Return the design whose treatment columns are those of all the parts."""
        names = tuple(name for part in parts for name in part.treatments.names)
        values = np.hstack([part.treatments.values for part in parts])
        return replace(parts[0], treatments=Regressors.plain(values, names), ordering=None)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def offset(self) -> Array | None:
        return np.sum(list(self.offsets.values()), axis=0) if self.offsets else None

    @property
    def offset_or_zero(self) -> Array:
        return sum(self.offsets.values(), np.zeros(self.n))

    @property
    def is_plain_line(self) -> bool:
        """Whether a line's columns are the whole model, with no curves or fixed effects."""
        return bool(self.line) and not (self.absorb or self.controls.names)

    @property
    def n_units(self) -> int:
        """The number of independent units: clusters if there are any, or else rows."""
        return self.n if self.fold_units is None else self.fold_units.count

    @property
    def serial(self) -> bool:
        """Whether the standard errors allow for serial correlation, by `hac`."""
        return self.time is not None and self.time.hac is not None

    @property
    def dependent(self) -> bool:
        """Whether the standard errors allow rows to depend on each other."""
        return bool(self.clusters or self.places) or self.serial

    @property
    def groups(self) -> tuple[Factor, ...]:
        """The groupings within which the standard errors allow any dependence."""
        return (self.places.blocks,) if self.places else self.clusters

    @property
    def unit_name(self) -> str:
        """What `n_units` counts."""
        if self.fold_units is None:
            return "rows"
        return f"clusters of {self.fold_units.name}" if self.clusters else self.fold_units.name

    def as_given(self) -> "Design":
        """Leave the absorbed columns to the learners, if the learners have them all."""
        if set(self.absorbed.names) <= set(self.controls.names):
            return replace(self, absorbed=self.absorbed.select([]))
        return self

    @property
    def units(self) -> Array:
        """Each row's independent unit."""
        return np.arange(self.n) if self.fold_units is None else self.fold_units.codes

    @property
    def spanned(self) -> list[str]:
        """The columns of a line that earlier ones determine, so that their coefficient is 0."""
        names = self.treatments.names
        return [n for n, own in zip(names, self.line.estimated) if not own] if self.line else []

    @property
    def control_names(self) -> list[str]:
        """Every control column of the formula, whether it is learned or absorbed."""
        return list(dict.fromkeys(self.controls.names + self.absorbed.names))

    @property
    def control_terms(self) -> list[str]:
        """The controls as the formula writes them."""
        curved = {self.controls.terms[j]: s.name for s in self.controls.smooths for j in s.columns}
        terms = self.controls.terms + self.absorbed.terms
        return list(dict.fromkeys(curved.get(term, term) for term in terms))

    @cached_property
    def w(self) -> Array:
        """The weights, which are ones if none were given."""
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def overidentified(self) -> bool:
        return len(self.exogenous.names) > len(self.treatments.names)

    @property
    def exogenous(self) -> Regressors:
        """What the score multiplies the outcome's residual by: instruments, or else treatments."""
        return self.instruments or self.treatments
