"""The default method where the effect varies: θ is then its average, weighted by Var(A | L).

The correction, the leverage weights and a learner's search all count rare rows for less. That is
harmless if every row has the same effect, but the rare rows of a skewed outcome have the largest.
So the outcome loses the part (τ̂ - τ̄) v, where τ̄ is τ̂'s average under the weights v². What is left
has a nearly constant effect with the same average, and the noise of τ̄ goes back into the score.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...design import Array
from ...folds import Folds
from ...inference import Adjustment, Score
from ..modifiers import find_variation
from ..variation import Sides, Variation
from .corrected import Corrected
from .instruments import first_stage_f
from .model import LinearModel
from .nuisances import Nuisances, Residuals
from .steps import leverage_weights

STRONG = 100  # about the first-stage F from which a Wald test holds its size (Lee and others, 2022)


def allowing_variation(model: LinearModel) -> LinearModel:
    """Return the default method with a varying effect, if the rows show one."""
    design, fits = model.design, model.nuisances
    # The formula may itself say how the effect varies.
    as_written = design.treatments.modifier is not None or design.curves
    if not isinstance(model, Corrected) or as_written or model.constant_in_cells:
        return model
    folds = model.folds
    if folds.count == 1:
        return model
    # On uncorrelated columns, neither their units nor the origin of a polynomial can matter.
    left = fits.v(folds).mean(axis=1).T / design.n**0.5
    whitening = np.linalg.inv(np.linalg.qr(left, mode="r")).T
    if design.instruments:
        strengths = first_stage_f(*_left_of_treatments(fits, folds, whitening), model.vcov)
        if strengths.min() < STRONG:
            return model
    columns, sides = whitening @ design.treatments.values.T, _sides(fits, folds, whitening)
    seen = fits.outcome_learner.findings.modifiers
    variation = find_variation(
        fits.task, model.vcov, columns, sides, weighted=True, candidates=seen
    )
    return Varying(model, variation, whitening) if variation else model


def _sides(fits: Nuisances, folds: Folds, whitening: Array) -> Sides:
    z, v = (each.mean(axis=1) for each in _left_of_treatments(fits, folds, whitening))
    z = z if fits.design.instruments else v
    return Sides(z, v, fits.partialled_y(folds).mean(axis=0), leverage_weights(fits, folds))


def _left_of_treatments(fits: Nuisances, folds: Folds, whitening: Array) -> tuple[Array, Array]:
    """Return z and v from opposite halves, so that z v has the mean Cov(Z, A | L)."""
    v = np.tensordot(whitening, fits.v(folds), 1)
    if fits.design.instruments:
        return fits.instruments(folds)[1], folds.swapped(v)
    # One of the two learners may be wrong.
    v = min(v, np.tensordot(whitening, fits.partialled_a(folds), 1), key=np.linalg.norm)
    return v, folds.swapped(v)


class Centred(NamedTuple):
    """The effects of k columns, less their average τ̄."""

    v: Array  # (k, n)
    shares: Array  # (k, k, n): what each row's effects count for in τ̄
    gaps: Array  # (k, n): τ̂ - τ̄

    @classmethod
    def of(cls, effects: Array, z: Array, v: Array, w: Array) -> "Centred":
        products = np.einsum("ifn,jfn->ijn", z, v)
        shares = np.tensordot(np.linalg.inv(products @ w), products, 1)
        average = np.einsum("ijn,jn->i", shares, w * effects)
        return cls(v.mean(axis=1), shares, effects - average[:, None])

    @property
    def part(self) -> Array:
        """What the variation adds to each row's outcome."""
        return (self.gaps * self.v).sum(axis=0)

    @property
    def influence(self) -> Array:
        """Each row's influence on τ̄, with τ̂ held fixed."""
        return np.einsum("ijn,jn->in", self.shares, self.gaps)


class Varying(Corrected):
    """The same score, for the outcome less the part that varies."""

    def __init__(self, constant: Corrected, variation: Variation, whitening: Array) -> None:
        fits, design, folds = constant.nuisances, constant.design, constant.folds
        # A classifier can fit no outcome but the real one.
        again = variation.steers and not fits.outcome_learner.classifier
        # Terms that only the outcome needs would add their noise to v, above all in rare rows.
        alone = fits.relearned(np.zeros(design.n)) if again else fits
        z, v = _left_of_treatments(alone, folds, whitening)
        centred = Centred.of(variation.effects, z, v, design.w)
        taken: Array | float = 0.0
        if again:
            fits = fits.relearned(design.y - (taken := centred.part))
            # The first search took some of the variation for shapes, so its slopes were too small.
            sides = _sides(fits, folds, whitening)
            r_y = sides.r_y + (centred.gaps * sides.v).sum(axis=0)
            variation = replace(variation, sides=sides._replace(r_y=r_y))
            centred = Centred.of(variation.effects, z, v, design.w)
        self.variation, self.whitening, self.centred = variation, whitening, centred
        fits = fits.without(centred.part - taken)
        super().__init__(fits, constant.vcov, constant.bandwidth)
        self.design = design

    def score_of(self, r: Residuals) -> Score:
        score, w, times = super().score_of(r), self.design.w, self.variation.times
        slope, v = score.slope(w) @ self.whitening.T, self.centred.v
        omega = w * np.linalg.solve(slope.mean(axis=0), score.z.mean(axis=(1, 2)))
        # The noise of τ̂'s coefficients reaches θ̂ as far as the score's weights differ from v².
        in_average = np.array([times(row) @ w for row in self.centred.shares])
        gap = omega @ v.T @ in_average - omega @ times(v).T
        influence = self.centred.influence + self.variation.influence(gap)
        return replace(score, psi=score.psi + (slope @ influence).swapaxes(0, 1))

    @property
    def unexplained(self) -> Residuals:
        r, part = self.residuals, self.nuisances.task.effects.remove(self.centred.part)
        return replace(r, y=r.y + part, r_y=r.r_y + part)

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        weight = "how far the instruments move" if self.design.instruments else "the variance of"
        average = f"The estimate is its average, weighted by {weight} the treatment."
        return self.variation.adjustment(average), *super().adjustments
