"""The estimators nested in an estimator."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator


def settings(estimator: Any) -> dict[str, Any]:
    # A frozen estimator is never refitted, and its clone is the user's own object.
    if isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "get_params"):
        return {}
    return estimator.get_params(deep=False)


def children(estimator: Any) -> Iterator[Any]:
    """Yield the estimators among the settings. Unlike `get_params`, look into a search's grid."""
    return _estimators(settings(estimator))


def parts(estimator: Any) -> Iterator[Any]:
    """Yield the estimator, and then all that are nested in it."""
    yield estimator
    for child in children(estimator):
        yield from parts(child)


def _estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _estimators(item)
    # The distributions of a randomised search may have a `fit` too.
    elif hasattr(value, "fit") and not isinstance(value, type) and not hasattr(value, "rvs"):
        yield value
