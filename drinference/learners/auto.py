"""The default learner: a stack of linear smoothers, some of which choose their own basis."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..design import Array
from .base import Task
from .bases import Basis, Kernel, Lines, constant
from .proposals import Proposer, best
from .pursuit import pursue
from .sample import Smoother
from .scan import Bins
from .selection import Selection
from .smoothing import Mixture, SmoothingLearner
from .stack import convex_weights
from .terms import Terms
from .written import written_model

# Penalties that predict best leave a bias that is shared by ĝ and m̂, and so reaches θ. Noise does
# not, so the final fits are rougher than the ones that earned the weights.
UNDERSMOOTHING = 4
MOST_SHAPED, MOST_SCALED = 30, 8  # columns in the splines and long kernel, and in the short kernel
LONG, SHORT = 0.8, 1.4  # inverse length scales, for points at a mean squared distance of 2
SPLINE_DF = 8

Member = tuple[str, list[Basis], list[Basis]]  # its name, free functions and penalised functions


class Auto(SmoothingLearner):
    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        sample, controls = self.sample, task.design.controls
        self.p = p = sample.columns.p
        # Lines cost a degree of freedom each and no bias, so all are free unless they are many.
        self.wide = p > max(sample.dof / 20, min(10, sample.dof / 5))
        self.always: list[Basis] = [constant, Lines(range(p if self.wide else 0, len(sample.z)))]
        self.shapeable = [
            j for j in range(p) if not controls.parents[j] and len(sample.distinct[j]) > 1
        ]
        self.written = written_model(sample, controls.smooths)
        self.propose = Proposer(sample, Bins(sample), self.shapeable)
        self.centres = sample.z[:, sample.shuffled[: min(int(3.5 * sample.n**0.5), 200)]]

    def limits(self, target: Array) -> tuple[float, float]:
        """Keep the predictions of a binary target between its two values."""
        low, high = target.min(), target.max()
        binary = ((target == low) | (target == high)).all() and self.task.within is None
        return (low, high) if binary else (-np.inf, np.inf)

    def choose(self, y: Array) -> Mixture:
        tuned = {name: self.sample.tune(y, *model) for name, *model in self._members(y)}
        weights = convex_weights(np.stack([residuals for _, residuals in tuned.values()]))
        return {
            name: (float(weight), Smoother(smoother.bases, smoother.penalty / UNDERSMOOTHING))
            for weight, (name, (smoother, _)) in zip(weights, tuned.items())
        }

    def _members(self, y: Array) -> Iterator[Member]:
        """Yield the candidates, cheapest first."""
        sample = self.sample
        if self.p < sample.dof / 2:
            yield "as written", *self.written
        selection = Selection(self.propose, self.always, y, has_lines=not self.wide)
        selected = [*self.always, Terms(tuple(selection.terms))]
        if selection.terms or self.wide:
            yield "selection", selected, []
        if self.wide:
            yield "ridge", self.always, [self._ridge]
            if selection.terms:
                yield "selection + ridge", selected, [self._ridge]

        relevance = self._relevance(selection, y)
        shaped = self.shapeable
        if self.wide or len(shaped) > MOST_SHAPED:
            shaped = sorted(best(relevance, MOST_SHAPED, above=0))
        lines = [*self.always, Lines(shaped)] if self.wide else self.always
        smooths = self.written[1]
        if smooths and selection.terms:
            yield "selection + s()", selected, smooths
        if curved := [j for j in shaped if self.propose.curvable[j]]:
            yield "splines", lines, [sample.curve(j, SPLINE_DF, penalised=True) for j in curved]
        if len(shaped) > 1:
            if curved and (curves := pursue(sample, lines, shaped, y, selection.net_gain)):
                more = Selection(self.propose, [*lines, *curves], y, has_lines=not self.wide)
                yield "projection pursuit", [*lines, *curves, Terms(tuple(more.terms))], []
            scales = np.full(len(shaped), LONG / np.sqrt(len(shaped)))
            yield "long kernel", lines, [Kernel(shaped, scales, self.centres)]
        if len(scaled := best(relevance, MOST_SCALED, above=0)) > 1:
            shares = np.sqrt(relevance[scaled])
            kernel = Kernel(scaled, SHORT * np.sqrt(shares / shares.sum()), self.centres)
            yield "short kernel", lines, [kernel]
            if selection.terms:
                yield "selection + kernel", selected, [kernel]

    def _relevance(self, selection: Selection, y: Array) -> Array:
        """Return the χ² that each column earns in the selected model, beyond what noise would."""
        chi2 = np.zeros(self.p)
        for term, gain in selection.gains.items():
            chi2[[shape.column for shape in term]] += gain
        if not self.wide:
            lines = selection.base[1 : 1 + self.p]
            gram = lines @ lines.T + 1e-3 * self.sample.n * np.eye(self.p)
            chi2 += np.linalg.solve(gram, lines @ y) ** 2 * np.diag(gram) / selection.noise
        return np.where(self.propose.shapeable, chi2 - 4, 0)

    @cached_property
    def _ridge(self) -> Basis:
        """All the columns, or if they outnumber the rows their principal components."""
        if self.p <= self.sample.n:
            return Lines(range(self.p))
        return Lines(
            range(self.p), np.linalg.svd(self.sample.z[: self.p], full_matrices=False)[0].T
        )
