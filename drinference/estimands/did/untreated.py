"""The model of the untreated outcome in a long table: fixed effects, and learned controls."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...design import Array, Design, crossed
from ...fixed_effects import FixedEffects
from ...folds import Folds, make_folds
from ...learners import Auto, Learner, Task, make_learner
from ...options import Options
from ..learner_fit import LearnerFit
from ..setup import Tools

# A treated row stays in the table with a slight weight, so that it gets a fit but moves none. It is
# below the solver's tolerance, or a term that only treated rows have would take their effect.
SLIGHT = 1e-14
PRIOR_ROWS = 1.0  # what all the treated count for where shapes are learned, to hold those in place
PROBING = 1e-8  # a weight that is above the tolerance of the fixed effects


def gaps(design: Design, treated: Array, effects: FixedEffects) -> Array:
    """Return the outcome less the fixed effects that the untreated rows show."""
    return effects.reweighted(design.w * np.where(treated, SLIGHT, 1)).remove(design.y)


class Untreated:
    """It is fitted on the untreated rows. Its folds keep the clusters whole."""

    def __init__(
        self, design: Design, treated: Array, cells: Array, options: Options, tools: Tools
    ) -> None:
        """`cells` numbers the sets of rows whose effects are likely to be alike."""
        self.treated, effects = treated, FixedEffects(design, search=False)
        # The learners see the outcome less a first guess at the effects.
        left, cells = gaps(design, treated, effects), crossed(cells, 1 * treated)
        self._guess = treated * (np.bincount(cells, left) / np.bincount(cells))[cells]
        searches = design.controls.names and any(each == "auto" for each in options.learners)
        weights = design.w * np.where(
            treated, PRIOR_ROWS / treated.sum() if searches else SLIGHT, 1
        )
        self.weights = weights = weights / weights.mean()
        folds = make_folds(design, options.folds, options.repeats, options.random_state)
        self.plain = Task(design, effects, folds, options.random_state, tools.workers)
        # The search counts all rows alike, to find the shapes that go with the treatment.
        searched = replace(self.plain, design=replace(design, y=design.y - self._guess))
        own = replace(searched.design, weights=weights)
        self.task = replace(searched, design=own, effects=effects.reweighted(weights))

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
        effects = self.plain.effects.reweighted(np.where(self.treated, PROBING, 1))
        probe = self.treated * np.random.default_rng(0).uniform(1, 2, len(self.treated))
        return self.treated & (abs(probe - effects.remove(probe)) < 10 * PROBING**0.5)

    def _left(self, learner: Learner, targets: Array, folds: Folds) -> Array:
        net, name = self.task.effects.remove(targets), self.task.design.outcome_name
        if self.task.design.controls.names:
            for row, fit in zip(net, learner.crossfit_all(targets, [name] * len(net), folds)):
                row -= fit.predictions.mean(axis=0)
        return net

    @cached_property
    def residual(self) -> Array:
        """The outcome less its fit, which in a treated row is the effect and the noise."""
        (outcome, balancing), folds = self.learners, self.task.folds
        left = self._left(outcome, self.task.design.y[None], folds)
        # The weights will balance the other learner's terms, so those need not count as noise.
        return (
            self._guess + (left if balancing is outcome else self._left(balancing, left, folds))[0]
        )

    def balanced(self, omega: Array) -> Array:
        """Change some weights in the untreated rows, until their sum with any term is zero.

        That takes the fit's own error out of ω'residual, to first order. The weights read no
        outcome, so they are fitted on all the rows, which balances the terms exactly.
        """
        whole = Folds.none(len(self.weights))
        for learner in dict.fromkeys(each for each in self.learners if each.linear):
            omega = self._left(learner, omega / self.weights, whole) * self.weights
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
