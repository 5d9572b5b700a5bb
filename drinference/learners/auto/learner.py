"""The default learner: it chooses among linear smoothers, and fits the chosen ones together."""

from dataclasses import replace

import numpy as np

from ...design import Array
from ..base import Predictor, Task
from ..smoothers.bases import Basis
from ..smoothers.smoothing import Choice, Mixture, SmoothingLearner
from ..smoothers.tuning import BasisModel, Tuned, tuned
from ..stack import convex_weights
from .members import Members, errors
from .surface import main_surface
from .terms import Terms

# Penalties that predict best leave a bias that is shared by ĝ and m̂, and so reaches θ. Noise does
# not, so the final fits are rougher than the ones that earned the weights.
UNDERSMOOTHING = 4
WIDE_GAIN = 6  # in χ²
JOINT_LOSS = 1.05  # a joint fit may predict this much worse, which adds 2.5% to an interval

Weighted = dict[str, tuple[float, Tuned]]


class Auto(SmoothingLearner):
    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        self.members = Members(task.design, self.sample)

    def choose(self, y: Array) -> Choice:
        members, gains = self.members(y)
        stack, sample = self._joined(self._stack(members), y), self.sample
        free = sum(w * sample.per_unit(member.model.free) for w, member in stack.values())
        mixture, dense, n = self._undersmoothed(stack), self.members.dense, self.task.design.n
        for name, (weight, smoother) in mixture.items():
            if dense and _is_ridge(name):
                free += weight * dense.effective_share(smoother) * sample.per_unit([dense.basis])
        parameters = 0.0
        if not self.members.wide and any("kernel" in k or "network" in k for k in stack):
            parameters = _parameters(stack) * sample.n - self.members.p - 1
        surface = main_surface(gains, parameters, sample, n)
        return Choice(mixture, free, surface)

    def predictor(self, target: Array, label: str) -> Predictor:
        """Average the members, because for a new row noise costs as much as bias."""
        members = self.members(self.sample.target(target))[0]
        return self.mixture_predictor(target, self._undersmoothed(self._stack(members)))

    def _stack(self, members: dict[str, Tuned]) -> Weighted:
        if not self.members.fits_as_written:
            # So wide a ridge can fit noise in sample at no cost, so it must earn its place outside.
            losses = {name: m.out_of_fold @ m.out_of_fold for name, m in members.items()}
            bar = losses["selection"] * (1 - WIDE_GAIN / self.sample.n)
            members = {k: m for k, m in members.items() if not _is_ridge(k) or losses[k] < bar}
        residuals = np.stack([errors(member) for member in members.values()])
        weights = convex_weights(residuals, self.members.least_gain)
        return {name: (w, members[name]) for name, w in zip(members, weights.tolist()) if w}

    def _undersmoothed(self, stack: Weighted) -> Mixture:
        mixture, dense = {}, self.members.dense
        for name, (weight, member) in stack.items():
            smoother = member.smoother
            if dense and _is_ridge(name):
                mixture[name] = weight, dense.relaxed(smoother, weight, UNDERSMOOTHING)
            else:
                mixture[name] = weight, replace(smoother, penalty=smoother.penalty / UNDERSMOOTHING)
        return mixture

    def _joined(self, stack: Weighted, y: Array) -> Weighted:
        """Fit the members as one model, unless that adds much noise.

        An average keeps only part of a shape that one member alone has found, and so shrinks it.
        """
        if len(stack) == 1 or any(map(_is_ridge, stack)):
            return stack
        joint = tuned(self.sample, _union([member.model for _, member in stack.values()]), y)
        averaged = np.sum([weight * member.out_of_fold for weight, member in stack.values()], 0)
        if joint.out_of_fold @ joint.out_of_fold > JOINT_LOSS * averaged @ averaged:
            return stack
        parts = dict.fromkeys(part for name in stack for part in name.split(" + "))
        return {" + ".join(sorted(parts, key=lambda part: part != "selection")): (1.0, joint)}


def _parameters(stack: Weighted) -> float:
    """Return the d effective parameters a row that shrink residuals by 1 - d in sample.

    They grow by as much out of sample. Absolute values resist outliers.
    """
    inside = sum(w * abs(member.in_sample).mean() for w, member in stack.values())
    outside = sum(w * abs(member.out_of_fold).mean() for w, member in stack.values())
    return float(1 - inside / (outside + 1e-300))


def _is_ridge(name: str) -> bool:
    return name.endswith("ridge")


def _union(models: list[BasisModel]) -> BasisModel:
    """Return the model that has every basis of some models, once."""
    free = list(dict.fromkeys(basis for model in models for basis in model.free))
    terms = dict.fromkeys(term for f in free if isinstance(f, Terms) for term in f.terms)
    groups: list[list[Basis]] = []
    for group in (group for model in models for group in model.groups):
        if new := [basis for basis in group if not any(basis in known for known in groups)]:
            groups.append(new)
    return BasisModel([*(f for f in free if not isinstance(f, Terms)), Terms(tuple(terms))], groups)
