"""The default method: the paper's two regressions, on crossed halves, with an exact projection.

The paper regresses r_Y on the very ĝ that r_A contains. The noise in ĝ is then in both, and becomes
a bias of about G' times its variance. Here each learner is fitted on two halves of the training
rows. One half gives r_A and M, and the other r_Y and G, so that the two sides share no noise.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...correction import project
from ...design import Array
from ...folds import Folds
from ...inference import Adjustment, Score
from . import contrasts, steps
from .nuisances import Residuals
from .smoothed import Smoothed
from .textbook import dml_score


class Corrected(Smoothed):
    """ψ = u e, where u and e are what 1, G and M leave of r_A and r_Y."""

    title = "Doubly robust (dr)"
    jackknife = weighs_leverage = True
    correct = staticmethod(project)

    @cached_property
    def single_cross_fitting(self) -> steps.Widening | None:
        return steps.single_cross_fitting(self.nuisances)

    @cached_property
    def constant_in_cells(self) -> Adjustment | None:
        return steps.constant_in_cells(self.design)

    @property
    def corrects(self) -> bool:
        return not (self.single_cross_fitting or self.constant_in_cells)

    @cached_property
    def folds(self) -> Folds:
        task = self.nuisances.task
        if self.single_cross_fitting or task.folds.count == 1:
            return task.folds
        return self.nuisances.halves

    def fitted(self, theta: Array) -> Residuals:
        r = super().fitted(theta)
        if self.single_cross_fitting and self.nuisances.needs_refits:
            return replace(r, v=self.nuisances.derivative(theta, self.folds))
        return replace(r, v=self.folds.swapped(r.v), r_y=self.folds.swapped(r.r_y))

    def indices(self, r: Residuals, fits: slice = slice(None)) -> tuple[Array, Array]:
        others = self.folds.swapped(np.arange(len(r.r_y))[:, None])[fits, 0]
        return self.residuals.g_hat(others), r.m_hat(others)

    @property
    def smoothed_in(self) -> tuple[Array, tuple]:
        """All folds at once, unless each has its own bandwidths. One would fit its own noise."""
        by_fold = isinstance(self.bandwidth, dict) or self.folds.count == 1
        return super().smoothed_in if by_fold else (0 * self.folds.labels[:, :1], ("all",))

    @cached_property
    def comparisons(self) -> list[contrasts.Contrast]:
        """Each works on what those before it leave. Neighbours leave nothing to the others."""
        fits, r, made = self.nuisances, self.residuals, []
        if on_map := contrasts.compare_neighbours(fits, r):
            return [on_map]
        for compare in contrasts.compare_in_leaves, contrasts.second_order_correction:
            if contrast := compare(fits, r, self.weights):
                made.append(contrast)
                r = replace(r, r_a=contrast.r_a)
        return made

    @property
    def instruments(self) -> Array:
        return self.comparisons[-1].r_a if self.comparisons else self.residuals.r_a

    @cached_property
    def weights(self) -> Array | float:
        return steps.leverage_weights(self.nuisances, self.folds) if self.weighs_leverage else 1.0

    @cached_property
    def pairing(self) -> Adjustment | None:
        return steps.averaged_cross_fits(self.nuisances, self.vcov, self.folds)

    def start(self) -> Array:
        theta = super().start()
        return (theta[:, ::2] + theta[:, 1::2]) / 2 if self.pairing else theta

    def score(self, theta: Array) -> Score:
        return super().score(theta.repeat(len(self.residuals.r_y) // theta.shape[1], axis=1))

    def score_of(self, r: Residuals) -> Score:
        r = replace(r, r_a=self.instruments)
        score = super().score_of(r) if self.corrects else dml_score(r)
        if np.ndim(self.weights):
            score = replace(score, psi=score.psi * self.weights, z=score.z * self.weights)
        return score.paired() if self.pairing else score

    @cached_property
    def widenings(self) -> list[steps.Widening]:
        own = self.single_cross_fitting, steps.shrinkage_bias(self.nuisances)
        return [*filter(None, own), *super().widenings]

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        named = (
            self.constant_in_cells if self.design.controls.names else None,
            self.pairing,
            Adjustment("leverage weights") if np.min(self.weights) < steps.NOTABLE_WEIGHT else None,
            *super().adjustments,
            *(contrast.adjustment for contrast in self.comparisons),
        )
        return tuple(filter(None, named))
