"""The learner "lasso": linear in the standardised columns, with a cross-validated penalty."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from ...design import Array
from .bases import Lines, constant
from .smoothing import SmoothingLearner
from .tuning import Smoother, by_fold

PENALTIES = 25


class Lasso(SmoothingLearner):
    flexible = False

    def choose(self, y: Array) -> Smoother:
        sample = self.sample
        p, bases = len(sample.z), (constant, Lines(range(len(sample.z))))
        grams = np.stack([part @ part.T for part in by_fold(sample, bases, y)])
        total = grams.sum(axis=0)
        largest = abs(total[1:-1, -1]).max() / sample.n + 1e-12
        alphas = largest * np.geomspace(1, 1e-3 if 2 * p < sample.n else 2e-2, PENALTIES)
        loss = np.zeros(PENALTIES)
        for own in grams:
            betas = _path(total - own, alphas * sample.n * (1 - 1 / len(grams)))
            loss += np.einsum("ia,ia->a", betas, own[:-1, :-1] @ betas - 2 * own[:-1, -1:])
        # A penalty should shrink as 1 / √n, so it is carried over from the sample in that way.
        alpha = alphas[loss.argmin()] * np.sqrt(sample.n / self.task.design.n)
        return Sparse(bases, np.zeros((p + 1, p + 1)), alpha)


@dataclass(frozen=True)
class Sparse(Smoother):
    alpha: float  # the penalty per row, for a target with a mean square of 1

    def coefficients(self, grams: Array, training: Array, n: int) -> Array:
        # `alpha` was tuned on four fifths of the rows, and the noise that it must outweigh grows
        # as the root of their number.
        penalties = self.alpha * np.sqrt(grams[:, -1, -1].sum() * n * 0.8 * training.mean(axis=1))
        trained = (np.tensordot(cells.astype(float), grams, 1) for cells in training)
        return np.hstack([_path(g, penalty[None]) for g, penalty in zip(trained, penalties)]).T[
            None
        ]


def _path(gram: Array, penalties: Array) -> Array:
    """Minimise |y - Xβ|² / 2 + penalty |β|₁, with a free intercept first: (m, penalties)."""
    # Under fixed effects the intercept is already gone.
    means = gram[0, 1:] / gram[0, 0] if gram[0, 0] > 1e-6 else np.zeros(len(gram) - 1)
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], means)
    # Any matrix with this Gram matrix has the same lasso as the data, and this one is small.
    unit = np.r_[np.ones(len(centred) - 1), np.sqrt(max(centred[-1, -1], 0)) or 1]
    factor, order, rank, _ = lapack.dpstrf(centred / np.outer(unit, unit))
    data = np.asfortranarray(np.triu(factor[: max(rank, 1)])[:, np.argsort(order)] * unit)
    with warnings.catch_warnings():
        # The least penalties may not converge. Cross-validation then passes over them.
        warnings.simplefilter("ignore", ConvergenceWarning)
        alphas = penalties / len(data)
        slopes = lasso_path(
            data[:, :-1], data[:, -1], alphas=alphas, precompute=False, check_input=False
        )[1]
    return np.vstack([means[-1] - means[:-1] @ slopes, slopes])
