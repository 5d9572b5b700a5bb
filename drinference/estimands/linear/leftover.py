"""What two outside learners both miss, as the default learner finds it in their residuals.

The residuals are those at the estimate, so the slope of one on the other, net of the controls once
more, is how far the estimate would move.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...design import Array, Design, Regressors
from ...learners import Learner
from ...learners.stack import Stack
from .nuisances import Residuals


def may_leave_patterns(learners: Sequence[Learner]) -> bool:
    """Say whether some learner is flexible, and none is the default."""
    members = (each.members.values() if isinstance(each, Stack) else [each] for each in learners)
    has_default = any(member.name == "auto" for each in members for member in each)
    return not has_default and any(each.flexible for each in learners)


def residual_design(design: Design, r: Residuals, partialled_a: Array, resid: Array) -> Design:
    def columns(values: Array) -> Regressors:
        return Regressors.plain(values.mean(axis=1).T, design.treatments.names)

    if design.instruments:
        return replace(design, y=resid, treatments=columns(r.v), instruments=columns(r.r_a))
    return replace(design, y=resid, treatments=columns(partialled_a))
