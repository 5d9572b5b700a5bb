"""The learners of Experiment 3, which spoil the treatment's post-lasso in three ways."""

import zlib
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor

from ..design import Array
from .postlasso import PostLasso


class NoisyPostLasso(RegressorMixin, BaseEstimator):
    """Post-lasso less normal noise of mean 3 n^-0.1 and sd n^-0.1: right, but very slowly."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, x: Array, y: Array) -> "NoisyPostLasso":
        self.model_, self.rows_ = PostLasso().fit(x, y), len(x)
        return self

    def predict(self, x: Array) -> Array:
        # The training rows and the held-out ones make up the sample.
        scale = (self.rows_ + len(x)) ** -0.1
        # All folds have one seed, so the rows join it to give each fold its own noise.
        rng = np.random.default_rng([self.random_state or 0, zlib.crc32(x[:, 0].tobytes())])
        return self.model_.predict(x) - rng.normal(3 * scale, scale, len(x))


class BlindPostLasso(RegressorMixin, BaseEstimator):
    """Post-lasso without the first columns, which hold nearly all of the signal."""

    def __init__(self, hidden: int = 9) -> None:
        self.hidden = hidden

    def fit(self, x: Array, y: Array) -> "BlindPostLasso":
        self.model_ = PostLasso().fit(x[:, self.hidden :], y)
        return self

    def predict(self, x: Array) -> Array:
        return self.model_.predict(x[:, self.hidden :])


def sparse_learners() -> dict[str, tuple[Any, Any]]:
    """Return Experiment 3's four (outcome, treatment) pairs, as `learners` for `simulate`.

    Returns
    -------
    dict

    Examples
    --------
    >>> from drinference.simulation import sparse_learners
    >>> list(sparse_learners())[0]
    'post-lasso'
    """
    outcome = PostLasso()
    return {
        "post-lasso": (outcome, outcome),
        "noisy": (outcome, NoisyPostLasso()),
        "nine columns hidden": (outcome, BlindPostLasso()),
        "constant": (outcome, DummyRegressor()),
    }
