"""How far hidden confounders can move one effect.

After Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long Story Short":

    |bias| <= strength · S,   strength = |ρ| √(R²_Y R²_A / (1 - R²_A)),   S² = σ² ν²,

where σ² is the variance left in the outcome, and 1/ν² that left in the treatment column.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ..design import Array
from ..errors import OptionError
from ..estimands import Staggered
from ..fit import Fit
from ..inference import moments, pool
from ..vcov import critical_value
from .residuals import own_residual


@dataclass(frozen=True)
class Bound:
    """An estimate θ, the scale S of its bias, and their sampling covariance."""

    theta: float
    scale: float
    cov: Array  # (2, 2)
    df: float

    def critical(self, alpha: float) -> float:
        return float(critical_value(alpha, self.df))

    def at(self, strength: Any, side: int, critical: float = 0) -> Any:
        """Return θ + side · (strength · S + critical · its standard error)."""
        (var_theta, cov), (_, var_scale) = self.cov
        variance = var_theta + strength * (2 * side * cov + strength * var_scale)
        error = critical * np.sqrt(variance) if critical else 0
        return self.theta + side * (strength * self.scale + error)

    def side_of(self, value: float) -> int:
        return 1 if value > self.theta else -1

    def robustness(self, value: float, rho: float, critical: float = 0) -> float:
        """Return the least R²_Y = R²_A at which the bound, or its limit, reaches `value`."""
        side = self.side_of(value)

        def overshoot(strength: float) -> float:
            return side * (self.at(strength, side, critical) - value)

        if overshoot(0) >= 0:
            return 0.0
        needed = brentq(overshoot, 0, 2 * abs(self.theta - value) / self.scale)
        # The root of ρ² R⁴ / (1 - R²) = needed².
        return float(2 * needed / (needed + np.hypot(needed, 2 * rho)))


def strength_of(r2_outcome: Any, r2_treatment: Any, rho: float) -> Any:
    """Return the bias in units of S, which is infinite if nothing is left of the treatment."""
    with np.errstate(divide="ignore"):
        return abs(rho) * np.sqrt(np.divide(r2_outcome * r2_treatment, 1 - r2_treatment))


def with_controls(fit: Fit, wanted: str) -> Fit:
    fit = fit.slopes
    if isinstance(fit.estimand, Staggered):
        raise OptionError(
            f"{wanted} does not cover imputation. For a breach of parallel trends write "
            'estimand="did" with unit= and time=, and for hidden confounders estimand="plr".'
        )
    if fit.parts[1:]:
        raise OptionError(
            f"{wanted} needs to know which terms are controls. Put a | after the treatment, as in "
            "y ~ a | x1 + x2."
        )
    fit.linear(wanted, in_levels=True)
    return fit


def bounds(fit: Fit) -> list[Bound]:
    """Return the bound of each treatment column, or refuse a fit that the theory leaves out."""
    if fit.design.instruments:
        raise OptionError(
            "Sensitivity analysis does not cover instruments=. They already allow for hidden "
            "confounding of the treatment, and these bounds say nothing about an invalid "
            "instrument. To examine the instrument, fit it as the treatment and analyse that fit."
        )
    if fit.options.method == "plugin":
        raise OptionError(
            'Sensitivity analysis does not cover method="plugin", whose estimate also carries the '
            'learner\'s bias. Fit with method="dr", "dml" or "partialling".'
        )
    w, estimate, vcov = fit.design.w, fit.estimate, fit.vcov
    model = fit.linear("Sensitivity analysis")
    sigma2, squares_y = _mean_square(model.residuals.r_y, w)
    found = []
    for j, column in enumerate(own_residual(model.partialled_a, w)):
        variance_a, squares_a = _mean_square(column, w)
        scale = np.sqrt(sigma2 / variance_a)
        # By the delta method, this is what each row adds to S in each split.
        rows = scale / 2 * (squares_y / sigma2 - squares_a / variance_a) / fit.design.n
        both = np.stack([estimate.influence[:, j] / w, rows.mean(axis=0)])
        cov = moments(both[:, None], vcov)[1]
        # The variances include the noise between splits, as the reported standard error does.
        cov[0, 0] = estimate.cov[j, j]
        cov[1, 1] = pool(scale, moments(rows[None], vcov)[1][None])[1].item()
        found.append(Bound(float(estimate.params[j]), float(scale.mean()), cov, estimate.df[j]))
    return found


def _mean_square(residual: Array, w: Array) -> tuple[Array, Array]:
    squares = residual**2
    return np.mean(w * squares, axis=-1, keepdims=True), squares
