"""The default learner: a stack of linear smoothers, some of which choose their own basis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..design import Array
from .base import Task
from .bases import Basis, Kernel, Lines, constant
from .dense import Dense
from .proposals import Proposer, best
from .pursuit import pursue
from .scan import Bins
from .selection import Selection
from .smoothing import Mixture, SmoothingLearner
from .stack import convex_weights
from .terms import Terms
from .tuning import Tuned, Tuner
from .written import written_model

# Penalties that predict best leave a bias that is shared by ĝ and m̂, and so reaches θ. Noise does
# not, so the final fits are rougher than the ones that earned the weights.
UNDERSMOOTHING = 4
OUT_OF_FOLD = 0.75  # for the same reason, the weights count a member's noise at about half
NEGLIGIBLE_BIAS = 0.1  # in standard errors of θ: a member that cannot remove this much is left out
LEAST_GAIN = (2, 20)  # limits of that gain in χ²: what luck can give, and 0.2 errors in a subsample
MOST_SHAPED, MOST_SCALED = 30, 8  # columns in the splines and long kernel, and in the short kernel
LONG, SHORT = 0.8, 1.4  # inverse length scales, for points at a mean squared distance of 2
SPLINE_DF = 8


class Auto(SmoothingLearner):
    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        sample, controls = self.sample, task.design.controls
        self.p = p = sample.columns.p
        # Lines cost a degree of freedom each and no bias, so all are free unless they are many.
        # Those that are constant within clusters must be few beside the clusters too.
        counts = [(p, sample.dof), sample.cluster_level(sample.z[:p])]
        self.wide = any(lines > max(units / 20, min(10, units / 5)) for lines, units in counts)
        self.fits_as_written = all(lines < units / 2 for lines, units in counts)
        self.dense = Dense(sample, task.design.n) if self.wide else None
        self.always: list[Basis] = [constant, Lines(range(p if self.wide else 0, len(sample.z)))]
        self.shapeable = [
            j for j in range(p) if not controls.parents[j] and len(sample.distinct[j]) > 1
        ]
        self.written = written_model(sample, controls.smooths)
        self.propose = Proposer(sample, Bins(sample), self.shapeable)
        self.centres = sample.z[:, sample.shuffled[: min(int(3.5 * sample.n**0.5), 200)]]

    def choose(self, y: Array) -> Mixture:
        tuned = dict(self._members(y))
        # Residuals out of fold count a member's noise in full, and those in sample credit it.
        blended = [OUT_OF_FOLD * out + (1 - OUT_OF_FOLD) * own for _, out, own in tuned.values()]
        least_gain = np.clip(NEGLIGIBLE_BIAS * self.sample.n**0.5, *LEAST_GAIN)
        weights = convex_weights(np.stack(blended), least_gain)
        mixture = {}
        for weight, (name, (smoother, *_)) in zip(weights.tolist(), tuned.items()):
            if weight and self.dense and name.endswith("ridge"):
                mixture[name] = weight, self.dense.relaxed(smoother, weight, UNDERSMOOTHING)
            elif weight:
                mixture[name] = weight, replace(smoother, penalty=smoother.penalty / UNDERSMOOTHING)
        return mixture

    def _members(self, y: Array) -> Iterator[tuple[str, Tuned]]:
        """Yield the candidates, cheapest first."""
        sample = self.sample

        def tuned(free: list[Basis], penalised: list[Basis]) -> Tuned:
            return Tuner(sample, free + penalised, y)(free, penalised)

        if self.fits_as_written:
            yield "as written", tuned(*self.written)
        selection = Selection(self.propose, self.always, y, has_lines=not self.wide)
        selected = Terms(tuple(selection.terms))
        yield "selection", tuned([*self.always, selected], [])

        relevance = self._relevance(selection, y)
        shaped = self.shapeable
        if self.wide or len(shaped) > MOST_SHAPED:
            shaped = sorted(best(relevance, MOST_SHAPED, above=0))
        lines: list[Basis] = [*self.always, Lines(shaped)] if self.wide else self.always
        if len(shaped) > 1 and self.propose.curvable[shaped].any():
            products = [term for term in selection.terms if len(term) > 1]
            additive: list[Basis] = [
                *lines,
                Terms(tuple(term for term in selection.terms if len(term) == 1)),
            ]
            if curves := pursue(sample, additive, shaped, y, selection.gain_of(products)):
                more = Selection(self.propose, [*lines, *curves], y, has_lines=not self.wide)
                yield "projection pursuit", tuned([*lines, *curves, Terms(tuple(more.terms))], [])

        del selection  # it is large
        for name, penalised in self._families(shaped, relevance):
            free = self.always if name == "ridge" else lines
            tune = Tuner(sample, [*free, selected, *penalised], y)
            if name != "s()":
                yield name, tune(free, penalised)
            if selected.terms:
                yield (
                    f"selection + {name}",
                    tune([*free, selected], penalised, shared=name != "s()"),
                )

    def _families(self, shaped: list[int], relevance: Array) -> Iterator[tuple[str, list[Basis]]]:
        """Yield the penalised bases, which catch what is too spread out to be selected."""
        if self.written[1]:
            yield "s()", self.written[1]
        if self.dense:
            yield "ridge", [self.dense.basis]
        if curved := [j for j in shaped if self.propose.curvable[j]]:
            yield "splines", [self.sample.curve(j, SPLINE_DF, penalised=True) for j in curved]
        if len(shaped) > 1:
            scales = np.full(len(shaped), LONG / np.sqrt(len(shaped)))
            yield "long kernel", [Kernel(shaped, scales, self.centres)]
        if len(scaled := best(relevance, MOST_SCALED, above=0)) > 1:
            shares = np.sqrt(relevance[scaled])
            scales = SHORT * np.sqrt(shares / shares.sum())
            yield "short kernel", [Kernel(scaled, scales, self.centres)]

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
