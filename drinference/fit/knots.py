"""Whether a fitted curve needs more knots.

A basis that only just suffices still leaves a bias as large as the standard error. So the band
comes from one that is twice as fine, after Chen, Christensen and Kankanala (2024).
"""

from dataclasses import replace

import numpy as np
from scipy import special

from ..design import Curve, crossed
from ..inference import referred, statistic
from .fit import Fit

LEVEL = 0.05  # of each of the two tests: a false alarm only widens the band


def needs_more_knots(fit: Fit) -> bool:
    """Say whether half of any curve's knots would be too few, or its residuals have a shape."""
    curves = [curve for curve in fit.design.curves if curve.halving is not None]
    if curves:  # the kind of standard errors that is asked for must not move the curve
        fit = fit.with_errors(replace(fit.options, cov_type=None, cov_kwds=None, use_t=None))
    pvalues = (test(fit, curve) for curve in curves for test in (_half_would_do, _nothing_left))
    return any(pvalue < LEVEL / len(curves) for pvalue in pvalues)


def _half_would_do(fit: Fit, curve: Curve) -> float:
    assert curve.halving is not None
    estimate = fit.estimate
    matrix = curve.halving @ np.eye(len(estimate.params))[list(curve.columns)]
    if len(matrix) > estimate.freedom.nominal / 2:  # too few clusters for this test
        return 1.0
    value = statistic(matrix @ estimate.params, matrix @ estimate.cov @ matrix.T)
    return referred(value, len(matrix), estimate.freedom.nominal, small=True)[1]


def _nothing_left(fit: Fit, curve: Curve) -> float:
    """Test the residual's sums in narrow bins, which show a shape that both bases miss."""
    design = fit.design
    if design.instruments:  # the residual then goes with the dose
        return 1.0
    residual = fit.linear("A curve").residual_at(fit.estimate.params)
    cell = crossed(curve.bins, design.units)
    sums, owner = np.bincount(cell, design.w * curve.multiplier * residual), np.empty_like(cell)
    owner[cell] = curve.bins
    totals, squares = (np.bincount(owner[: len(sums)], each) for each in (sums, sums**2))
    chi2 = np.sum(totals**2 / (squares + 1e-300))
    return float(special.chdtrc(np.count_nonzero(squares), chi2))
