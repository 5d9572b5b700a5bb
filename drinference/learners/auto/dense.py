"""The bias that a ridge on many columns leaves in θ."""

import numpy as np

from ..smoothers.bases import Lines
from ..smoothers.sample import TuningSample

TOLERATED = 0.5  # standard errors of θ, if ĝ and m̂ were to shrink in just the same direction
WORTHWHILE = 0.9  # halving the penalty must leave no more than this share of the bias


class Dense:
    def __init__(self, sample: TuningSample) -> None:
        p, n, self.sample = sample.columns.p, sample.n_all, sample
        # Columns that outnumber the rows span no more than their principal components.
        axes = np.linalg.svd(sample.z[:p], full_matrices=False)[0].T if p > sample.n else None
        self.basis = Lines(range(p), axes)
        x, held_out = sample.clean(self.basis(sample.z)), sample.folds[0]
        own = x[:, held_out] @ x[:, held_out].T
        information, directions = np.linalg.eigh(x @ x.T - own)
        self.information = information.clip(0) * n / sample.n
        self.variance = np.einsum("ij,ij->j", directions, own @ directions) / held_out.stop
        self.limit = TOLERATED / np.sqrt(n)

    def per_unit(self, penalty: float) -> float:
        """Return the ridge's effective number of coefficients for each unit."""
        spent = np.mean(self.information / (self.information + penalty))
        return float(spent * self.sample.per_unit([self.basis]))

    def relaxed(self, penalty: float, prior: float) -> tuple[float, float]:
        """Halve a penalty until its bias is tolerable or stuck. Return it, and the excess bias.

        `prior` is the variance of the coefficients over that of the noise.
        """

        def bias(penalty: float) -> float:
            return prior * float(self.variance @ (1 + self.information / penalty) ** -2.0)

        while bias(penalty) > self.limit and bias(penalty / 2) < WORTHWHILE * bias(penalty):
            penalty /= 2
        return penalty, max(bias(penalty) - self.limit, 0)
