"""More instruments than treatments: their best combination, their strength and their agreement."""

import numpy as np
from scipy import optimize

from ...design import Array
from ...folds import Folds, leave_one_out
from ...inference import Equation, moments, statistic
from ...vcov import Vcov

# A share of all rows' information. It only rescales the combination, unless some instrument is all
# but absent from the training rows, whose slope it then keeps from being a wild guess.
RIDGE = 0.05

IN_ONE_FOLD = 0.9  # of an instrument's information


def are_local(z: Array, folds: Folds) -> bool:
    """Say whether most instruments vary in one fold alone, as those of one cluster each do.

    Other folds then cannot show their slopes, as for the judges of a court that is held out.
    """
    basis, labels = np.linalg.qr(z.T)[0], folds.labels[0]
    parts = (basis[labels == fold] for fold in range(folds.count))
    local = sum(np.sum(np.linalg.eigvalsh(part.T @ part) > IN_ONE_FOLD) for part in parts)
    return bool(2 * local > len(z))


def first_stage(r_z: Array, v: Array, folds: Folds, w: Array, *columns: Array) -> list[Array]:
    """Combine some (L, fits, n) `columns` by the slopes of v on r_z, into (k, fits, n) each.

    The slopes come from the other folds. Those of two-stage least squares would fit a row's own
    noise, which many instruments turn into a bias.
    """
    combined = [np.empty(v.shape) for _ in columns]
    columns, count = np.broadcast_arrays(*columns, r_z)[:-1], len(r_z)
    for fit, labels in enumerate(folds.labels.repeat(folds.copies, axis=0)):
        rows = [np.flatnonzero(labels == fold) for fold in range(folds.count)]
        both = np.vstack([r_z[:, fit], v[:, fit]]) * np.sqrt(w)
        grams = np.stack([(part := both[:, own]) @ part.T for own in rows])
        prior = RIDGE * grams.sum(axis=0)[:count, :count]
        for own, gram in zip(rows, np.tensordot(leave_one_out(folds.count), grams, 1)):
            slopes = np.linalg.solve(gram[:count, :count] + prior, gram[:count, count:])
            for out, each in zip(combined, columns):
                out[:, fit, own] = slopes.T @ each[:, fit, own]
    return combined


def first_stage_f(z: Array, v: Array, vcov: Vcov) -> Array:
    """For each treatment column, the effective F of Montiel Olea and Pflueger (2013).

    That is what the instruments explain, over what noise alone would let them. It is taken of the
    part that the other columns' first stages leave, after Sanderson and Windmeijer (2016), so two
    columns cannot share one instrument.
    """

    def products(first: Array, second: Array) -> Array:
        return np.einsum("isn,jsn->ij", vcov.weights * first, second, optimize=True)

    z = np.tensordot(np.linalg.inv(np.linalg.cholesky(products(z, z))), z, 1)
    slopes, strengths = products(z, v), []
    error = v - np.tensordot(slopes.T, z, 1)
    for j in range(len(v)):
        order = [*range(j), *range(j + 1, len(v)), j]
        axes, triangle = np.linalg.qr(slopes[:, order], mode="complete")
        alone = np.linalg.solve(triangle[: len(v)], np.eye(len(v))[-1])
        scores = np.tensordot(axes[:, len(v) - 1 :].T, z, 1) * np.tensordot(alone, error[order], 1)
        # With `alone`, what the instruments explain sums to 1 over all the replicates.
        noise = np.trace(moments(scores, vcov)[1]) * z.shape[1] ** 2
        strengths.append(1 / max(noise, 1e-300))
    return np.array(strengths)


def hansen_j(z: Array, r_y: Array, v: Array, equation: Equation) -> float:
    """Return the least that the joint statistic of all the instruments' scores is at any θ.

    The covariance moves with θ, as in continuously updated GMM. Held at a first estimate, it would
    reject too often where the instruments are weak.
    """
    sides = np.concatenate([r_y[None], v])
    sides /= sides.std(axis=(1, 2), keepdims=True)
    rows = (sides[:, None] * z).reshape(-1, *r_y.shape)
    total, cov = moments(rows, equation.vcov, equation.splits, equation.inflation)
    total, cov = total.reshape(len(sides), -1), cov.reshape((len(sides), len(z)) * 2)

    def at(mix: Array) -> float:
        """Test that a mix of r_Y and v, which is r_Y at some θ, is unrelated to the instruments."""
        return statistic(mix @ total, np.einsum("i,iajb,j->ab", mix, cov, mix))

    return min(optimize.minimize(at, start).fun for start in np.eye(len(sides)))
