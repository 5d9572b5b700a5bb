"""What to do where the controls determine the treatment, as at a cut-off.

No treatment learner is then right unless it leaves nothing, so the effect can rest only on the form
in which the controls are written. M would take from r_A the very variation that this form leaves.
"""

import numpy as np

from ...design import Array
from ...identify import SUSPECT, Rule, determining_rule
from ...inference import Estimate
from .model import LinearModel
from .published import Published
from .smoothed import Smoothed
from .textbook import DML

SUSPECT_OF_LINES = 0.8  # they cannot follow the rule itself, so they leave more
NOTHING = 1e-6
# Of a cut-off's r_A, the kernel leaves 0.2 to 0.4 in 60 rows and 0.1 to 0.25 in 150. Of a kink's
# it leaves less. Real variation does not fade with n.
SLOPE_TIMES_ROOT_N = 3.5


def identified(model: LinearModel) -> LinearModel:
    """Refuse flexible learners there, and for the others return the uncorrected score."""
    fits, design = model.nuisances, model.design
    names = design.exogenous.base_names
    subject = f"{fits.role} {' or '.join(names[:3])}" + (" or another" if len(names) > 3 else "")
    least = min(
        _least_share(fits.r_z(model.folds), fits.z),
        _least_share(fits.v(model.folds), fits.a),
    )
    if fits.outcome_learner.flexible or fits.treatment_learner.flexible:
        if rule := determining_rule(design, search=least < SUSPECT):
            raise rule.error()
        if least < NOTHING:
            raise Rule(subject).error()
    elif isinstance(model, Smoothed) and design.controls.names and not design.as_written:
        rule = determining_rule(design, search=least < SUSPECT_OF_LINES)
        least_slope = min(SLOPE_TIMES_ROOT_N / design.n**0.5, 0.5)
        if rule or not isinstance(model, Published) and _slope_left(model) < least_slope:
            return Uncorrected(model, str(rule or f"The controls all but determine the {subject}"))
    return model


def check_possible(model: LinearModel, estimate: Estimate) -> None:
    """Refuse a difference between arms that no two outcomes have, if it is mostly noise.

    The controls then all but fix the arms, and the estimate is a ratio of the learners' errors.
    """
    fits, design = model.nuisances, model.design
    flexible = fits.outcome_learner.flexible or fits.treatment_learner.flexible
    reach = np.ptp(design.y) / np.ptp(design.treatments.values, axis=0)
    wild = (abs(estimate.params) > reach) & (4 * estimate.standard_errors > reach)
    dummies = (len(np.unique(column)) == 2 for column in design.treatments.values.T)
    if wild.any() and flexible and not design.instruments and all(dummies):
        raise Rule(f"treatment {design.treatments.names[wild.argmax()]}", nearly=True).error()


def _least_share(residuals: Array, columns: Array) -> float:
    """Return the least share of its variance that any combination of the columns has left."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    whitened = np.linalg.solve(np.linalg.qr(centred.T)[1].T, residuals.mean(axis=1))
    return float(np.linalg.eigvalsh(whitened @ whitened.T)[0])


def _slope_left(model: Smoothed) -> float:
    """Return the least share of r_A's variance that the correction leaves in any column."""
    w, r = model.vcov.weights, model.residuals
    z = model.score(model.start()).z.reshape(r.r_a.shape)
    return float(np.min(np.sum(w * z * r.r_a, axis=(1, 2)) / np.sum(w * r.r_a**2, axis=(1, 2))))


class Uncorrected(DML):
    """Standard DML, in the place of a method that has nothing to work on."""

    def __init__(self, asked: LinearModel, reason: str) -> None:
        super().__init__(asked.nuisances, asked.vcov)
        self.jackknife = asked.jackknife
        self.caveat = (
            f"{reason}, so the estimate rests on their form as written, as that of OLS does. It "
            "is not corrected. If the treatment is assigned to whole groups, give them to cluster=."
        )
