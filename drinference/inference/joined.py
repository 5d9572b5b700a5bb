"""Estimates from the same rows, taken together although their weights and replicates differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from ..design import Array
from ..vcov import Vcov
from .estimate import Estimate
from .freedom import Freedom
from .influence import Influence
from .tests import score_moments, statistic


def joined(estimates: Sequence[Estimate], vcov: Vcov) -> Estimate:
    """Return one estimate, in which each keeps its own covariance and degrees of freedom."""
    if len(estimates) == 1:
        return estimates[0]
    influence = np.hstack([each.influence for each in estimates])
    cov = _joint([each.cov for each in estimates], influence.T, vcov)
    splits = max(len(each.split_params) for each in estimates)
    thetas = [np.resize(e.split_params, (splits, len(e.params))) for e in estimates]
    covs = zip(*(np.resize(e.split_covs, (splits, *e.cov.shape)) for e in estimates))
    freedom, omega = estimates[0].freedom, np.vstack([each.estimator_weights for each in estimates])
    if freedom.estimator_weights is not None:
        freedom = Freedom(freedom.nominal, vcov, omega)
    return Estimate(
        np.concatenate([each.params for each in estimates]),
        cov,
        influence,
        omega,
        np.hstack(thetas),
        np.stack([linalg.block_diag(*blocks) for blocks in covs]),
        np.concatenate([each.lone for each in estimates]),
        freedom,
        tuple({step.name: step for each in estimates for step in each.adjustments}.values()),
    )


def mapped(estimate: Estimate, matrix: Array) -> Estimate:
    """Return combinations of the estimates: one for each row of the matrix."""
    omega, freedom = matrix @ estimate.estimator_weights, estimate.freedom
    if freedom.estimator_weights is not None:
        freedom = replace(freedom, estimator_weights=omega)
    own = matrix != 0
    return Estimate(
        matrix @ estimate.params,
        matrix @ estimate.cov @ matrix.T,
        estimate.influence @ matrix.T,
        omega,
        estimate.split_params @ matrix.T,
        matrix @ estimate.split_covs @ matrix.T,
        own @ estimate.lone & (own.sum(axis=1) == 1),
        freedom,
        estimate.adjustments,
    )


def score_statistic(scores: Sequence[Influence], vcov: Vcov) -> float:
    """Return the `statistic` for all the scores having a mean of zero."""
    totals, covs = zip(*map(score_moments, scores))
    if len(scores) == 1:
        return statistic(totals[0], covs[0])
    rows = np.vstack([score.vcov.weights * score.rows.mean(axis=1) for score in scores])
    return statistic(np.concatenate(totals), _joint(covs, rows, vcov))


def _joint(blocks: Sequence[Array], rows: Array, vcov: Vcov) -> Array:
    """Fill in a block-diagonal covariance with the correlations of some weighted rows' sums."""
    sandwich = vcov.covariance((rows / vcov.weights)[:, None])[0]
    ends, stretches = np.cumsum([len(block) for block in blocks]), []
    for block, end in zip(blocks, ends):
        own = slice(end - len(block), end)
        # The symmetric stretch from the sandwich's block to the wanted one, in standard units.
        scale = np.sqrt(block.diagonal())
        ratios, axes = linalg.eigh(
            *(m / np.outer(scale, scale) for m in (sandwich[own, own], block))
        )
        back = np.linalg.inv(axes).T
        kept = np.where(ratios > 1e-10, ratios, np.inf) ** -0.5
        stretches.append(scale[:, None] * (back * kept) @ axes.T / scale)
    stretch = linalg.block_diag(*stretches)
    cov = stretch @ sandwich @ stretch.T
    inside = linalg.block_diag(*map(np.ones_like, blocks)) > 0
    return np.where(inside, linalg.block_diag(*blocks), cov)
