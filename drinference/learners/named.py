"""The scikit-learn estimators behind the names "forest" and "boosting"."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from ..design import Design


def named_estimator(name: str, design: Design) -> Any:
    """Return an estimator with settings that suit the size of the data."""
    n, p = design.controls.values.shape
    if name == "forest":
        leaf = max(5, int(n**0.5 / 6))
        return RandomForestRegressor(min_samples_leaf=leaf, max_features=min(p, max(p // 3, 2)))
    # Shallow trees, and more of them as the data grow. Early stopping would split clusters.
    return HistGradientBoostingRegressor(
        max_iter=int(np.clip(2.5 * n**0.5, 30, 500)),
        max_depth=3 if n < 20_000 else 5,
        min_samples_leaf=int(np.clip(n // 20, 2, 20)),
        early_stopping=False,
    )
