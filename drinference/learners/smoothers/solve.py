"""Penalised least squares from Gram matrices. The target is the last row and column of each."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ...design import Array

RANK_TOLERANCE = 1e-11  # of a function's sum of squares
UNSEEN = 0.01  # the share of the information on a direction below which training says nothing
MAX_ROUNDS = 25


def submatrix(grams: Array, keep: Array) -> Array:
    return grams.take(keep, axis=-2).take(keep, axis=-1)


def independent(gram: Array, n: float) -> Array:
    """Return the positions of a largest independent set of functions, each of size about 1."""
    diagonal = np.diag(gram)
    present = np.flatnonzero(diagonal > RANK_TOLERANCE * n)
    if not len(present):
        return present
    scale = np.sqrt(diagonal[present])
    correlation = submatrix(gram, present) / np.outer(scale, scale)
    _, order, rank, _ = lapack.dpstrf(correlation, tol=RANK_TOLERANCE * len(present))
    return np.sort(present[order[:rank] - 1])


def orthonormal(functions: Array, n: float) -> Array:
    """Return orthonormal functions with the same span."""
    gram = functions @ functions.T
    keep = independent(gram, n)
    mixing = np.zeros((len(keep), len(functions)))
    if len(keep):
        factor = lapack.dpotrf(submatrix(gram, keep), lower=True)[0]
        mixing[:, keep] = lapack.dtrtri(factor, lower=True)[0]
    return mixing @ functions


def least_squares(gram: Array, n: float) -> tuple[Array, float, int]:
    """Return coefficients, the residual sum of squares and the rank."""
    keep = independent(gram[:-1, :-1], n)
    beta = np.zeros(len(gram) - 1)
    if len(keep):
        beta[keep] = lapack.dposv(submatrix(gram, keep), gram[keep, -1])[1]
    return beta, float(gram[-1, -1] - beta @ gram[:-1, -1]), len(keep)


def fold_coefficients(grams: Array, training: Array, penalty: Array, n: float) -> Array:
    """Return each fit's coefficients, (fits, m), from the Gram matrices of the cells of rows.

    `training` marks the cells that train each fit.
    """
    total, penalised = grams.sum(axis=0), penalty.diagonal() > 0
    unpenalised = np.flatnonzero(~penalised)
    keep = np.r_[
        unpenalised[independent(submatrix(total, unpenalised), n)], np.flatnonzero(penalised)
    ]
    betas = np.zeros((len(training), len(penalty)))
    if not len(keep):
        return betas
    if len(keep) < len(penalty):
        grams, total = (submatrix(each, np.r_[keep, -1]) for each in (grams, total))
        penalty = submatrix(penalty, keep)
    free = len(keep) - penalised.sum()
    pivots = lapack.dpotrf(total[:free, :free])[0].diagonal()
    for beta, cells in zip(betas, training):
        gram = np.tensordot(cells.astype(float), grams, 1)
        system = gram[:-1, :-1] + penalty
        factor, solution, failed = lapack.dposv(system.T, gram[:-1, -1], overwrite_a=True)
        # The product of the pivots' ratios is a lower bound on the least share that is seen.
        seen = 0 if failed else np.prod(factor.diagonal()[:free] / pivots) ** 2
        if failed or seen < UNSEEN and _misses_some(total[:free, :free], gram[:free, :free]):
            gram += _unseen_part(total[:free, :free], total - gram)
            solution = linalg.lu_solve(linalg.lu_factor(gram[:-1, :-1] + penalty), gram[:-1, -1])
        beta[keep] = solution
    return betas


def _misses_some(total: Array, training: Array) -> bool:
    return lapack.dpotrf(training - UNSEEN * total)[1] != 0


def _unseen_part(total: Array, own: Array) -> Array:
    """Return what the other rows say about free directions that the training rows miss.

    Those are a small box, say, or a far outlier. Given this part, the fit absorbs their few rows
    as OLS does, where a blind guess would leave their confounding in both residuals.
    """
    free = len(total)
    share, directions = linalg.eigh(own[:free, :free], total)
    unseen = share > 1 - UNSEEN
    products = own[:, :free] @ (directions[:, unseen] / np.sqrt(share[unseen]))
    return products @ products.T


def marginal_likelihood(gram: Array, roughness: list[Array], n: float) -> Array:
    """Return the penalty matrix, Σ λ_b roughness_b, for penalised blocks after the free functions.

    This is the iteration of MacKay and of Fellner and Schall, λ ← σ² edf / β' roughness β, whose
    fixed point maximises the restricted likelihood.
    """
    sizes = np.array([len(block) for block in roughness])
    first, starts = len(gram) - 1 - sizes.sum(), sizes.cumsum() - sizes
    free = independent(gram[:first, :first], n)
    rest = gram[first:, first:].copy()
    if len(free):
        cross = gram[free, first:]
        rest -= cross.T @ lapack.dposv(submatrix(gram, free), cross)[1]
    # In these coordinates every roughness is the identity.
    for start, block in zip(starts, roughness):
        if np.count_nonzero(block) > len(block):
            whitening = lapack.dtrtri(lapack.dpotrf(block, lower=True)[0], lower=True)[0]
            span = slice(start, start + len(block))
            rest[span] = whitening @ rest[span]
            rest[:, span] = rest[:, span] @ whitening.T
    energy = np.add.reduceat(rest.diagonal()[:-1].clip(0), starts) + 1e-6 * n
    # Below this a penalty would be lost in the rounding of the Gram matrix.
    floor = 1e-10 * np.add.reduceat(gram.diagonal()[first:-1], starts) + 1e-12 * n
    penalties, edf = np.maximum(4 * energy / n, floor), np.full(len(sizes), np.inf)
    for _ in range(MAX_ROUNDS):
        system = rest[:-1, :-1] + np.diag(np.repeat(penalties, sizes))
        factor, beta, _ = lapack.dposv(system.T, rest[:-1, -1], overwrite_a=True)
        inverse = np.triu(lapack.dtrtri(factor, overwrite_c=True)[0])
        variance = np.add.reduceat(np.einsum("ij,ij->i", inverse, inverse), starts)
        size = np.add.reduceat(beta**2, starts)
        previous, edf = edf, np.maximum(sizes - penalties * variance, 1e-9)
        if edf.sum() > (n - len(free)) / 2:
            # In a small sample the likelihood may prefer to interpolate, which predicts badly.
            floor = 2 * penalties
        elif (abs(edf - previous) < 0.15 + 0.03 * edf).all():
            break
        rss = max(rest[-1, -1] - beta @ rest[:-1, -1] - penalties @ size, 0)
        noise = rss / max(n - len(free) - edf.sum(), 1)
        penalties = np.clip(noise * edf / (size + 1e-200), floor, floor + 1e3 * energy)
    blocks = [penalty * block for penalty, block in zip(penalties, roughness)]
    return linalg.block_diag(np.zeros((first, first)), *blocks)
