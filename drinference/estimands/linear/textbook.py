"""The three scores that the correction is compared with."""

from functools import cached_property

import numpy as np

from ...design import Array
from ...inference import Score
from .model import LinearModel
from .nuisances import Residuals, combine


def dml_score(r: Residuals) -> Score:
    return Score.product(r.theta, r.r_a, r.r_y, r.v)


class DML(LinearModel):
    """ψ = (A - ĝ) r_Y."""

    title = "Standard DML (dml)"

    def score_of(self, r: Residuals) -> Score:
        return dml_score(r)


class PlugIn(LinearModel):
    """ψ = (A - Ā) r_Y. Without the centring, the answer would depend on the origin of A."""

    title = "Plug-in"
    caveat = "The plug-in interval ignores the learner's error. It is only for comparison."

    def score_of(self, r: Residuals) -> Score:
        z = r.z - np.mean(self.vcov.weights * r.z, axis=-1, keepdims=True)
        return Score.product(r.theta, np.broadcast_to(z, r.v.shape), r.r_y, r.v)


class Partialling(DML):
    """ψ = (A - ĝ)(Y - Out(Y) - θ(A - ĝ)), which is DML with m̂ = Out(Y) - θĝ."""

    title = "Partialling out"

    @cached_property
    def anchor(self) -> Array:
        return np.zeros(len(self.nuisances.a))

    def fitted(self, theta: Array) -> Residuals:
        fits = self.nuisances
        (z, r_a), v = fits.instruments(self.folds), fits.partialled_a(self.folds)
        thetas = np.repeat(theta[:, None], self.splits, axis=1)
        r_y = fits.partialled_y(self.folds) - combine(thetas, v)
        return Residuals(thetas, z, r_a, fits.a[:, None], v, fits.y, r_y)
