"""The default learner's fit of each arm's outcome: one regression, with an effect that varies.

A fit in each arm would double the coefficients, and extrapolate them all wherever an arm has no
rows. Here the arms share the smoother, and the effect follows the terms that clearly modify it. A
ridge takes the rest.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ...design import Array
from ...folds import Folds
from ..base import Task
from ..smoothers.bases import Basis, Lines, Times, stacked
from ..smoothers.blocks import Passes
from ..smoothers.columns import Columns
from ..smoothers.sample import TuningSample
from ..smoothers.tuning import BasisModel, Smoother, tuned
from .noise import Noise
from .ridges import Components
from .span import Net, Span

UNDERSMOOTHING = 4
PRIOR_ROWS = 0.1
MOST_SELECTED, ROWS_PER_FUNCTION = 20, 15


@dataclass(frozen=True)
class WithArms:
    """Standardises the controls, and passes on the dummies of the arms that follow them."""

    columns: Columns

    @property
    def p(self) -> int:
        return self.columns.p

    def __call__(self, x: Array) -> Array:
        return np.vstack([self.columns(x[:, : self.p]), x[:, self.p :].T])


def crossfit_arms(
    task: Task,
    sample: TuningSample,
    smoother: Smoother,
    free: Sequence[Basis],
    bends: Sequence[Basis],
    target: Array,
    rows: Array,
    folds: Folds,
) -> Array:
    """Return the out-of-fold mean of the target in each arm, (arms, fits, n).

    The effect may follow the smoother's `free` bases, and the `bends` of single columns.
    """
    design, columns, tuning = task.design, WithArms(sample.columns), copy(sample)
    # Centred, so that the ridge shrinks each arm towards the pooled fit and not the reference's.
    dummies = rows[1:] - (rows[1:] @ design.w / design.n)[:, None]
    tuning.z = np.vstack([sample.z, dummies[:, sample.rows]])
    arms = [Lines([j]) for j in range(len(sample.z), len(tuning.z))]
    shapes = [basis for basis in free[1:] if len(basis(sample.z[:, :1]))]
    y, wholly = sample.target(target), list[Basis]([*free, *arms])
    clear = _selected(tuning, wholly, [Times(f, arm) for f in (*shapes, *bends) for arm in arms], y)
    groups = [[Times(basis, arm) for arm in arms] for basis in shapes]
    varying = tuned(tuning, BasisModel([*wholly, clear], groups), y)
    shared = len(stacked(free, sample.z[:, :1]))
    penalty = varying.penalty[shared:, shared:] / UNDERSMOOTHING
    # Where an arm has no rows, the ridges' terms can stand in for a selected one, and its slope is
    # then wild. A prior worth a fraction of one row holds it to the outcome's own scale.
    held = len(arms) + np.arange(len(clear.mixing))
    penalty[held, held] = PRIOR_ROWS * np.mean(clear(tuning.z) ** 2, axis=1)
    effect = varying.bases[len(free) :]
    joint = Smoother((*smoother.bases, *effect), block_diag(smoother.penalty, penalty))

    # A row that is in no arm trains nothing.
    weights = design.weights if rows.any(axis=0).all() else design.w * rows.any(axis=0)

    def given(dummies: Array) -> Task:
        values = np.hstack([design.controls.values, dummies.T])
        own = replace(design, controls=replace(design.controls, values=values), weights=weights)
        return replace(task, design=own)

    within, own = task.effects.remove(target - target.mean()), slice(len(smoother.penalty), None)
    passes = Passes(given(dummies), columns, joint, folds, private=effect)
    betas = passes.coefficients(within[None])
    observed = target - within + passes.predictions(betas)[0]
    # The effect's functions are linear in the dummies, so each arm's is found by setting its own.
    alone = Smoother(effect, penalty)
    effects = [np.zeros_like(observed)]
    for arm in np.eye(len(arms)):
        at_arm = replace(given(np.outer(arm, np.ones(design.n))), effects=task.effects.none())
        at_arm_passes = Passes(at_arm, columns, alone, folds, passes.layouts, effect)
        effects.append(at_arm_passes.predictions([beta[..., own] for beta in betas])[0])
    return observed + effects - (rows[:, None] * effects).sum(axis=0)


def _selected(
    sample: TuningSample, free: list[Basis], offered: list[Basis], y: Array
) -> Components:
    """Return the functions that forward selection adds. Shrunk, they would leave a bias."""
    if not offered:  # among many columns, none may have a line or a shape of its own
        return Components([Lines([])], np.empty((0, 0)))
    model = Span(sample, sample.clean(stacked(free, sample.z)), MOST_SELECTED)
    pool, r, chosen = Net(model, stacked(offered, sample.z)), model.residuals(y[None]), list[int]()
    price = 2 * np.log(len(pool.sizes)) + 1
    for _ in range(min(MOST_SELECTED, model.dof // ROWS_PER_FUNCTION)):
        r /= r.std() + 1e-300
        gains = pool.products(r)[:, 0] ** 2 / (pool.gram.diagonal() + 1e-3 * pool.sizes)
        own = gains.argmax(keepdims=True)
        q = pool.combined(mixing := pool.directions(own), own)
        if not len(q) or Noise(model, r).chi2(q, r).item() < price:
            break
        pool.take(mixing, own)
        r, chosen = r - r @ q.T @ q, [*chosen, *own]
    return Components(offered, np.eye(len(pool.sizes))[chosen])
