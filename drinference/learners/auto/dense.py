"""Ridge on many columns, and the bias that its shrinkage leaves in θ."""

from dataclasses import replace

import numpy as np

from ..smoothers.bases import Lines
from ..smoothers.sample import TuningSample
from ..smoothers.tuning import Smoother

TOLERATED = 0.5  # standard errors of θ, if ĝ and m̂ were to shrink in just the same direction
WORTHWHILE = 0.9  # halving the penalty must leave no more than this share of the bias


class Dense:
    def __init__(self, sample: TuningSample, n: int) -> None:
        p = sample.columns.p
        # Columns that outnumber the rows span no more than their principal components.
        axes = np.linalg.svd(sample.z[:p], full_matrices=False)[0].T if p > sample.n else None
        self.basis = Lines(range(p), axes)
        x, held_out = sample.clean(self.basis(sample.z)), sample.folds[0]
        own = x[:, held_out] @ x[:, held_out].T
        information, directions = np.linalg.eigh(x @ x.T - own)
        self.information = information.clip(0) * n / sample.n
        self.variance = np.einsum("ij,ij->j", directions, own @ directions) / held_out.stop
        self.limit = TOLERATED / np.sqrt(n)

    def effective_share(self, smoother: Smoother) -> float:
        """Return the share of its coefficients that a ridge, in effect, spends."""
        return float(np.mean(self.information / (self.information + smoother.penalty[-1, -1])))

    def relaxed(self, smoother: Smoother, weight: float, least: float) -> Smoother:
        """Divide a ridge's penalty by `least` or more, until its bias is tolerable or stuck."""
        tuned = smoother.penalty[-1, -1]

        def bias(factor: float) -> float:
            # The tuned penalty is σ² over the variance of the coefficients, so this is per σ².
            missed = 1 / (1 + self.information * factor / tuned)
            return float(self.variance @ missed**2 / tuned)

        factor = least
        while weight * bias(factor) > self.limit and bias(2 * factor) < WORTHWHILE * bias(factor):
            factor *= 2
        excess = max(bias(factor) - self.limit / weight, 0)
        return replace(smoother, penalty=smoother.penalty / factor, bias=excess)
