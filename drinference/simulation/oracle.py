"""The benchmark that no learner can beat: double machine learning with the true g and m."""

import numpy as np

from ..core.groups import Groups
from ..core.inference import Estimate, Inference
from ..core.scores import Residuals
from ..design import Array, Design
from ..within import Within
from .draw import Draw


class Oracle:
    """It answers as a `Fit` does, with the same rows, weights, clusters and fixed effects."""

    def __init__(self, draw: Draw, design: Design, truth: Array) -> None:
        within = Within(design.absorb, design.w) if design.absorb else None

        def columns(values: Array) -> Array:
            values = values.reshape(design.n, -1)
            return (values if within is None else within(values)).T[:, None]

        rows, clusters = design.rows, design.cluster.codes if design.cluster else None
        d, m, noise = columns(draw.g[rows]), columns(draw.m[rows])[0], columns(draw.noise[rows])[0]
        g = d if draw.g_z is None else columns(draw.g_z[rows])
        v, r_a = columns(design.treatments.values) - d, columns(design.exogenous.values) - g
        partialled_y = noise + truth @ v[:, 0]
        self.residuals = Residuals(truth[:, None], g, r_a, d, v, m, noise, partialled_y, v)
        self.inference = Inference(Groups.of(np.zeros((1, design.n), int), design.w, clusters))

    def estimate_by(self, method: str) -> Estimate:
        return self.inference.solve(method, self.residuals)

    def score_test(self, value: Array, method: str) -> tuple[float, float]:
        moved = self.residuals.moved(value[:, None] - self.residuals.theta)
        return self.inference.test(self.inference.score(method, moved).psi)
