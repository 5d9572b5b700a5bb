"""From a user's estimator and training rows to predicted means."""

import warnings
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, RANSACRegressor, RidgeCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ...design import Array
from ...errors import LearnerError
from .clusters import keep_clusters_whole
from .parts import parts, settings
from .weights import direct_weights

# What scikit-learn reads None as. Written out, these get weights and clusters like any other part.
IMPLIED = [
    (BaggingClassifier, "estimator", DecisionTreeClassifier),
    (BaggingRegressor, "estimator", DecisionTreeRegressor),
    (RANSACRegressor, "estimator", LinearRegression),
    (StackingClassifier, "final_estimator", LogisticRegression),
    (StackingRegressor, "final_estimator", RidgeCV),
    (TransformedTargetRegressor, "regressor", LinearRegression),
]


class Estimator:
    """A seeded copy of an estimator, with the caller's configuration of scikit-learn.

    The configuration belongs to a thread, so it travels with this object to the workers, and to
    the refits that tests and predictions make later.
    """

    def __init__(self, estimator: Any, name: str, seed: int, weighted: bool) -> None:
        self.name, self.config = name, get_config()
        self.template = clone(estimator, safe=False)
        for part in parts(self.template):
            _complete(part, seed)
        self.classifier = _gives_probabilities(self.template, name)
        if weighted:
            self.weight_keyword, routed = direct_weights(self.template, name)
            self.config["enable_metadata_routing"] = routed

    def fit(self, x: Array, y: Array, weights: Array | None, clusters: Array | None) -> Any:
        """Return a fitted clone. A classifier's `y` holds zeros and ones."""
        with config_context(**self.config):
            fitted = clone(self.template, safe=False)
            rows = slice(None) if clusters is None else keep_clusters_whole(fitted, y, clusters)
            keywords = {} if weights is None else {self.weight_keyword: weights[rows]}
            try:
                fitted.fit(x[rows], y[rows], **keywords)
            except (TypeError, ValueError) as error:
                raise LearnerError(
                    f"{type(fitted).__name__} could not be fitted on an array of {x.shape[0]} rows "
                    f"and {x.shape[1]} control columns: {error}"
                ) from error
        return fitted

    def predict(self, fitted: Any, x: Array) -> Array:
        # A forest with its own n_jobs would sum its trees in the order that they finish.
        in_order = parallel_config(backend="sequential")
        with in_order, config_context(**self.config), warnings.catch_warnings():
            # LightGBM names the columns of an array itself, and then misses those names.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if not _gives_probabilities(fitted, self.name):
                return np.ravel(fitted.predict(x)).astype(float)
            classes = np.asarray(getattr(fitted, "classes_", (0, 1)), dtype=float)
            probabilities = np.asarray(fitted.predict_proba(x))
            return probabilities if probabilities.ndim == 1 else probabilities @ classes

    def fit_and_predict(self, new: Array, *training: Any) -> Array:
        y = training[1]
        if self.classifier and not np.ptp(y):  # a rare arm can be absent from half of the rows
            return np.full(len(new), float(y[0]))
        return self.predict(self.fit(*training), new)


def _complete(part: Any, seed: int) -> None:
    """Write out the estimators that a part implies, and seed it and its splitters if unseeded."""
    for kind, name, default in IMPLIED:
        if isinstance(part, kind) and getattr(part, name) is None:
            part.set_params(**{name: default()})
    for name, value in settings(part).items():
        if name == "random_state" and value is None:
            part.set_params(random_state=seed)
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", seed) is None:
            value.random_state = seed


def _gives_probabilities(estimator: Any, name: str) -> bool:
    """Tell classifiers by their methods: tags are lost if the mixin comes last, or is absent."""
    if hasattr(estimator, "predict_proba"):
        return not isinstance(estimator, RegressorMixin)
    if isinstance(estimator, ClassifierMixin) or hasattr(estimator, "classes_"):
        raise LearnerError(
            f"{name} gives no probabilities, and its classes are not means. Use a regressor, "
            "or a classifier with predict_proba, such as one wrapped in CalibratedClassifierCV."
        )
    return False
