"""Average marginal effects of a logit or Poisson fit, with statsmodels' attributes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from ..design import Array
from ..errors import OptionError
from ..estimands import FAMILIES
from ..fit import Fit
from .coefficients import printed, wald_table

COLUMNS = ["dy/dx", "Std. Err.", "z", "Pr(>|z|)", "Conf. Int. Low", "Cont. Int. Hi."]


@dataclass(frozen=True, repr=False)
class MarginalEffects:
    """The average slope of the outcome's mean in each column, as `get_margeff` returns it."""

    names: list[str]
    margeff: Array
    margeff_cov: Array
    df: Array

    @property
    def margeff_se(self) -> Array:
        return np.sqrt(self.margeff_cov.diagonal())

    @property
    def tvalues(self) -> Array:
        return self.margeff / self.margeff_se

    @property
    def pvalues(self) -> Array:
        return self._table(0.05)["pvalue"].to_numpy()

    def conf_int(self, alpha: float = 0.05) -> Array:
        return self._table(alpha)[["conf_low", "conf_high"]].to_numpy()

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        return self._table(alpha).set_axis(COLUMNS, axis=1).rename_axis(None)

    def summary(self, alpha: float = 0.05) -> SimpleTable:
        letter = "t" if np.isfinite(self.df).all() else "z"
        return printed(self._table(alpha), letter, alpha, "Average Marginal Effects", "dy/dx")

    def _table(self, alpha: float) -> pd.DataFrame:
        return wald_table(self.names, self.margeff, self.margeff_se, self.df, alpha)

    def __repr__(self) -> str:
        return str(self.summary())


def average_slopes(fit: Fit, index: Array, columns: Array) -> MarginalEffects:
    """Return θ times the mean of dμ/dη, for some columns, with the noise of both factors."""
    if not fit.options.family:
        raise OptionError("In a linear model params are the marginal effects. Read them there.")
    family, design, estimate = FAMILIES[fit.options.family], fit.observed, fit.estimate
    mean, slopes = family.mean(index), family.variance(index)
    scale, theta = design.w @ slopes / design.n, estimate.params[columns]
    # The fitted means follow the outcomes, and dμ/dη follows them at this rate.
    rate = 1 - 2 * mean if family.name == "binomial" else 1
    of_scale = design.w * (slopes - scale + rate * (design.y - mean)) / design.n
    rows = np.vstack([estimate.influence[:, columns].T, of_scale]) / fit.vcov.weights
    cov = fit.vcov.covariance(rows[:, None])[0]
    cov[:-1, :-1] = estimate.cov[np.ix_(columns, columns)]
    gradient = np.column_stack([scale * np.eye(len(theta)), theta])
    names = [design.treatments.names[j] for j in columns]
    return MarginalEffects(names, scale * theta, gradient @ cov @ gradient.T, estimate.df[columns])
