"""The model of the untreated outcome in a long table: fixed effects, and learned controls."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...design import Array, Design, crossed
from ...fixed_effects import FixedEffects
from ...folds import make_folds
from ...learners import Auto, Learner, Task, make_learner
from ...options import Options
from ..learner_fit import LearnerFit
from ..setup import Tools

# A treated row stays in the table with so slight a weight that it moves no fit, but gets one.
SLIGHT = 1e-8


class Untreated:
    """It is fitted on the untreated rows. Its folds keep the clusters whole."""

    def __init__(
        self, design: Design, treated: Array, cells: Array, options: Options, tools: Tools
    ) -> None:
        """`cells` numbers the sets of rows whose effects are likely to be alike."""
        self.treated, effects = treated, FixedEffects(design, search=False)
        weights = design.w * np.where(treated, SLIGHT, 1)
        self.weights = weights = weights / weights.mean()
        folds = make_folds(design, options.folds, options.repeats, options.random_state)
        own = effects.reweighted(weights)
        self.task = Task(own.design, own, folds, options.random_state, tools.workers)
        self.plain = replace(self.task, design=design, effects=effects)

        # The search sees all rows, for the shapes that go with the treatment, but not the effects.
        cells, gaps = crossed(cells, 1 * treated), own.remove(design.y)
        y = design.y - treated * (np.bincount(cells, gaps) / np.bincount(cells))[cells]
        searched = replace(self.plain, design=replace(design, y=y))

        def made(choice: object) -> Learner:
            if isinstance(choice, str) and choice == "auto" and design.controls.names:
                return Auto(searched).trained_in(self.task)
            return make_learner(choice, self.task)

        first, second = options.learners
        outcome = made(first)
        balancing = outcome if second is first or second == first else made(second)
        if not balancing.linear:  # only least squares can balance its terms
            balancing = made("auto" if balancing.flexible else "ols")
        self.learners = outcome, balancing

    @cached_property
    def imputed(self) -> Array:
        """Mark the treated rows whose fixed effects the untreated rows show.

        Any other takes up part of its own outcome, however slight its weight.
        """
        probe = self.treated * np.random.default_rng(0).uniform(1, 2, len(self.treated))
        return self.treated & (abs(probe - self.task.effects.remove(probe)) < SLIGHT**0.5 * 10)

    def _left(self, learner: Learner, targets: Array) -> Array:
        net, name = self.task.effects.remove(targets), self.task.design.outcome_name
        if self.task.design.controls.names:
            for row, fit in zip(
                net, learner.crossfit_all(targets, [name] * len(net), self.task.folds)
            ):
                row -= fit.predictions.mean(axis=0)
        return net

    @cached_property
    def residual(self) -> Array:
        """The outcome less its fit, which in a treated row is the effect and the noise."""
        outcome, balancing = self.learners
        left = self._left(outcome, self.task.design.y[None])
        # The weights will balance the other learner's terms, so those need not count as noise.
        return (left if balancing is outcome else self._left(balancing, left))[0]

    def balanced(self, omega: Array) -> Array:
        """Change some weights in the untreated rows, until their sum with any term is zero.

        That takes the fit's own error out of ω'residual, to first order.
        """
        for learner in dict.fromkeys(each for each in self.learners if each.linear):
            omega = self._left(learner, omega / self.weights) * self.weights
        return omega

    @property
    def fit(self) -> LearnerFit:
        design, rows = self.task.design, ~self.treated
        y, w = self.task.effects.remove(design.y)[rows], self.weights[rows]
        left = self.residual[None, rows]
        found = LearnerFit.of(
            "outcome", design.outcome_name, self.learners[0], y, left, w / w.mean()
        )
        return found._replace(residuals=self.residual[None])
