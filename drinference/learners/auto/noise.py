"""How much a new term would gain from noise alone, when rows are unequal or come in clusters.

Terms are chosen on all rows, so this is what keeps a few loud rows or clusters from each winning
a term of their own.
"""

import numpy as np

from ...design import Array
from ..smoothers.sample import TuningSample
from ..smoothers.solve import orthonormal


def robust_chi2(sample: TuningSample, model: Array, r: Array, q: Array) -> float:
    """Return the gain of new directions q over their noise. `model` and q are orthonormal."""
    coefficients = q @ r
    scores, leverage = q * (r - coefficients @ q), np.einsum("ij,ij->j", q, q)
    if sample.units is not None:
        scores = sample.by_cluster(scores)
        leverage = sample.by_cluster(leverage[None])[0] / len(q)
    jackknife = np.sum((scores / np.maximum(1 - leverage, 0.05)) ** 2) / len(q)
    # The jackknife sees no noise in a cluster that the term fits exactly. This one does.
    shared = 0.0 if sample.units is None else r @ r / sample.dof * _moulton(sample, model, r, q)
    chi2 = float(coefficients @ coefficients / (max(jackknife, shared) + 1e-300))
    if sample.units is None and not sample.weighted:
        return chi2
    # If a few heavy units carry the term, its noise is a guess. This turns their F into a χ².
    df = np.sqrt(len(q)) * max(leverage.sum() ** 2 / (leverage @ leverage) - 1, 0.1)
    return float(df * np.log1p(chi2 / df))


def design_effect(sample: TuningSample, model: Array, r: Array, x: Array) -> float:
    """Return how many rows are worth one independent row, for a smooth function of columns x."""
    if sample.units is None and not sample.weighted:
        return 1.0
    q = orthonormal(sample.clean(x), sample.n)
    if not len(q):
        return 1.0
    # The scores see errors that drift within clusters, which a common shift does not describe.
    scores = q * r if sample.units is None else sample.by_cluster(q * r)
    effect = float(np.sum(scores**2) / len(q) / (r @ r / sample.dof + 1e-300))
    return max(effect, 1.0 if sample.units is None else _moulton(sample, model, r, q))


def _moulton(sample: TuningSample, model: Array, r: Array, q: Array) -> float:
    """Return Moulton's factor: how much clustered errors raise the noise in the directions q."""
    root_w = sample.root_w
    size = sample.by_cluster(sample.w[None])[0]
    # A cluster's residual is too small by as much as the model has already fitted its mean.
    fitted = (sample.by_cluster(model * root_w) ** 2).sum(axis=0) / size
    between = np.sum(sample.by_cluster(r[None] * root_w)[0] ** 2 / size)
    within = max(r @ r - between, 0) / max(sample.n - len(size), 1)
    free = np.maximum(1 - fitted, 0.01)
    common = max(between - within * free.sum(), 0) / (free @ size)
    on_clusters = np.sum(sample.by_cluster(q * root_w) ** 2) / len(q)
    return max(float((within + common * on_clusters) / (r @ r / sample.dof + 1e-300)), 1.0)
