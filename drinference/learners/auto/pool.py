"""The exact gains of one round's candidates, kept up to date as some of them are taken."""

import numpy as np
from scipy.linalg import lapack

from ...design import Array
from ..smoothers.sample import TuningSample
from .terms import Product, Shape, evaluate

STRETCH = 2048
NEW_DIRECTION = 1e-8  # of a candidate's sum of squares


class Pool:
    """Each candidate is some terms. The model has the orthonormal basis q and the residuals r."""

    def __init__(
        self,
        sample: TuningSample,
        candidates: list[tuple[Product, ...]],
        known: dict[Shape, Array],
        q: Array,
        r: Array,
    ) -> None:
        self.q, self.r = q, r
        shapes = [
            s for s in dict.fromkeys(s for c in candidates for t in c for s in t) if s not in known
        ]
        known.update(zip(shapes, sample.each(lambda shape: shape(sample.z), shapes)))

        def functions(terms: tuple[Product, ...]) -> Array:
            parts = [evaluate(term, sample.z, known) for term in terms]
            return parts[0] if len(parts) == 1 else np.vstack(parts)

        def gram(block: Array) -> Array:
            return block @ block.T

        self.blocks = sample.each(functions, candidates)
        self.grams = sample.each(gram, self.blocks)
        self.floors = [NEW_DIRECTION * (g.diagonal().max() + 1e-6 * len(r)) for g in self.grams]
        if sample.within is not None or sample.weighted:
            self.blocks = sample.each(sample.clean, self.blocks)
            self.grams = sample.each(gram, self.blocks)

        def on_stretch(start: int) -> Array:
            # One product for all candidates, a stretch of rows at a time, stays in the cache.
            rows = slice(start, start + STRETCH)
            model = np.vstack([r[rows], q[:, rows]])
            return np.vstack([block[:, rows] for block in self.blocks]) @ model.T

        # The first column is the product with the residuals, and the rest those with the model.
        products = np.sum(sample.each(on_stretch, range(0, len(r), STRETCH)), axis=0)
        self.products = np.split(products, np.cumsum([len(block) for block in self.blocks])[:-1])
        self.coefficients = np.zeros(len(q))  # of the first residuals, on the model

    def appraise(self, i: int) -> tuple[float, Array]:
        """Return the fall in the sum of squares, and the mixing of the new directions."""
        if len(unseen := self.q[self.products[i].shape[1] - 1 :]):
            self.products[i] = np.hstack([self.products[i], self.blocks[i] @ unseen.T])
        overlap = self.products[i][:, 1:]
        spread, axes, _ = lapack.dsyevd(self.grams[i] - overlap @ overlap.T)
        new = spread > self.floors[i]
        mixing = (axes[:, new] / np.sqrt(spread[new])).T
        gains = mixing @ (self.products[i][:, 0] - overlap @ self.coefficients)
        return float(gains @ gains), mixing

    def directions(self, i: int, mixing: Array) -> Array:
        """Return what a candidate, just appraised, adds to the model, as orthonormal functions."""
        return mixing @ self.blocks[i] - (mixing @ self.products[i][:, 1:]) @ self.q

    def take(self, directions: Array) -> None:
        coefficients = directions @ self.r
        self.coefficients = np.r_[self.coefficients, coefficients]
        self.q, self.r = np.vstack([self.q, directions]), self.r - coefficients @ directions
