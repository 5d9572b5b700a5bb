"""What two outside learners both miss, as the default learner finds it in their residuals."""

from dataclasses import replace

import numpy as np

from ..design import Array, Regressors
from ..errors import DRInferenceError
from ..fit import Fit, LinearFit
from ..learners import Auto
from ..learners.stack import Stack
from ..options import Options


def leftover_shift(fit: Fit) -> Array | None:
    """Return how far each effect would move without it, or None where the check does not apply.

    The residuals are those at the estimate, so the slope of one on the other, net of the controls
    once more, is the move.
    """
    if not isinstance(fit, LinearFit) or fit.options.family or fit.folds.count == 1:
        return None
    members = (
        each.members.values() if isinstance(each, Stack) else [each] for each in fit.learners
    )
    if any(isinstance(member, Auto) for each in members for member in each):
        return None
    if not any(each.flexible for each in fit.learners):
        return None
    design, r = fit.design, fit.residuals

    def columns(values: Array) -> Regressors:
        values, names = values.mean(axis=1).T, design.treatments.names
        return Regressors.plain(values, names)

    residuals = replace(
        design,
        y=fit.resid,
        treatments=columns(r.v if design.instruments else fit.partialled_a),
        instruments=columns(r.r_a) if design.instruments else None,
    )
    options = Options(
        method="dml", random_state=fit.seed, n_jobs=fit.options.n_jobs, progress=False
    )
    try:
        return np.array(LinearFit(residuals, options).estimate.params)
    except DRInferenceError:  # too few units for the default's own folds
        return None
