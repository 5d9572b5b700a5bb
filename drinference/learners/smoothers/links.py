"""Logistic regression on a smoother's basis, for propensities.

It is fitted on the tuning sample by Newton's method. Each training set then takes one more step
from there, which removes the other rows to first order.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ...design import Array
from ...folds import Folds
from ...numerics.newton import logit_step, towards
from ..base import Task
from .bases import Basis, stacked
from .blocks import Passes
from .sample import TuningSample
from .tuning import Smoother

MOST_STEPS, TOLERANCE = 20, 1e-3
FARTHEST = 12  # in log odds: a level with one arm would otherwise run off for ever


def crossfit_logit(
    task: Task,
    sample: TuningSample,
    bases: Sequence[Basis],
    smoother_for: Callable[[Array], Smoother],
    y: Array,
    folds: Folds,
) -> Array:
    """Return the out-of-fold propensities. `smoother_for` sets penalties from a Gram matrix."""
    design, functions = task.design, stacked(bases, sample.z)
    index, smoother = np.full(sample.n, logit(design.w @ y / design.n)), None
    for count in range(MOST_STEPS):
        working, weights = _working(y[sample.rows], index, sample.w)
        matrix = np.vstack([functions, working])
        if within := task.effects.within_rows(sample.rows, weights):
            matrix = within(matrix.T).T
        gram = (rooted := matrix * np.sqrt(weights)) @ rooted.T
        # The penalties are set while the fit is young, and then held so that it can converge.
        smoother = smoother_for(gram) if smoother is None or count < 4 else smoother
        beta = smoother.coefficients(gram[None], np.ones((1, 1)), sample.n)[0, 0]
        before, index = index, _stepped(index, working - matrix[-1] + beta @ matrix[:-1])
        if count >= 4 and weights @ abs(index - before) < TOLERANCE * sample.n:
            break
    assert smoother is not None
    if sample.n == design.n:
        index = index[sample.rows.argsort()]
    else:
        index = _on_all_rows(task, sample, smoother, beta, y)
    working, weights = _working(y, index, design.w)
    effects = task.effects.reweighted(weights)
    net = effects.remove(working)
    passes = Passes(
        replace(task, design=effects.design, effects=effects), sample.columns, smoother, folds
    )
    return expit(_stepped(index, working - net + passes.crossfit(net[None])[0][0]))


def _working(y: Array, index: Array, w: Array) -> tuple[Array, Array]:
    """Return the target and the weights, of mean 1, of the least squares that is Newton's step."""
    residual, variance = logit_step(y, index)
    return index + residual, w * variance / np.mean(w * variance)


def _stepped(index: Array, goal: Array) -> Array:
    return towards(index, goal).clip(-FARTHEST, FARTHEST)


def _on_all_rows(
    task: Task, sample: TuningSample, smoother: Smoother, beta: Array, y: Array
) -> Array:
    """Carry a subsample's fit to every row, and fit the fixed effects, which it saw in part."""
    design = task.design
    plain, whole = replace(task, effects=task.effects.none()), Folds.none(design.n)
    index = Passes(plain, sample.columns, smoother, whole).predictions([beta[None, None]])[0, 0]
    if not task.effects.blocks:
        return index.clip(-FARTHEST, FARTHEST)
    shift = logit(design.w @ y / design.n) - index.mean()
    index = (index + shift).clip(-FARTHEST, FARTHEST)
    for _ in range(MOST_STEPS):
        working, weights = _working(y, index, design.w)
        before = index
        index = _stepped(index, working - task.effects.reweighted(weights).remove(working - index))
        if weights @ abs(index - before) < 10 * TOLERANCE * design.n:
            break
    return index
