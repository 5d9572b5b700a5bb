"""From an `Influence` to an estimate with its covariance."""

import numpy as np

from ..design import Array
from ..vcov import NamedCovariance, Vcov
from .estimate import Adjustment, Estimate
from .events import floored
from .freedom import Freedom
from .influence import Influence

NOTABLE = 1.1  # in the variance
LONE = 0.7  # of the information: one treated cluster of five has 0.8, and each of two under 0.5
RARE_EVENTS = Adjustment(
    "rare events",
    "Few rows that show the effect have an unusual outcome, so the standard error is raised above "
    "their own scatter.",
)


def estimated(found: Influence, named: NamedCovariance | None = None) -> Estimate:
    """Add up the rows' influence in each replicate, and average over the splits."""
    vcov, omega = found.vcov, found.estimator_weights
    jackknife = found.jackknife and named is None
    if named:
        covs = named(vcov, found.rows, found.z, found.v)
    elif jackknife:
        covs = vcov.jackknife(found.rows, found.z, found.v)
    else:
        covs = vcov.covariance(found.rows)
    thetas = _by_split(found.params.T, found.splits)
    covs = found.inflation * _by_split(covs, found.splits)
    params, cov = pool(thetas, covs)

    lone = np.array([vcov.unit_sums(each).max() > LONE * each.sum() for each in omega**2])
    freedom, adjustments = Freedom(vcov.df, vcov), found.adjustments
    if jackknife:
        freedom = Freedom(vcov.small_df, vcov, omega)
        # A unit that carries an effect alone hides its own noise, so the pooled noise stands in.
        pooled = found.noise * (omega**2).sum(axis=1)
        cov = cov + np.diag(lone * np.maximum(pooled - cov.diagonal(), 0))
        if found.events:
            plain, cov = cov, floored(cov, omega, found.events)
            if (cov.diagonal() > NOTABLE * plain.diagonal()).any():
                adjustments += (RARE_EVENTS,)
    rows = (vcov.weights * found.rows.mean(axis=1)).T
    return Estimate(params, cov, rows, omega, thetas, covs, lone, freedom, adjustments)


def sandwich(found: Influence) -> tuple[Array, Array]:
    """Return the estimates and their plain covariance, averaged over the splits."""
    covs = found.inflation * _by_split(found.vcov.covariance(found.rows), found.splits)
    return pool(_by_split(found.params.T, found.splits), covs)


def moments(rows: Array, vcov: Vcov, splits: int = 0, inflation: float = 1) -> tuple[Array, Array]:
    """Return the same for the total of some rows. By default each replicate is a split."""
    splits = splits or rows.shape[1]
    covs = inflation * _by_split(vcov.covariance(rows), splits)
    return pool(_by_split(vcov.total(rows), splits), covs)


def pool(values: Array, covs: Array) -> tuple[Array, Array]:
    """Return the mean over the splits, and their mean covariance plus its chance error."""
    mean, count = values.mean(axis=0), len(values)
    scatter = (values - mean).T @ (values - mean) / count
    return mean, covs.mean(axis=0) + scatter / max(count - 1, 1)


def _by_split(values: Array, splits: int) -> Array:
    return values.reshape(splits, -1, *values.shape[1:]).mean(axis=1)
