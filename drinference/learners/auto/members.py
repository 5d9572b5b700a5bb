"""The smoothers among which the default learner chooses."""

from collections.abc import Iterator

import numpy as np

from ...design import Array, Design
from ..smoothers.bases import Basis, Kernel, Lines, constant
from ..smoothers.sample import TuningSample
from ..smoothers.tuning import BasisModel, Tuned, Tuner, tuned
from ..smoothers.written import written_model
from .dense import Dense
from .network import grow
from .proposals import Proposer, best
from .pursuit import pursue
from .scan import Bins
from .screen import evidence
from .selection import Selection
from .terms import Product, Terms

OUT_OF_FOLD = 0.75  # bias reaches θ and noise does not, so a member's noise counts at about half
NEGLIGIBLE_BIAS = 0.1  # in standard errors of θ: a member that cannot remove this much is left out
LEAST_GAIN = (2, 20)  # limits of that gain in χ²: what luck can give, and 0.2 errors in a subsample
NETWORK_SHARE = 0.002  # of the χ² that selection found: the network cannot beat a closer fit
SCREEN_FROM, LEAST_EVIDENCE = 5000, 2  # rows, and χ²
MOST_SHAPED, MOST_SCALED = 30, 8  # columns in the splines and long kernel, and in the short kernel
LONG, SHORT = 0.8, 1.4  # inverse length scales, for points at a mean squared distance of 2
SPLINE_DF, MOST_INPUTS = 8, 12


class Members:
    """What the candidates for all targets share."""

    def __init__(self, design: Design, sample: TuningSample) -> None:
        self.sample, controls = sample, design.controls
        self.p = p = sample.columns.p
        self.fits_as_written = sample.are_few(range(p), lambda units: units / 2 - 1)
        # Lines cost a degree of freedom each and no bias, so all are free unless they are many.
        # The dummies of a factor stay free even then: shrinking them would leave its confounding.
        dummies = controls.dummies if self.fits_as_written else ()
        others = sorted(set(range(p)) - set(dummies))
        self.wide = not sample.are_few(others, lambda units: max(units / 20, min(10, units / 5)))
        self.dense = Dense(sample, design.n) if self.wide else None
        free = [*(dummies if self.wide else range(p)), *sample.columns.excess.values()]
        self.always: list[Basis] = [constant, Lines(free)]
        self.shapeable = [
            j for j in range(p) if not controls.parents[j] and len(sample.distinct[j]) > 1
        ]
        self.least_gain = np.clip(NEGLIGIBLE_BIAS * sample.n**0.5, *LEAST_GAIN)
        self.written = written_model(sample, controls.smooths)
        self.propose = Proposer(sample, Bins(sample), self.shapeable)
        self.centres = sample.z[:, sample.shuffled[: min(int(3.5 * sample.n**0.5), 200)]]

    def __call__(self, y: Array) -> tuple[dict[str, Tuned], dict[Product, float]]:
        """Return the candidates, cheapest first, and the χ² of each term that selection found."""
        sample, members, has_lines = self.sample, {}, not self.wide

        def plain(*free: Basis) -> Tuned:
            return tuned(sample, BasisModel(free), y)

        if self.fits_as_written:
            members["as written"] = tuned(sample, self.written, y)
        selection = Selection(self.propose, self.always, y, has_lines)
        selected = Terms(tuple(selection.terms))
        members["selection"] = plain(*self.always, selected)

        relevance = self._relevance(selection, y)
        shaped = self.shapeable
        if self.wide or len(shaped) > MOST_SHAPED:
            shaped = sorted(best(relevance, MOST_SHAPED, above=0))
        lines: list[Basis] = [*self.always, Lines(shaped)] if self.wide else self.always
        has_sums = len(shaped) > 1 and self.propose.curvable[shaped].any()
        products = [term for term in selection.terms if len(term) > 1]
        rival, gains = selection.gain_of(products), selection.gains
        families = [f for f in self._families(shaped, relevance) if self._may_add(selection, *f)]
        del selection  # it is large

        # An early curve can stand in for part of a decision tree, and keep the rest from showing.
        if any(shape.kind == "step" for term in products for shape in term):
            terms = Selection(self.propose, self.always, y, has_lines, only_steps=True).terms
            members["rules"] = plain(*self.always, Terms(tuple(terms)))

        additive = Terms(tuple(term for term in selected.terms if len(term) == 1))
        if has_sums and (curves := pursue(sample, [*lines, additive], shaped, y, rival)):
            terms = Selection(self.propose, [*lines, *curves], y, has_lines).terms
            members["projection pursuit"] = plain(*lines, *curves, Terms(tuple(terms)))

        for name, penalised in families:
            free = self.always if name == "ridge" else lines
            tune = Tuner(sample, [*free, selected, *penalised], y)
            apart = [[basis] for basis in penalised]
            if name != "s()":
                members[name] = tune(BasisModel(free, apart))
            if selected.terms:
                groups = apart if name == "s()" else [penalised]
                members[f"selection + {name}"] = tune(BasisModel([*free, selected], groups))

        # The network is slow to train, so it waits for a sign of interactions that were missed.
        losses = {name: np.mean(errors(member) ** 2) for name, member in members.items()}
        others = [loss for name, loss in losses.items() if "kernel" in name or "pursuit" in name]
        missed = sample.n * (losses["selection"] - min(others, default=np.inf))
        enough = max(self.least_gain, NETWORK_SHARE * sum(gains.values()))
        if has_sums and len(shaped) > 2 and missed > enough * losses["selection"]:
            inputs = sorted(shaped, key=lambda j: -relevance[j])[:MOST_INPUTS]
            if units := grow(sample, lines, inputs, y):
                members["network"] = plain(*lines, units)
        return members, gains

    def _families(self, shaped: list[int], relevance: Array) -> Iterator[tuple[str, list[Basis]]]:
        """Yield the penalised bases, which catch what is too spread out to be selected."""
        if self.written.groups:
            yield "s()", [basis for group in self.written.groups for basis in group]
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

    def _may_add(self, selection: Selection, name: str, penalised: list[Basis]) -> bool:
        """Say whether a family is worth tuning. The screen cannot allow for fixed effects."""
        sample = self.sample
        if sample.n < SCREEN_FROM or sample.within is not None or name in ("s()", "ridge"):
            return True
        r = selection.r / np.sqrt(selection.noise)
        return evidence(sample, penalised, selection.q, r) > LEAST_EVIDENCE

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


def errors(member: Tuned) -> Array:
    """Residuals out of fold count a member's noise in full, and those in sample credit it."""
    return OUT_OF_FOLD * member.out_of_fold + (1 - OUT_OF_FOLD) * member.in_sample
