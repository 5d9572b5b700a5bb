"""Separate estimating equations on the same rows, taken together."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from ..design import Array
from ..sampling import Sampling
from .estimate import Estimate
from .freedom import Freedom
from .score import Estimand, Score
from .solve import score_moments, statistic


def joined(estimates: Sequence[Estimate], sampling: Sampling) -> Estimate:
    """Return one estimate, in which each keeps its own covariance and degrees of freedom."""
    influence = np.hstack([each.influence for each in estimates])
    cov = _joint([each.cov for each in estimates], influence.T, sampling)
    splits = max(len(each.split_params) for each in estimates)
    thetas = [np.resize(e.split_params, (splits, len(e.params))) for e in estimates]
    covs = zip(*(np.resize(e.split_covs, (splits, *e.cov.shape)) for e in estimates))
    freedom, pull = estimates[0].freedom, np.vstack([each.pull for each in estimates])
    if freedom.pull is not None:
        freedom = Freedom(freedom.nominal, sampling, pull)
    return Estimate(
        np.concatenate([each.params for each in estimates]),
        cov,
        influence,
        pull,
        np.hstack(thetas),
        np.stack([linalg.block_diag(*blocks) for blocks in covs]),
        np.concatenate([each.lone for each in estimates]),
        freedom,
        tuple({step.name: step for each in estimates for step in each.adjustments}.values()),
    )


def joint_score_test(
    scores: Sequence[tuple[Score, Sampling, Estimand]], sampling: Sampling
) -> float:
    """Return the `statistic` for all the scores having a mean of zero."""
    totals, covs = zip(*(score_moments(*each) for each in scores))
    rows = np.vstack([own.weights * score.psi.mean(axis=1) for score, own, _ in scores])
    return statistic(np.concatenate(totals), _joint(covs, rows, sampling))


def _joint(blocks: Sequence[Array], rows: Array, sampling: Sampling) -> Array:
    """Fill in a block-diagonal covariance with the correlations of some weighted rows' sums."""
    sandwich = sampling.covariance((rows / sampling.weights)[:, None])[0]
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
