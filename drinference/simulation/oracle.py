"""The benchmark that no learner can beat: double machine learning with the true g and m."""

import numpy as np

from ..design import Array, Design
from ..effects import Effects
from ..estimands.linear.instruments import first_stage
from ..inference import Estimand, Estimate, Score, referred, score_test, solve
from ..sampling import Folds, sampling_of
from .draw import Draw


class Oracle(Estimand):
    """It has the same rows, weights, clusters and fixed effects as a fit."""

    splits = 1

    def __init__(self, draw: Draw, design: Design, truth: Array) -> None:
        self.design, effects = design, Effects(design)
        self.inverts_by_default = bool(design.instruments) and len(truth) == 1
        self.sampling, self.truth = sampling_of(design, effects), truth[:, None]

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
        return solve(self, self.sampling)

    def score_test(self, value: Array) -> tuple[float, float]:
        found = score_test(self.null_score(value), self.sampling, self)
        return referred(found, len(value), self.sampling.df)

    def start(self) -> Array:
        return self.truth

    def score(self, theta: Array) -> Score:
        r_y = self.error - np.tensordot((theta - self.truth)[:, 0], self.v, 1)
        return Score.product(theta, self.r_a, r_y, self.v)

    def null_score(self, value: Array) -> Score:
        return self.score(value[:, None])
