"""One search for all the terms of a formula with no bar.

The outcome is searched once, on every column. A term's learner then takes the shapes that do not
involve the term itself, and adds those of a fixed list that the term needs. What both sides still
miss biases its slope by about √(share × misses) standard errors, times their correlation: `share`
is the part of the term's variance that the list explains, and `misses` the outcome's χ² that no
shared shape can hold. Where that is not small, the term gets a search of its own.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ...design import Array
from ..base import Findings, Learner, Modifier, Task
from ..smoothers.bases import Basis, Lines, constant, stacked
from ..smoothers.smoothing import SmoothingLearner
from ..smoothers.solve import whitening
from ..smoothers.tuning import Smoother
from .dense import Dense
from .learner import MOST_SHAPED, Auto
from .ridges import Remainder
from .scan import MIN_ROWS
from .selection import PRICE, Selection
from .terms import Product, Shape, Terms, evaluate, width

UNSEEN = 10  # in χ²: what a shape can hold and still be missed by the search
MOST_RISK = 2.0  # of share × misses. `studies/lines.py` measures it
KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
MOST_ADDED, ROWS_PER_ADDED = 20, 15


class Survey(Auto):
    """The default learner of the outcome, with every term of the formula among its controls."""

    def _targets(self) -> Array:
        return self.sample.target(self.outcome)[None]

    def _add_ridge(self, remainder: Remainder) -> Findings:
        remainder.offer("ridge", [Dense(self.sample).basis], expected=True)
        return Findings()

    def _conclude(self, selection: Selection, remainder: Remainder, ridge: Findings) -> None:
        sample, p = self.sample, self.p
        self.found = [part for part in selection.rows if _columns(part) <= set(range(p))]
        in_indices = sum(gain.sum() for term, gain in selection.gains if max(_columns(term)) >= p)
        in_ridges = np.sum(selection.r**2) - np.sum(remainder.r**2)
        # A fit that spends k functions on a rough shape misses detail in proportion to k.
        held = sum(map(width, self.found)) + in_indices + in_ridges
        self.misses = UNSEEN + held * sample.n_all / sample.n
        self.shares = not self.wide and selection.propose.shapeable.sum() <= MOST_SHAPED
        self.listed = [] if not self.shares else _list(selection)
        self.listed = [part for part in self.listed if part not in self.found]
        shapes = evaluate([*self.found, *self.listed], sample.z[:p], {})
        self._functions = sample.clean(np.vstack([constant(sample.z), sample.z, shapes]))
        self._gram = self._functions @ self._functions.T

    def learner(self, choice: Any, task: Task) -> Learner:
        """Return the default learner for one group of the terms."""
        names, own, effects = self.task.design.controls.names, task.design, task.effects
        same_rows = own.fold_units is self.task.design.fold_units
        plain = not (effects.ids or effects.curves or effects.directions.size or own.as_written)
        if self.shares and same_rows and plain and {*own.controls.names} <= {*names}:
            places = [names.index(name) for name in own.controls.names]
            added, share = self._added(own.treatments.values.T, set(places))
            if share * self.misses < MOST_RISK:
                return Shared(task, self, places, added)
        return Auto(task)

    def _added(self, treatments: Array, controls: set[int]) -> tuple[list[Product], float]:
        """Return the listed shapes that some treatments need, and the share that those explain."""
        sample, start = self.sample, 1 + len(self.sample.z)
        lines = [*controls, *(e for j, e in sample.columns.excess.items() if j in controls)]
        shared = np.repeat([_columns(f) <= controls for f in self.found], [*map(width, self.found)])
        base = np.r_[0, 1 + np.array(lines, int), start + np.flatnonzero(shared)]
        offered = [j for j, part in enumerate(self.listed) if _columns(part) <= controls]
        pool = start + len(shared) + np.array(offered, int)

        # The targets are taken net of the base, with the outcome last and net of the treatments.
        targets = np.array([sample.target(each) for each in (*treatments, self.outcome)])
        axes = whitening(self._gram[np.ix_(base, base)], sample.n)
        r = targets - targets @ self._functions[base].T @ axes.T @ axes @ self._functions[base]
        r = whitening(r @ r.T, sample.n) @ r
        overlap = axes @ self._gram[np.ix_(base, pool)]
        gram = self._gram[np.ix_(pool, pool)] - overlap.T @ overlap
        sizes, products = self._gram[pool, pool], (self._functions @ r.T)[pool]
        # Rows in clusters count for fewer.
        effect = 1 if sample.units is None else np.sum(sample.by_cluster(r) ** 2, axis=1).clip(1)
        units = np.broadcast_to((sample.dof - len(axes)) / effect, len(r))

        chosen, explained = list[int](), np.zeros(len(r))
        price = 2 * np.log(len(pool) + 1) + len(r) + PRICE
        for _ in range(min(MOST_ADDED, sample.dof // ROWS_PER_ADDED, len(pool))):
            gains = products**2 / (gram.diagonal() + 1e-6 * sizes + 1e-12)[:, None]
            if (chi2 := gains @ (units / (1.001 - explained)))[j := int(chi2.argmax())] < price:
                break
            chosen, explained = [*chosen, offered[j]], explained + gains[j]
            slopes = gram[j] / gram[j, j]
            products, gram = (
                products - np.outer(slopes, products[j]),
                gram - np.outer(slopes, gram[j]),
            )
        # Shapes too faint to choose may add up, beyond two standard errors of their χ².
        rest = whitening(gram / np.sqrt(np.outer(sizes, sizes) + 1e-300), 1e4)
        faint = np.sum((rest @ (products / np.sqrt(sizes + 1e-300)[:, None])) ** 2, axis=0)
        luck = (1 - explained) * (len(rest) + 2 * (2 * len(rest)) ** 0.5) / units
        shares = explained + np.maximum(faint - luck, 0)
        return [self.listed[j] for j in chosen], float(shares[:-1].max(initial=0))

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


def _list(selection: Selection) -> list[Product]:
    """Return a square, kinks and a step at each end for each column, and each pair's product."""
    propose, shapes = selection.propose, []
    p = selection.indices.shape[1]
    for j in np.flatnonzero(propose.curvable[:p]).tolist():
        x, values = propose.x[j], propose.distinct[j]
        knots = np.unique(np.quantile(x, KNOTS))
        shapes += [Shape(j, "kink", float(k)) for k in knots if values[0] < k < values[-1]]
        ends = (values[:2].mean(), values[-2:].mean())
        steps = (k for k in ends if min(np.sum(x < k), np.sum(x > k)) >= MIN_ROWS)
        shapes += [Shape(j, "square"), *(Shape(j, "step", float(k)) for k in steps)]
    lines = [Shape(j, "line") for j in np.flatnonzero(propose.shapeable[:p]).tolist()]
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

    def __init__(self, task: Task, survey: Survey, places: list[int], added: list[Product]) -> None:
        super().__init__(task, "auto")
        shapes = [*(part for part in survey.found if _columns(part) <= set(places)), *added]
        bases: list[Basis] = [constant, Lines(range(len(self.sample.z)))]
        if shapes:
            bases.append(Among(Terms(tuple(shapes), np.empty((0, survey.p))), places))
        size = len(stacked(bases, self.sample.z[:, :1]))
        self.smoother, self.members = (
            Smoother(tuple(bases), np.zeros((size, size))),
            {"survey": 1.0},
        )
        found = Findings(self.sample.per_unit(bases))
        self.findings = found._replace(modifiers=survey.modifiers(task, places))

    def choose(self, y: Array) -> Smoother:
        return self.smoother
