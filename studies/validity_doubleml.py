"""DoubleML with LightGBM, as a rival for `simulate`."""

import pandas as pd
from sklearn.model_selection import KFold


def doubleml_lightgbm(data: pd.DataFrame) -> tuple[float, float]:
    """Return the estimate and its standard error, with both libraries' defaults."""
    # Only one section needs these, and each worker would pay to import them.
    from doubleml import DoubleMLData, DoubleMLPLR
    from lightgbm import LGBMClassifier, LGBMRegressor

    treatment = LGBMClassifier if data["a"].nunique() == 2 else LGBMRegressor
    model = DoubleMLPLR(
        DoubleMLData(data, "y", "a"),
        LGBMRegressor(n_jobs=1, verbose=-1),
        treatment(n_jobs=1, verbose=-1),
        draw_sample_splitting=False,
    )
    # Its own five folds would come from numpy's global state, which is not seeded.
    model.set_sample_splitting(list(KFold(5, shuffle=True, random_state=0).split(data)))
    model.fit()
    return model.coef[0], model.se[0]
