"""Post-lasso with a plug-in penalty, after Belloni, Chen, Chernozhukov and Hansen (2012)."""

import warnings

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from ..design import Array

SLACK, ROUNDS, FIRST_GUESS = 1.1, 4, 5


class PostLasso(RegressorMixin, BaseEstimator):
    """Select columns by a lasso whose penalty just outweighs the noise, then refit by OLS.

    The penalty allows for heteroskedasticity, and needs no cross-validation.
    """

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "PostLasso":
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        n, p = X.shape
        w = np.ones(n) if sample_weight is None else sample_weight / np.mean(sample_weight)
        x_mean, y_mean = w @ X / n, w @ y / n
        x, target = np.sqrt(w)[:, None] * (X - x_mean), np.sqrt(w) * (y - y_mean)
        scale = np.where(np.ptp(X, axis=0) > 0, x.std(axis=0), np.inf)
        x /= scale
        penalty = SLACK * ndtri(1 - 0.1 / np.log(max(n, 3)) / (2 * p)) / np.sqrt(n)

        def refit(columns: Array) -> Array:
            return np.linalg.lstsq(x[:, columns], target, rcond=None)[0]

        chosen = np.sort(np.argsort(-abs(target @ x))[: min(FIRST_GUESS, n // 5)])
        for _ in range(ROUNDS):
            r = target - x[:, chosen] @ refit(chosen)
            loadings = np.sqrt(r**2 @ x**2 / n) + 1e-8 * (target.std() or 1)
            with warnings.catch_warnings():
                # Only the choice of columns is used, and it settles before the coefficients do.
                warnings.simplefilter("ignore", ConvergenceWarning)
                path = lasso_path(x / loadings, target, alphas=[penalty], precompute=False)
            previous, chosen = chosen, np.flatnonzero(path[1][:, 0])
            if np.array_equal(previous, chosen):
                break
        self.coef_ = np.zeros(p)
        self.coef_[chosen] = refit(chosen) / scale[chosen]
        self.intercept_ = y_mean - x_mean @ self.coef_
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(X, dtype=float) @ self.coef_ + self.intercept_
