"""Penalised least squares from Gram matrices. The target is the last row and column of each."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..design import Array

RANK_TOLERANCE = 1e-11  # of a function's sum of squares
UNSEEN = 0.01  # the share of the information on a direction below which training says nothing
MAX_ROUNDS = 25


def independent(gram: Array, n: float) -> Array:
    """Return the positions of a largest independent set of functions, each of size about 1."""
    diagonal = np.diag(gram)
    present = np.flatnonzero(diagonal > RANK_TOLERANCE * n)
    if not len(present):
        return present
    scale = np.sqrt(diagonal[present])
    correlation = gram[np.ix_(present, present)] / np.outer(scale, scale)
    _, order, rank, _ = lapack.dpstrf(correlation, tol=RANK_TOLERANCE * len(present))
    return np.sort(present[order[:rank] - 1])


def least_squares(gram: Array, n: float) -> tuple[Array, float, int]:
    """Return coefficients, the residual sum of squares and the rank."""
    keep = independent(gram[:-1, :-1], n)
    beta = np.zeros(len(gram) - 1)
    if len(keep):
        beta[keep] = lapack.dposv(gram[np.ix_(keep, keep)], gram[keep, -1])[1]
    return beta, float(gram[-1, -1] - beta @ gram[:-1, -1]), len(keep)


def fold_coefficients(grams: Array, penalty: Array, n: float) -> Array:
    """Return each fold's coefficients, (folds, m), fitted on the other folds.

    A training Gram matrix is the total less the fold's own. A single fold is fitted on itself.
    """
    total = grams.sum(axis=0)
    free = np.flatnonzero(penalty == 0)
    keep = np.r_[free[independent(total[np.ix_(free, free)], n)], np.flatnonzero(penalty)]
    betas = np.zeros((len(grams), len(penalty)))
    if not len(keep):
        return betas
    if len(keep) < len(penalty):
        grams = grams[np.ix_(range(len(grams)), np.r_[keep, -1], np.r_[keep, -1])]
        total = grams.sum(axis=0)
    system, right = total[:-1, :-1] + np.diag(penalty[keep]), total[:-1, -1]
    factor, betas[:, keep], _ = lapack.dposv(system, right)
    if len(grams) == 1:
        return betas
    for beta, own in zip(betas, grams):
        training = system - own[:-1, :-1]
        part, solution, failed = lapack.dposv(training.T, right - own[:-1, -1], overwrite_a=True)
        if failed or (part.diagonal() ** 2 < 5 * UNSEEN * factor.diagonal() ** 2).any():
            solution = _with_unseen(system, right, own)
        beta[keep] = solution
    return betas


def _with_unseen(system: Array, right: Array, own: Array) -> Array:
    """Solve where the training folds miss a direction, such as a rare level or a far outlier.

    That direction is fitted on all rows. Its few rows then drop out as they do in OLS, where a
    blind guess would leave their confounding in both residuals.
    """
    share, directions = linalg.eigh(system - own[:-1, :-1], system)
    seen = share > UNSEEN
    training = directions.T @ (right - own[:-1, -1]) / np.where(seen, share, 1)
    return directions @ np.where(seen, training, directions.T @ right)


def marginal_likelihood(gram: Array, sizes: list[int], n: float) -> tuple[Array, Array]:
    """Return a penalty and the effective degrees of freedom for each penalised block.

    The blocks, of the given sizes, follow the free functions. This is the iteration of MacKay and
    of Fellner and Schall, λ ← σ² edf / |β|², whose fixed point maximises the restricted likelihood.
    """
    first = len(gram) - 1 - sum(sizes)
    free = independent(gram[:first, :first], n)
    rest = gram[first:, first:]
    if len(free):
        cross = gram[free, first:]
        rest = rest - cross.T @ lapack.dposv(gram[np.ix_(free, free)], cross)[1]
    starts = np.cumsum([0, *sizes[:-1]])
    energy = np.add.reduceat(np.diag(gram)[first:-1], starts) + RANK_TOLERANCE * n
    penalties, edf = energy / n, np.full(len(sizes), np.inf)
    for _ in range(MAX_ROUNDS):
        system = rest[:-1, :-1] + np.diag(np.repeat(penalties, sizes))
        factor, beta, _ = lapack.dposv(system.T, rest[:-1, -1], overwrite_a=True)
        variance = (np.triu(lapack.dtrtri(factor, overwrite_c=True)[0]) ** 2).sum(axis=1)
        size = np.add.reduceat(beta**2, starts)
        previous, edf = edf, np.maximum(sizes - penalties * np.add.reduceat(variance, starts), 1e-9)
        if (abs(edf - previous) < 0.1 + 0.02 * edf).all():
            break
        rss = max(rest[-1, -1] - beta @ rest[:-1, -1] - penalties @ size, 0)
        noise = rss / max(n - len(free) - edf.sum(), 1)
        penalties = np.clip(noise * edf / (size + 1e-300), 1e-11 * energy, 1e6 * energy)
    return penalties, edf
