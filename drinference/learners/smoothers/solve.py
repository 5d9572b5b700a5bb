"""Penalised least squares from Gram matrices. The targets are the last rows and columns of each."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ...design import Array

RANK_TOLERANCE = 1e-11  # of a function's sum of squares
# The share of the information on a direction below which training only guesses at it. With 0.01,
# wild guesses lengthen intervals by a third on 30 rows. With 0.2, they cover 0.92 on 100 rows.
UNSEEN = 0.1
MAX_ROUNDS = 25


def submatrix(grams: Array, keep: Array) -> Array:
    return grams.take(keep, axis=-2).take(keep, axis=-1)


def independent(gram: Array, n: float) -> Array:
    """Return the positions of a largest independent set of functions, each of size about 1."""
    diagonal = np.diag(gram)
    present = np.flatnonzero(diagonal > RANK_TOLERANCE * n)
    if not len(present):
        return present
    # Equal diagonals would leave the pivots to rounding, so the earlier function wins a tie.
    scale = np.sqrt(diagonal[present]) * (1 + 1e-9 * np.arange(len(present)))
    correlation = submatrix(gram, present) / np.outer(scale, scale)
    _, order, rank, _ = lapack.dpstrf(correlation, tol=RANK_TOLERANCE * len(present))
    return np.sort(present[order[:rank] - 1])


def whitening(gram: Array, n: float) -> Array:
    """Return the combinations of some functions that are orthonormal and have the same span."""
    keep = independent(gram, n)
    mixing = np.zeros((len(keep), len(gram)))
    if len(keep):
        factor = lapack.dpotrf(submatrix(gram, keep), lower=True)[0]
        mixing[:, keep] = lapack.dtrtri(factor, lower=True)[0]
    return mixing


def orthonormal(functions: Array, n: float) -> Array:
    return whitening(functions @ functions.T, n) @ functions


def fold_coefficients(grams: Array, training: Array, penalty: Array, n: float) -> Array:
    """Return coefficients, (targets, fits, m), from the Gram matrices of the cells of rows.

    `training` marks the cells that train each fit.
    """
    total, penalised, m = grams.sum(axis=0), penalty.diagonal() > 0, len(penalty)
    unpenalised = np.flatnonzero(~penalised)
    keep = np.r_[
        unpenalised[independent(submatrix(total, unpenalised), n)], np.flatnonzero(penalised)
    ]
    betas = np.zeros((len(total) - m, len(training), m))
    if not (size := len(keep)):
        return betas
    wanted = np.r_[keep, m : len(total)]
    if moved := not np.array_equal(keep, range(m)):
        total, penalty = submatrix(total, wanted), submatrix(penalty, keep)
    free = size - penalised.sum()
    least = UNSEEN * total[:free, :free]
    for fit, cells in enumerate(training):
        first, *others = np.flatnonzero(cells)
        gram = grams[first].copy()
        for cell in others:
            gram += grams[cell]
        gram = submatrix(gram, wanted) if moved else gram
        if lapack.dpotrf((gram[:free, :free] - least).T, overwrite_a=True, clean=False)[1]:
            # The training rows miss some direction: a small box, say, or a far outlier. A share of
            # the other rows then fits it as OLS does, where a guess would leave its confounding.
            gram = gram + UNSEEN * (total - gram)
        system = gram[:size, :size] + penalty
        _, solution, failed = lapack.dposv(system.T, gram[:size, size:])
        solution = np.linalg.solve(system, gram[:size, size:]) if failed else solution
        betas[:, fit, keep] = solution.T
    return betas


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
