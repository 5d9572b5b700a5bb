"""The default learner: it chooses among linear smoothers, and fits the chosen ones together."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..design import Array
from .base import Learned, Task
from .bases import Basis
from .members import Members, errors
from .smoothing import Mixture, SmoothingLearner
from .stack import convex_weights
from .surface import main_surface
from .terms import Terms
from .tuning import Model, Tuned, tuned

# Penalties that predict best leave a bias that is shared by ĝ and m̂, and so reaches θ. Noise does
# not, so the final fits are rougher than the ones that earned the weights.
UNDERSMOOTHING = 4
WIDE_GAIN = 6  # in χ²
JOINT_LOSS = 1.05  # a joint fit may predict this much worse, which adds 2.5% to an interval
MISSED_PER_FOUND = 0.4  # squared bias per parameter, about as simulations of hard shapes show
MISSED_PER_SIGNAL = 0.1  # but where the controls predict little, little can be missed

Stack = dict[str, tuple[float, Tuned]]


class Auto(SmoothingLearner):
    def __init__(self, task: Task) -> None:
        super().__init__(task, "auto")
        self.members = Members(task.design, self.sample)

    def crossfit(self, target: Array, label: str) -> Learned:
        design, y = self.task.design, self.sample.target(target)
        members, gains = self.members(y)
        mixture = self._undersmoothed(self._joined(self._stack(members), y))
        fit = partial(self._crossfit, mixture=mixture)
        learned = replace(fit(target), again=fit)
        if self.members.wide:
            return replace(learned, surface=main_surface(gains, 0, self.sample, design.n))
        # Where a search has found many shapes, it has missed others that were just too faint.
        found = max(learned.df_share - (self.members.p + 1) / design.n, 0)
        y = self.task.demean(target)
        signal = max(y.var() / (np.var(y - learned.predictions) + 1e-300) - 1, 0)
        bias = min(MISSED_PER_FOUND * found, MISSED_PER_SIGNAL * signal)
        mixes = any("kernel" in name or "network" in name for name in learned.members)
        surface = main_surface(gains, found * design.n_units if mixes else 0, self.sample, design.n)
        return replace(learned, bias=bias, surface=surface)

    def choose(self, y: Array) -> Mixture:
        """Return the members to average for new rows, where noise costs as much as bias."""
        return self._undersmoothed(self._stack(self.members(y)[0]))

    def _stack(self, members: dict[str, Tuned]) -> Stack:
        if not self.members.fits_as_written:
            # So wide a ridge can fit noise in sample at no cost, so it must earn its place outside.
            losses = {name: m.out_of_fold @ m.out_of_fold for name, m in members.items()}
            bar = losses["selection"] * (1 - WIDE_GAIN / self.sample.n)
            members = {k: m for k, m in members.items() if not _is_ridge(k) or losses[k] < bar}
        residuals = np.stack([errors(member) for member in members.values()])
        weights = convex_weights(residuals, self.members.least_gain)
        return {name: (w, members[name]) for name, w in zip(members, weights.tolist()) if w}

    def _undersmoothed(self, stack: Stack) -> Mixture:
        mixture, dense = {}, self.members.dense
        for name, (weight, member) in stack.items():
            smoother = member.smoother
            if dense and _is_ridge(name):
                mixture[name] = weight, dense.relaxed(smoother, weight, UNDERSMOOTHING)
            else:
                mixture[name] = weight, replace(smoother, penalty=smoother.penalty / UNDERSMOOTHING)
        return mixture

    def _joined(self, stack: Stack, y: Array) -> Stack:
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


def _is_ridge(name: str) -> bool:
    return name.endswith("ridge")


def _union(models: list[Model]) -> Model:
    """Return the model that has every basis of some models, once."""
    free = list(dict.fromkeys(basis for model in models for basis in model.free))
    terms = dict.fromkeys(term for f in free if isinstance(f, Terms) for term in f.terms)
    groups: list[list[Basis]] = []
    for group in (group for model in models for group in model.groups):
        if new := [basis for basis in group if not any(basis in known for known in groups)]:
            groups.append(new)
    return Model([*(f for f in free if not isinstance(f, Terms)), Terms(tuple(terms))], groups)
