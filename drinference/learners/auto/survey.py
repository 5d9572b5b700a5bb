"""One search for all the terms of a formula with no bar.

The outcome is searched once, on every column. A term's learner is then least squares on the lines
and on the shapes found that do not involve the term itself. That misses shapes which are faint in
both the term and the outcome, so it serves only where a quick look at many more shapes shows no
sign that any confound the term. Any other term gets a search of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...design import Array, Design
from ...folds import Folds
from ..base import Findings, Learner, Modifier, Task
from ..smoothers.bases import Basis, Lines, constant
from ..smoothers.blocks import Passes
from ..smoothers.sample import TuningSample
from ..smoothers.smoothing import SmoothingLearner
from ..smoothers.solve import submatrix, whitening
from ..smoothers.tuning import BasisModel, Smoother, tuned
from .learner import MOST_SHAPED, ROUNDS, Auto, free_lines
from .proposals import Proposer
from .scan import MIN_ROWS
from .selection import Selection
from .terms import Product, Shape, Terms, evaluate, width

# In standard errors: how far the shapes found may move a slope, and then those listed. Either may
# move it further by luck, up to so many times that. `studies/lines.py` measures what these allow.
MOST_MOVED, FOUND_LUCK = 1.0, 2.5
MOST_LEFT, LISTED_LUCK = 0.35, 1.5
MOST_CURVED = 0.25  # of what lines leave of a term: beyond it the others may determine the term
KNOTS = (0.15, 0.5, 0.85)


class Regression(NamedTuple):
    """The outcome on some treatments, given some functions of the controls."""

    left: Array  # the products of their residuals, with the outcome last
    df: int

    @property
    def spread(self) -> Array:
        return self.left[:-1, :-1] / self.df

    @property
    def slopes(self) -> Array:
        return np.linalg.solve(self.left[:-1, :-1], self.left[:-1, -1])

    @property
    def noise(self) -> float:
        return float(self.left[-1, -1] - self.slopes @ self.left[:-1, -1]) / self.df

    def gap(self, other: "Regression") -> float:
        """Return the mean square of the gap between the slopes, in these standard errors."""
        gap = other.slopes - self.slopes
        return float(gap @ self.left[:-1, :-1] @ gap) / self.noise / len(gap)


class Survey(SmoothingLearner):
    """Least squares on the shapes that the outcome shows, with every term among the controls."""

    linear = True

    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        sample, p = self.sample, self.sample.columns.p
        lines: list[Basis] = [constant, Lines(range(len(sample.z)))]
        propose = Proposer(sample, has_lines=True)
        selection = Selection(propose, lines, sample.target(task.design.y)[None])
        selection.grow(1, interacting=0)
        selection.grow(1, p, surfaces=False)
        selection.grow(ROUNDS, p)
        selection.settle()
        self.found = list(selection.rows)
        self.listed = [part for part in _list(propose) if part not in self.found]
        self.smoother = _least_squares(sample, [*lines, selection.basis])
        listed = Terms(tuple(self.listed), selection.indices)
        self._all = _least_squares(sample, [*self.smoother.bases, listed])

    @cached_property
    def _gram(self) -> Array:
        """The products of the lines, the shapes found and listed, and the outcome, in all rows."""
        design, whole = self.task.design, Folds.none(self.task.design.n)
        y = self._centred(design.y[None])[1]
        return Passes(self.task, self.sample.columns, self._all, whole).gram(y / y.std())

    @staticmethod
    def suits(task: Task) -> bool:
        """Say whether the columns are so few that their lines are free, and all pairs listed.

        With clusters, the quick look would mistake their luck for confounding and the reverse.
        """
        if task.design.fold_units:
            return False
        sample = TuningSample(task)
        return sample.shapeable.sum() <= MOST_SHAPED and free_lines(sample, task.design.controls)[1]

    def choose(self, y: Array) -> Smoother:
        return self.smoother

    def serves(self, group: Design) -> bool:
        """Say whether a group of the terms can do without a search of its own."""
        every = self.task.design.controls
        own = [j for j, term in enumerate(every.terms) if term in group.treatment_terms]
        if group.as_written or not own or not {*group.controls.names} <= {*every.names}:
            return False
        return not self._may_confound(own, {*map(every.names.index, group.controls.names)})

    def learner(self, choice: Any, task: Task) -> Learner:
        """Return the learner of a group that it serves, unless that has found units in its rows."""
        effects = task.effects
        if task.design.fold_units or effects.ids or effects.curves or effects.directions.size:
            return Auto(task)
        names = self.task.design.controls.names
        return Shared(task, self, [names.index(name) for name in task.design.controls.names])

    def _may_confound(self, treatments: list[int], controls: set[int]) -> bool:
        """Say whether shapes of the controls move the treatments' slopes, or all but fix them."""
        sample, excess = self.sample, self.sample.columns.excess
        shapes = [*self.found, *self.listed]
        owner = np.repeat(range(len(shapes)), [*map(width, shapes)])
        usable = np.array([_columns(part) <= controls for part in shapes], dtype=bool)[owner]
        lines = 1 + np.array([-1, *controls, *(excess[j] for j in controls & excess.keys())])
        found = 1 + len(sample.z) + np.flatnonzero(usable & (owner < len(self.found)))
        every = 1 + len(sample.z) + np.flatnonzero(usable)
        gram, n, targets = self._gram, sample.n_all, np.r_[1 + np.array(treatments), -1]
        rows = n - self.task.effects.count

        def regression(more: Array) -> Regression:
            columns = np.r_[lines, more]
            axes = whitening(submatrix(gram, columns), n)
            fitted = axes @ gram[np.ix_(columns, targets)]
            return Regression(submatrix(gram, targets) - fitted.T @ fitted, rows - len(axes))

        straight, shaped, rich = map(regression, (found[:0], found, every))
        if rich.df < rows / 4 or np.linalg.eigvalsh(rich.left)[0] < 1e-9 * n:
            return True
        if linalg.eigvalsh(rich.spread, straight.spread)[0] < 1 - MOST_CURVED:
            return True
        # Shapes that only the outcome follows move a slope too, by this much in mean square.
        found_luck, listed_luck = straight.noise / shaped.noise - 1, shaped.df / rich.df - 1
        if shaped.gap(straight) > max(MOST_MOVED**2, FOUND_LUCK**2 * found_luck):
            return True
        return shaped.gap(rich) > max(MOST_LEFT**2, LISTED_LUCK**2 * listed_luck)

    def modifiers(self, task: Task, places: list[int]) -> list[Modifier]:
        """Return the shapes that multiply a group's own columns in the outcome."""
        controls = self.task.design.controls
        joint = (part for part in self.found if _columns(part) - set(places))
        others = (tuple(shape for shape in part if shape.variable in places) for part in joint)
        parts = list(dict.fromkeys(filter(None, others)))
        z = self.sample.columns(controls.values) if parts else np.empty(0)
        return [
            Modifier(tuple(controls.terms[s.variable] for s in part), evaluate([part], z, {}))
            for part in parts
        ]


def _columns(part: Product) -> set[int]:
    return {shape.variable for shape in part}


def _least_squares(sample: TuningSample, bases: Sequence[Basis]) -> Smoother:
    return tuned(sample, BasisModel(bases), sample.w)


def _list(propose: Proposer) -> list[Product]:
    """Return a square, kinks and a step at each end for each column, and each pair's product."""
    shapes = []
    for j in np.flatnonzero(propose.curvable).tolist():
        x, values = propose.x[j], propose.distinct[j]
        knots = np.unique(np.quantile(x, KNOTS))
        shapes += [Shape(j, "kink", float(k)) for k in knots if values[0] < k < values[-1]]
        ends = (values[:2].mean(), values[-2:].mean())
        steps = (k for k in ends if min(np.sum(x < k), np.sum(x > k)) >= MIN_ROWS)
        shapes += [Shape(j, "square"), *(Shape(j, "step", float(k)) for k in steps)]
    lines = [Shape(j, "line") for j in np.flatnonzero(propose.shapeable).tolist()]
    return [*zip(shapes), *combinations(lines, 2)]


@dataclass(frozen=True, eq=False)
class Among:
    """A basis of all the formula's columns, for a group's controls, which stand at some places."""

    basis: Terms
    places: list[int]

    def __call__(self, z: Array) -> Array:
        every = np.zeros((self.basis.indices.shape[1], z.shape[1]))
        every[self.places] = z[: len(self.places)]
        return self.basis(every)


class Shared(SmoothingLearner):
    """Least squares on the lines and on the shapes that a survey has chosen."""

    linear = True

    def __init__(self, task: Task, survey: Survey, places: list[int]) -> None:
        super().__init__(task, "auto")
        shapes = tuple(part for part in survey.found if _columns(part) <= set(places))
        among = Among(Terms(shapes, np.empty((0, survey.sample.columns.p))), places)
        bases: list[Basis] = [constant, Lines(range(len(self.sample.z))), among]
        self.smoother, self.members = _least_squares(self.sample, bases), {"selection": 1.0}
        found = Findings(self.sample.per_unit(bases))
        self.findings = found._replace(modifiers=survey.modifiers(task, places))

    def choose(self, y: Array) -> Smoother:
        return self.smoother
