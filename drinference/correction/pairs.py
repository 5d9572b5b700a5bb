"""Removing interactions that are too many and too faint to learn, by comparing pairs of rows.

What the learners miss biases θ by the mean product of the two misses. Rows that are alike share
those misses and not their noise, so products of two rows' residuals show the bias. This is the
second-order correction of Robins, Li, Tchetgen Tchetgen and van der Vaart (2008), with a kernel.

Let the misses have the covariance MKM, where M takes out the learner's terms. Let O be that, less
its multiple of M², which noise has too. Of the instruments (I - W) r_A that leave no bias on
average, the least noisy has W = λO, with λ = tr(MKM) / tr(O²).
"""

from collections.abc import Callable

import numpy as np

from ..design import Array

PROBES = 16  # of random signs, for the traces and for what noise alone would show
MOST_TAKEN = 0.5  # of the residual's variance, by the noise that is added or the signal removed


class Pairs:
    """Some rows, with a Gaussian kernel K on their points, (n, p), and the residual maker M."""

    def __init__(self, points: Array, maker: Callable[[Array], Array]) -> None:
        x = points - points.mean(axis=0)
        # With twice or half this width, the bias and the noise trade off much alike.
        x = (x / np.sqrt(np.sum(x * x) / len(x))).astype(np.float32)
        kernel, squares = 2 * x @ x.T, np.sum(x * x, axis=1)
        kernel -= squares
        kernel -= squares[:, None]
        self.kernel, self.maker = np.exp(kernel, out=kernel), maker
        self.signs = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, len(x)))

    def _smoothed(self, values: Array) -> Array:
        return (values.astype(np.float32) @ self.kernel).astype(float)

    def evidence(self, residuals: Array) -> Array:
        """Return the z of alike rows having alike residuals, against flips of their signs."""
        left = self.maker(residuals)
        each = np.vstack([left, self.maker(np.vstack(left[:, None] * self.signs))])
        likeness = np.sum(self._smoothed(each) * each, axis=1) / np.sum(each**2, axis=1)
        seen, by_chance = np.split(likeness, [len(left)])
        return (seen - by_chance.mean()) / by_chance.std()

    def shared(self, residuals: Array) -> Array:
        """Return λO times each of some residuals, (k, n)."""
        k, left = len(residuals), self.maker(np.vstack([residuals, self.signs]))
        smoothed = self.maker(self._smoothed(left))
        trace = np.sum(smoothed[k:] * left[k:])
        off = smoothed - trace / np.sum(left[k:] ** 2) * left
        shared = trace / np.sum(off[k:] ** 2) * off[:k]
        noise, signal = (np.sum(shared * each, axis=1) for each in (shared, residuals))
        most = MOST_TAKEN * np.sum(residuals**2, axis=1)
        return shared / np.max([np.ones(k), np.sqrt(noise / most), signal / most], axis=0)[:, None]
