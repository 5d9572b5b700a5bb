"""The one solver, and the score test."""

import numpy as np
from scipy import special

from ..design import Array
from ..sampling import Sampling
from .estimate import Adjustment, Estimate
from .score import Estimand, Score

NOTABLE = 1.005  # a smaller widening would round to 0%, and is not reported


def solve(estimand: Estimand, sampling: Sampling) -> Estimate:
    """Solve Σψ = 0 in each replicate by Newton steps, with a sandwich covariance, and average."""
    theta = estimand.start()
    for _ in range(estimand.newton_steps):
        score = estimand.score(theta)
        theta = root(score, sampling)
    bread = _inverse(score.slope(sampling.weights))
    influence = _times(bread, score.psi - score.fall((theta - score.theta)[..., None]))
    covs, adjustments = sampling.covariance(influence), estimand.adjustments
    if estimand.jackknife:
        plain, covs = covs, sampling.covariance(with_leverage(influence, score, bread, sampling))
        widening = np.sqrt(np.diag(covs.sum(axis=0)) / np.diag(plain.sum(axis=0))).max()
        adjustments += (Adjustment("leverage"),) * bool(widening > NOTABLE)
    thetas, covs = _by_split(theta.T, estimand), estimand.inflation * _by_split(covs, estimand)
    rows = (sampling.weights * influence.mean(axis=1)).T
    params, cov = pool(thetas, covs, estimand.full_scatter)
    return Estimate(params, cov, rows, thetas, covs, adjustments)


def root(score: Score, sampling: Sampling) -> Array:
    """Return the θ of each replicate at which the score's tangent is zero."""
    bread = _inverse(score.slope(sampling.weights))
    return score.theta + np.einsum("rij,rj->ir", bread, sampling.total(score.psi))


def with_leverage(influence: Array, score: Score, bread: Array, sampling: Sampling) -> Array:
    """Add back the part of its own residual that a unit hides by pulling θ towards itself.

    This is the jackknife to first order.
    """
    pull = sampling.to_rows(sampling.by_unit(influence))
    return influence + _times(bread, score.fall(pull))


def pool(values: Array, covs: Array, full_scatter: bool = False) -> tuple[Array, Array]:
    """Return the mean over the splits, and their mean covariance plus its chance error."""
    mean, count = values.mean(axis=0), len(values)
    scatter = (values - mean).T @ (values - mean) / count
    return mean, covs.mean(axis=0) + scatter / (1 if full_scatter else max(count - 1, 1))


def moments(
    rows: Array, sampling: Sampling, estimand: Estimand | None = None
) -> tuple[Array, Array]:
    """Return the total of some scores and its covariance, averaged over the splits."""
    totals, covs = sampling.total(rows), sampling.covariance(rows)
    if estimand is None:
        return pool(totals, covs)
    covs = estimand.inflation * _by_split(covs, estimand)
    return pool(_by_split(totals, estimand), covs, estimand.full_scatter)


def test(psi: Array, sampling: Sampling, estimand: Estimand | None = None) -> tuple[float, float]:
    """Test E[ψ] = 0. Return the statistic and the p-value.

    The statistic is a signed z for one column and χ² for several, or t and F with clusters.
    """
    total, cov = moments(psi, sampling, estimand)
    k, scale = len(total), np.sqrt(np.diag(cov))
    z = total / scale
    chi2 = float(z @ np.linalg.solve(cov / np.outer(scale, scale), z))
    if np.isinf(sampling.df):
        joint, pvalue = chi2, special.chdtrc(k, chi2)
    else:
        joint, pvalue = chi2 / k, special.fdtrc(k, sampling.df, chi2 / k)
    return float(z[0]) if k == 1 else joint, float(pvalue)


def _by_split(values: Array, estimand: Estimand) -> Array:
    return values.reshape(estimand.splits, -1, *values.shape[1:]).mean(axis=1)


def _inverse(slope: Array) -> Array:
    # Rescaled, because the columns may differ in their units by many powers of ten.
    across = abs(slope).max(axis=1, keepdims=True)
    down = abs(slope / across).max(axis=2, keepdims=True)
    return np.linalg.inv(slope / across / down) / (across * down).swapaxes(1, 2)


def _times(bread: Array, rows: Array) -> Array:
    return (bread @ rows.swapaxes(0, 1)).swapaxes(0, 1)
