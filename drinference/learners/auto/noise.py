"""How much a new term would gain from noise alone, when rows are unequal or come in clusters.

Terms are chosen on all folds, so this is what keeps a few loud rows or clusters from each winning
a term of their own.
"""

from typing import Any

import numpy as np

from ...design import Array
from .span import Span


class Noise:
    """The noise of the residuals r, (targets, n), that a model leaves."""

    def __init__(self, model: Span, r: Array) -> None:
        self.sample = sample = model.sample
        if sample.units is None:
            return
        # Moulton's model: each cluster's rows have a common shift, and noise of their own.
        size = sample.by_cluster(sample.w[None])[0]
        # A cluster's residual is too small by as much as the model has already fitted its mean.
        sums = model.mixing @ sample.by_cluster(model.functions * sample.root_w)
        fitted = (sums**2).sum(axis=0) / size
        free, total = np.maximum(1 - fitted, 0.01), (r * r).sum(axis=1) + 1e-30
        between = (sample.by_cluster(r * sample.root_w) ** 2 / size).sum(axis=1)
        own = np.maximum(total - between, 0) / max(sample.n - len(size), 1)
        common = np.maximum(between - own * free.sum(), 0) / (free @ size)
        self.own, self.common = (share * sample.dof / total for share in (own, common))

    def variance(self, q: Array, r: Array, left: Array | None = None, leverage: Any = 0) -> Array:
        """Return the variance of r's coefficient on each orthonormal function, (targets, len(q)).

        It is a sandwich, or given what the functions leave and their leverage, a jackknife.
        """
        sample, left = self.sample, r if left is None else left
        if sample.units is None:
            return (left / (1 - leverage)) ** 2 @ (q * q).T
        sandwich = [np.sum((sample.by_cluster(q * e) / (1 - leverage)) ** 2, axis=1) for e in left]
        # The sandwich sees no noise in a cluster that the functions fit exactly. Moulton's does.
        on_clusters = np.sum(sample.by_cluster(q * sample.root_w) ** 2, axis=1)
        moulton = np.maximum(self.own[:, None] + self.common[:, None] * on_clusters, 1)
        return np.maximum(sandwich, moulton * (r * r).sum(axis=1, keepdims=True) / sample.dof)

    def chi2(self, q: Array, r: Array) -> Array:
        """Return the gain of the new directions q over their noise, in each target."""
        sample, coefficients = self.sample, r @ q.T
        leverage = np.einsum("ij,ij->j", q, q)
        if sample.units is not None:
            leverage = sample.by_cluster(leverage[None])[0] / len(q)
        variance = self.variance(q, r, r - coefficients @ q, np.minimum(leverage, 0.95))
        chi2 = (coefficients**2).sum(axis=1) / (variance.mean(axis=1) + 1e-9)
        if sample.units is None and not sample.weighted:
            return chi2
        # If a few heavy units carry the term, its noise is a guess. This turns their F into a χ².
        df = np.sqrt(len(q)) * max(leverage.sum() ** 2 / (leverage @ leverage) - 1, 0.1)
        return df * np.log1p(chi2 / df)
