"""The benchmark that no learner can beat: double machine learning with the true g and m."""

import numpy as np

from ..design import Array, Design
from ..estimands.linear.instruments import first_stage
from ..fixed_effects import FixedEffects
from ..folds import Folds
from ..inference import Equation, Estimate, Score, estimated, referred, score_statistic
from ..vcov import vcov_of
from .draw import Draw


class Oracle(Equation):
    """It has the same rows, weights, clusters and fixed effects as a fit."""

    splits = 1

    def __init__(self, draw: Draw, design: Design, truth: Array) -> None:
        self.design, effects = design, FixedEffects(design)
        self.inverts_by_default = bool(design.instruments) and len(truth) == 1
        self.vcov, self.truth = vcov_of(design, effects), truth[:, None]

        def residuals(values: Array, means: Array) -> Array:
            return effects.remove((values - means[design.rows].reshape(design.n, -1)).T)[:, None]

        self.error = effects.remove(draw.noise[design.rows])
        if draw.influence is not None:
            z, self.error, v = draw.influence(truth)
            self.r_a, self.v = z.reshape(-1, 1, design.n), v.reshape(-1, 1, design.n)
            return
        self.v = residuals(design.treatments.values, draw.g)
        self.r_a = self.v if draw.g_z is None else residuals(design.exogenous.values, draw.g_z)
        if design.overidentified:
            whole = Folds.none(design.n)
            (self.r_a,) = first_stage(self.r_a, self.v, whole, design.w, self.r_a)

    @property
    def estimate(self) -> Estimate:
        return estimated(self.solved())

    def score_test(self, value: Array) -> tuple[float, float]:
        found = score_statistic([self.summed(self.score(value[:, None]))], self.vcov)
        return referred(found, len(value), self.vcov.df)

    def start(self) -> Array:
        return self.truth

    def score(self, theta: Array) -> Score:
        r_y = self.error - np.tensordot((theta - self.truth)[:, 0], self.v, 1)
        return Score.product(theta, self.r_a, r_y, self.v)
