"""Removing interactions that are too many and too faint to learn, by comparing pairs of rows.

What the learners miss biases θ by the mean product of the two misses. Rows that are alike share
those misses and not their noise, so products of two rows' residuals show the bias. This is the
second-order correction of Robins, Li, Tchetgen and van der Vaart (2009), with a kernel.

Let the misses have the covariance MKM, where M takes out the learner's terms. Let O be that, less
its multiple of M², which noise has too. Of the instruments (I - W) r_A that leave no bias on
average, the least noisy has W = λO, with λ = tr(MKM) / tr(O²). But W would be far above 1 on the
leading directions of MKM, and so overcorrect a miss that lay there. Those are projected out, and
then count among the terms. Rows are scaled by the roots of their weights.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..design import Array

PROBES = 32  # of random signs, for the traces and for what noise alone would show
# The mean of -log K. At 1.2, plain products of two columns are overcorrected by over a standard
# error. At 0.35, half a standard error of a neural network's bias stays.
DISTANCE = 0.5
MOST_LEADING, ROWS_A_DIRECTION = 96, 25  # each direction costs one row's information
POWER_STEPS = 2  # with one, the first direction is still overcorrected among 100 columns
MOST_TAKEN = 0.5  # of the residual's variance, by the noise that is added or the signal removed
STRIP = 64  # rows of K, which is never held whole


class Pairs:
    """Some rows, with a Gaussian kernel K on their points, (n, p), and the residual maker M."""

    def __init__(self, points: Array, maker: Callable[[Array], Array], root_w: Array) -> None:
        x = np.arcsinh(points)  # or a skewed column's largest rows would be like no others
        x -= x.mean(axis=0)
        x *= np.sqrt(DISTANCE / 2 * len(x) / (np.sum(x * x) + 1e-30))
        squares, ones = np.sum(x * x, axis=1), np.ones(len(x))
        # The product of these two is -|x - x'|².
        self._left = np.column_stack([2 * x, -squares, -ones]).astype(np.float32)
        self._right = np.vstack([x.T, ones, squares]).astype(np.float32)
        self.maker, self.root_w = maker, root_w

    def _smoothed(self, values: Array) -> Array:
        columns = np.ascontiguousarray((values * self.root_w).T, dtype=np.float32)
        strips = np.split(self._left, range(STRIP, len(columns), STRIP))
        sums = np.vstack([np.exp(strip @ self._right) @ columns for strip in strips])
        return sums.T * self.root_w

    def evidence(self, residuals: Array, units: Array) -> Array:
        """Return the z of alike rows having alike residuals, against flips of the units' signs."""
        left, signs = self.maker(residuals * self.root_w), _signs(units)
        each = np.vstack([left, self.maker(np.resize(left, signs.shape) * signs)])
        likeness = np.sum(self._smoothed(each) * each, axis=1) / np.sum(each**2, axis=1)
        seen, by_chance = np.split(likeness, [len(left)])
        return (seen - by_chance.mean()) / by_chance.std()

    def leading(self) -> Array:
        """Return orthonormal rows that about span the leading directions of MKM."""
        n = len(self.root_w)
        count = min(n // ROWS_A_DIRECTION + 1, MOST_LEADING)
        axes = self.maker(np.random.default_rng(1).standard_normal((count, n)))
        for _ in range(POWER_STEPS):
            axes = np.linalg.qr(self.maker(self._smoothed(axes)).T)[0].T
        return axes

    def shared(self, residuals: Array) -> Array:
        """Return W times each of some residuals, (k, n)."""
        (k, n), residuals, axes = residuals.shape, residuals * self.root_w, self.leading()

        def maker(values: Array) -> Array:
            values = self.maker(values - values @ axes.T @ axes)
            return values - values @ axes.T @ axes

        left = maker(np.vstack([residuals, _signs(np.arange(n))]))
        smoothed = maker(self._smoothed(left))
        trace = np.sum(smoothed[k:] * left[k:])
        off = smoothed - trace / np.sum(left[k:] ** 2) * left
        rest = trace / np.sum(off[k:] ** 2) * off[:k]
        noise, signal = (np.sum(rest * each, axis=1) for each in (rest, residuals))
        most = MOST_TAKEN * np.sum(residuals**2, axis=1) + 1e-300
        excess = np.max([np.ones(k), np.sqrt(noise / most), signal / most], axis=0)
        return (residuals @ axes.T @ axes + rest / excess[:, None]) / self.root_w


def _signs(units: Array) -> Array:
    codes, distinct = pd.factorize(units)
    return np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, len(distinct)))[:, codes]
