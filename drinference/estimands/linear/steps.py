"""The adjustments that the default method makes in finite samples. Each returns None if idle.

`studies/adjustments.py` measures what is lost when each is left out.
"""

import warnings
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...design import Array, Design, constant_within, crossed
from ...errors import DRInferenceWarning
from ...folds import Folds
from ...inference import Adjustment
from ...vcov import Vcov
from .nuisances import Nuisances

FEW_UNITS, FEW_UNITS_A_COLUMN, FEW_INFORMATIVE = 500, 30, 100
MANY_PARAMETERS = 0.04  # for each unit: the excess is then over a tenth of the variance
MOST_PARAMETERS = 0.2  # for each unit: a training half then has only two units for each
ROWS_A_CELL = 4  # a kernel cannot single out fewer

NOTABLE_WEIGHT = 0.25  # the summary names the leverage weights if any row's is below this


class Widening(NamedTuple):
    adjustment: Adjustment
    variance: float  # to add, as a share of the sandwich's


def averaged_cross_fits(fits: Nuisances, vcov: Vcov, folds: Folds) -> Adjustment | None:
    """Average the two crossings' scores before their variance is taken.

    Each alone has twice the learners' noise of their average. That excess grows with the shapes
    that a learner misses, and so covers their bias. But where least squares has few units for its
    coefficients, or the treatment varies in only a few, it is mostly noise, which leaves none.
    """
    if folds.circle is None or not (coefficients := min(_parameters(fits))):
        return None
    enough = max(FEW_UNITS, FEW_UNITS_A_COLUMN * len(fits.design.controls.names))
    squares = (fits.r_z(folds)[:, 0] * leverage_weights(fits, folds)) ** 2
    informative = np.min(squares.sum(axis=1) ** 2 / (squares**2).sum(axis=1))
    few = vcov.count < enough or informative < FEW_INFORMATIVE or coefficients > MANY_PARAMETERS
    return Adjustment("averaged cross-fits") if few else None


def _parameters(fits: Nuisances) -> tuple[float, float]:
    """Return each side's least-squares coefficients for each unit, which are 0 for trees."""
    return (
        fits.treatment_learner.findings.parameters_per_unit,
        fits.outcome_learner.findings.parameters_per_unit,
    )


def leverage_weights(fits: Nuisances, folds: Folds) -> Array:
    """Weight each row's score by the precision of its two out-of-fold residuals.

    At a row of leverage h, a fit on a share s of the others adds h / (1 - h) / s to the variance
    of a residual. So a rare corner, where predictions are wild, counts for little, as in OLS. The
    weight depends on the controls alone, and the score keeps its mean of zero.
    """
    learners = fits.treatment_learner, fits.outcome_learner
    share = folds.copies * folds.plan[0].mean()  # the two halves' noise is averaged
    known = [h for learner in learners if (h := learner.leverage(folds)) is not None]
    # A row's own weight is taken out of its leverage, because it may depend on the outcome.
    each = [(1 - h) / (1 - h + h / fits.design.w / share) for h in known]
    return np.prod([np.ones(fits.design.n), *each], axis=0)


def single_cross_fitting(fits: Nuisances) -> Widening | None:
    """Train on whole folds, if half of them are too few for a learner's d coefficients a unit.

    The two sides then share their noise, which G and M would turn into a bias, so the score is
    left uncorrected. That noise also correlates the folds' scores by about d, which the sandwich
    cannot see. And the slope must come from m̂'s own terms, because noise that only Out(A) has
    would inflate it.
    """
    if fits.task.folds.count == 1:
        return None
    shares = _parameters(fits)
    if max(shares) <= MOST_PARAMETERS:
        return None
    d = min(min(shares) / (1 - 1 / fits.task.folds.count), 0.9)
    note = (
        "The learners have too many coefficients to fit on half of the sample, so the score is "
        "standard DML's, with its standard error widened for them."
    )
    return Widening(Adjustment("single cross-fitting", note), d / (1 - d))


def constant_in_cells(design: Design) -> Adjustment | None:
    """Leave the score uncorrected where groups and periods fix the treatment of many rows each.

    What fixed effects leave of m̂ tells those cells apart. So M would predict r_A from it, and take
    the very variation that shows the effect.
    """
    if not design.as_written:
        if len(design.absorb) < 2:
            return None
        cells = reduce(crossed, (factor.codes for factor in design.absorb))
        fixed = any(constant_within(column, cells) for column in design.exogenous.values.T)
        if not fixed or ROWS_A_CELL * (cells.max() + 1) > design.n:
            return None
    note = "The groups and periods fix the treatment, so the score is not corrected."
    return Adjustment("treatment constant within group and period", note)


def shrinkage_bias(fits: Nuisances) -> Widening | None:
    """Add to the variance the square of the bias that two ridges leave, if they shrink alike."""
    design = fits.design
    bias = (
        design.n_units
        * fits.treatment_learner.findings.shrinkage
        * fits.outcome_learner.findings.shrinkage
    )
    if bias > 1:
        message = (
            f"The {len(design.controls.names)} controls are too many for {design.n} "
            "rows, and too many of them matter, so some confounding is left in the estimate. "
            "The interval is widened, but may still miss. Use fewer controls, or more rows."
        )
        warnings.warn(message, DRInferenceWarning, stacklevel=2)
    note = (
        f"The bias that shrinkage may leave adds {(1 + bias) ** 0.5 - 1:.0%} to the standard error."
    )
    return Widening(Adjustment("shrinkage bias", note), bias) if bias > 0.01 else None


def fitted_instruments(strength: float, folds: Folds) -> Widening | None:
    """Allow for each fold's combination of the instruments being fitted on the others.

    That correlates the folds' scores, by at most the share of the combination that is noise.
    """
    if folds.count == 1:
        return None
    noise = 1 / (1 + (1 - 1 / folds.count) * max(strength - 1, 0))
    note = (
        "The instruments are combined out of fold, so that their number adds no bias. That adds "
        f"{(1 + noise) ** 0.5 - 1:.0%} to the standard error."
    )
    return Widening(Adjustment("fitted instruments", note), noise)
