"""The one solver, and the score test."""

import numpy as np
from scipy import special

from ..design import Array
from ..sampling import NamedCovariance, Sampling
from .estimate import Adjustment, Estimate
from .events import events_of, floored
from .freedom import Freedom, hotelling
from .score import Estimand, Score

NOTABLE = 1.1  # in the variance
LONE = 0.7  # of the information: one treated cluster of five has 0.8, and each of two under 0.5
RARE_EVENTS = Adjustment(
    "rare events",
    "Few rows that show the effect have an unusual outcome, so the standard error is raised above "
    "their own scatter.",
)


def solve(estimand: Estimand, sampling: Sampling, named: NamedCovariance | None = None) -> Estimate:
    """Solve Σψ = 0 in each replicate by Newton steps, with a sandwich covariance, and average."""
    theta = estimand.start()
    for _ in range(estimand.newton_steps):
        score = estimand.score(theta)
        theta = root(score, sampling)
    bread = _inverse(score.slope(sampling.weights))
    influence = _times(bread, score.psi - score.fall((theta - score.theta)[..., None]))
    z = _times(bread, score.z.reshape(*score.psi.shape[:2], -1)).reshape(score.z.shape)
    if named:
        covs = named(sampling, influence, z, score.v)
    elif estimand.jackknife:
        covs = sampling.jackknife(influence, z, score.v)
    else:
        covs = sampling.covariance(influence)
    thetas, covs = _by_split(theta.T, estimand), estimand.inflation * _by_split(covs, estimand)
    params, cov = pool(thetas, covs)
    freedom, adjustments = Freedom(sampling.df, sampling), estimand.adjustments
    pull = sampling.weights * z.mean(axis=(1, 2))
    lone = np.array([sampling.concentration(each).max() > LONE * each.sum() for each in pull**2])
    if estimand.jackknife and not named:
        if lone.any():
            pooled = estimand.noise(theta) * (pull**2).sum(axis=1)
            cov = cov + np.diag(lone * np.maximum(pooled - cov.diagonal(), 0))
        freedom, plain = Freedom(sampling.small_df, sampling, pull), cov
        if events := events_of(estimand.design.y, estimand.noise(theta)):
            cov = floored(cov, pull, events)
            adjustments += (RARE_EVENTS,) * bool((cov > NOTABLE * plain).diagonal().any())
    rows = (sampling.weights * influence.mean(axis=1)).T
    return Estimate(params, cov, rows, pull, thetas, covs, lone, freedom, adjustments)


def root(score: Score, sampling: Sampling) -> Array:
    """Return the θ of each replicate at which the score's tangent is zero."""
    bread = _inverse(score.slope(sampling.weights))
    return score.theta + np.einsum("rij,rj->ir", bread, sampling.total(score.psi))


def pool(values: Array, covs: Array) -> tuple[Array, Array]:
    """Return the mean over the splits, and their mean covariance plus its chance error."""
    mean, count = values.mean(axis=0), len(values)
    scatter = (values - mean).T @ (values - mean) / count
    return mean, covs.mean(axis=0) + scatter / max(count - 1, 1)


def moments(
    rows: Array, sampling: Sampling, estimand: Estimand | None = None
) -> tuple[Array, Array]:
    """Return the total of some scores and its covariance, averaged over the splits."""
    totals, covs = sampling.total(rows), sampling.covariance(rows)
    if estimand is None:
        return pool(totals, covs)
    covs = estimand.inflation * _by_split(covs, estimand)
    return pool(_by_split(totals, estimand), covs)


def score_moments(score: Score, sampling: Sampling, estimand: Estimand) -> tuple[Array, Array]:
    """Return Σψ and its covariance. That estimates no θ, so it needs no jackknife."""
    total, cov = moments(score.psi, sampling, estimand)
    if estimand.jackknife and (events := events_of(estimand.design.y, estimand.noise(score.theta))):
        cov = floored(cov, sampling.weights * score.z.mean(axis=(1, 2)), events)
    return total, cov


def score_test(score: Score, sampling: Sampling, estimand: Estimand) -> float:
    """Return the `statistic` for E[ψ] = 0."""
    return statistic(*score_moments(score, sampling, estimand))


def statistic(total: Array, cov: Array) -> float:
    """Test that a total has the mean 0: by a signed z for one column, and χ² for several."""
    scale = np.sqrt(np.diag(cov))
    z = total / scale
    return float(z[0] if len(z) == 1 else z @ np.linalg.solve(cov / np.outer(scale, scale), z))


def referred(value: float, k: int, df: float, small: bool = False) -> tuple[float, float]:
    """Return a `statistic` of k columns and its p-value. With finite df, χ² is turned into F."""
    chi2 = value**2 if k == 1 else value
    if np.isinf(df):
        return value, float(special.chdtrc(k, chi2))
    factor, df = hotelling(k, df) if small else (1, df)
    return factor * value / k, float(special.fdtrc(k, df, factor * chi2 / k))


def _by_split(values: Array, estimand: Estimand) -> Array:
    return values.reshape(estimand.splits, -1, *values.shape[1:]).mean(axis=1)


def _inverse(slope: Array) -> Array:
    # Rescaled, because the columns may differ in their units by many powers of ten.
    across = abs(slope).max(axis=1, keepdims=True)
    down = abs(slope / across).max(axis=2, keepdims=True)
    return np.linalg.inv(slope / across / down) / (across * down).swapaxes(1, 2)


def _times(bread: Array, rows: Array) -> Array:
    return (bread @ rows.swapaxes(0, 1)).swapaxes(0, 1)
