"""What the methods for the partially linear model have in common."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from ...design import Array
from ...folds import Folds
from ...inference import Adjustment, Equation, Score, root
from ...vcov import IndependentRows, Vcov
from . import steps
from .instruments import first_stage_f, hansen_j
from .nuisances import Nuisances, Residuals


class LinearModel(Equation):
    """m̂ is fitted at a first estimate of θ, the anchor, and follows a path from there."""

    title: str
    caveat = ""  # for the summary

    def __init__(self, nuisances: Nuisances, vcov: Vcov, bandwidth: Any = "cv") -> None:
        self.nuisances, self.vcov, self.bandwidth = nuisances, vcov, bandwidth
        self.design, self.splits = nuisances.design, nuisances.task.folds.splits

    @cached_property
    def folds(self) -> Folds:
        return self.nuisances.task.folds

    @abstractmethod
    def score_of(self, r: Residuals) -> Score: ...

    @cached_property
    def anchor(self) -> Array:
        """The slope of Y - Out(Y) on A - Out(A), with Z - Out(Z) as its instrument.

        The treatment learner stays out of it: if wrong, it would spoil m̂ as well.
        """
        fits, folds = self.nuisances, self.folds
        if not fits.needs_refits:
            return np.zeros(len(fits.a))
        z = fits.instruments(folds, fits.slope_learner)[1]
        score = Score.product(np.zeros(z.shape[:2]), z, fits.partialled_y(folds), fits.v(folds))
        return root(score, self.vcov).mean(axis=1)

    def fitted(self, theta: Array) -> Residuals:
        return self.nuisances.residuals(theta, self.folds)

    @cached_property
    def residuals(self) -> Residuals:
        """The residuals at the anchor."""
        return self.fitted(self.anchor)

    @property
    def unexplained(self) -> Residuals:
        """What the model with one effect for all rows leaves, at the anchor."""
        return self.residuals

    @property
    def instruments(self) -> Array:
        """What the score multiplies r_Y by, before any correction."""
        return self.residuals.r_a

    @cached_property
    def weights(self) -> Array | float:
        """What each row's score counts for, besides any weight that the user gave it."""
        return 1.0

    @cached_property
    def first_stage_f(self) -> Array:
        z = self.nuisances.r_z(self.folds) if self.design.overidentified else self.instruments
        # An instrument's score sums to zero in the one cluster that has it, whatever its noise.
        local = self.nuisances.has_local_instruments
        vcov = IndependentRows(self.design.w) if local else self.vcov
        return first_stage_f(z, self.residuals.v, vcov)

    def hansen_j(self, theta: Array) -> float:
        r = self.residuals.at(theta[:, None])
        return hansen_j(self.nuisances.r_z(self.folds), r.r_y, r.v, self)

    @cached_property
    def widenings(self) -> list[steps.Widening]:
        if not self.design.overidentified:
            return []
        return list(filter(None, [steps.fitted_instruments(self.first_stage_f.min(), self.folds)]))

    @property
    def inflation(self) -> float:
        return 1 + sum(step.variance for step in self.widenings)

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        return tuple(step.adjustment for step in self.widenings)

    def start(self) -> Array:
        return self.residuals.theta

    def uncorrected(self) -> Array:
        """Return the estimate without G and M, from these same fits."""
        r, z = self.residuals, self.instruments * self.weights
        return root(Score.product(r.theta, z, r.r_y, r.v), self.vcov).mean(axis=1)

    def score(self, theta: Array) -> Score:
        return self.score_of(self.residuals.at(theta))

    def noise(self, theta: Array) -> float:
        r, shift = self.residuals, theta.mean(axis=1) - self.residuals.theta.mean(axis=1)
        r_y = r.r_y.mean(axis=0) - shift @ r.v.mean(axis=1)
        return float(np.mean(self.design.w * r_y**2))

    def refitted_score(self, value: Array) -> Score:
        """Return the score at θ = value, with the learners fitted as if that were true."""
        return self.score_of(self.fitted(value))
