"""The default method where the effect varies: θ is then its average, weighted by Var(A | L).

The correction, the leverage weights and a learner's search all count rare rows for less. That is
harmless if every row has the same effect, but the rare rows of a skewed outcome have the largest.
So the outcome loses the part (τ̂ - τ̄) v, where τ̄ is τ̂'s average under the weights v². What is left
has a nearly constant effect with the same average, and the noise of τ̄ goes back into the score.
"""

from dataclasses import replace

import numpy as np

from ...design import Array
from ...inference import Adjustment, Score
from ...sampling import Folds
from ..variation import Variation, find_variation
from .corrected import Corrected
from .instruments import first_stage_f
from .model import LinearModel
from .nuisances import Nuisances, Residuals

STRONG = 100  # the first-stage F from which Wald tests hold their size (Lee and others, 2022)


def allowing_variation(model: LinearModel) -> LinearModel:
    """Return the default method with a varying effect, if the rows show one."""
    design, fits = model.design, model.nuisances
    as_written = design.treatments.modifier is not None or design.curves
    if not isinstance(model, Corrected) or as_written or model.fixed_in_cells:
        return model
    folds = model.folds
    if folds.count == 1:
        return model
    z, v = _left_of_treatments(fits, folds)
    if design.instruments and first_stage_f(z, v, model.sampling).min() < STRONG:
        return model
    sides = z.mean(axis=1), fits.v(folds).mean(axis=1), fits.partialled_y(folds).mean(axis=0)
    variation = find_variation(fits.task, model.sampling, *sides, model.weights)
    return Varying(model, variation) if variation else model


def _left_of_treatments(fits: Nuisances, folds: Folds) -> tuple[Array, Array]:
    """Return z and v from opposite halves, so that z v has the mean Cov(Z, A | L)."""
    if fits.design.instruments:
        return fits.instruments(folds)[1], folds.swapped(fits.v(folds))
    # One of the two learners may be wrong.
    v = min(fits.partialled_a(folds), fits.v(folds), key=lambda each: np.var(each, (1, 2)).prod())
    return v, folds.swapped(v)


class Varying(Corrected):
    def __init__(self, constant: Corrected, variation: Variation) -> None:
        fits, folds, self.variation = constant.nuisances, constant.folds, variation
        self.sampling = constant.sampling
        # A classifier can fit no outcome but the real one.
        if variation.steers and not fits.outcome_learner.classifier:
            # Terms that only the outcome needs would add their noise to v, above all in rare rows.
            self._centre(*_left_of_treatments(fits.relearned(np.zeros(fits.design.n)), folds))
            fits = fits.relearned(fits.design.y - self.part)
        else:
            self._centre(*_left_of_treatments(fits, folds))
            fits = fits.without(self.part)
        super().__init__(fits, constant.sampling, constant.bandwidth)
        self.design = constant.design

    def _centre(self, z: Array, v: Array) -> None:
        """Set the part of the outcome that is taken out, and each row's influence on τ̄."""
        w, effects = self.sampling.weights, self.variation.effects
        # How θ̂ would follow a change in each row's effects: (k, k, n), summing to the identity.
        shares = np.einsum("ifn,jfn->ijn", z, v)
        self.shares = np.tensordot(np.linalg.inv(shares @ w), shares, 1)
        self.v = v.mean(axis=1)
        gaps = effects - np.einsum("ijn,jn->i", self.shares, w * effects)[:, None]
        self.part = (gaps * self.v).sum(axis=0)
        self.average_influence = np.einsum("ijn,jn->in", self.shares, gaps)

    def score_of(self, r: Residuals) -> Score:
        score, w = super().score_of(r), self.sampling.weights
        slope = score.slope(w)
        # The slopes' noise reaches θ̂ as far as the score's own weights differ from v².
        own = np.linalg.solve(slope.mean(axis=0), score.z.mean(axis=(1, 2)))
        times = self.variation.times
        average = np.array([times(row) @ w for row in self.shares])
        gap = average - (own * w) @ times(self.v).T
        gap -= (np.eye(len(own)) - (own * w) @ self.v.T) @ average
        influence = self.average_influence + self.variation.influence(gap)
        return replace(score, psi=score.psi + (slope @ influence).swapaxes(0, 1))

    @property
    def unexplained(self) -> Residuals:
        r, part = self.residuals, self.nuisances.task.effects.remove(self.part)
        return replace(r, r_y=r.r_y + part)

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        if self.design.instruments:
            average = "over the rows, weighted by how far the instruments move their treatment"
        else:
            average = (
                "over the rows, weighted by the variance of their treatment given the controls"
            )
        return self.variation.adjustment(average), *super().adjustments
