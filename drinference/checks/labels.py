"""Fractions that act as labels, as a date in years does. Only whole numbers get fixed effects."""

from typing import NamedTuple

import numpy as np

from ..design import Array
from ..fit import Fit, LinearFit
from ..learners import reads_codes
from .groups import discrete_factors

LEAST_Z = 4  # of the move, which is tried for each such control


class Move(NamedTuple):
    control: str
    term: str
    size: float  # in standard errors


def move_by_values(fit: Fit) -> Move | None:
    """Return the furthest that an estimate would clearly move, given an effect for each value."""
    design, moves = fit.design, []
    if (
        not isinstance(fit, LinearFit)
        or design.instruments
        or not reads_codes(fit.options.learners)
    ):
        return None
    fractions = {
        term
        for term, x in zip(design.controls.terms, design.controls.values.T)
        if (x[:100] % 1).any()
    }
    for factor in (f for f in discrete_factors(fit) if f.name in fractions):
        residual, errors = fit.residual_at(fit.estimate.params), fit.estimate.standard_errors
        for term, pull, error in zip(design.treatments.names, fit.estimate.pull, errors):
            move, noise = _move(pull / design.w, residual, design.w, factor.codes)
            if abs(move) > LEAST_Z * noise:
                scale = np.sum(pull**2 / design.w)  # from the slope on z to that on the treatment
                moves.append(Move(factor.name, term, abs(move) * scale / error))
    return max(moves, key=lambda each: each.size, default=None)


def _move(z: Array, residual: Array, w: Array, values: Array) -> tuple[float, float]:
    """Return the residual's slope on z within the values less that in all rows, and its noise."""
    within = z - (np.bincount(values, w * z) / np.bincount(values, w))[values]
    scores = w * residual * (within / (w @ within**2 + 1e-300) - z / (w @ z**2))
    return float(scores.sum()), float(np.linalg.norm(scores))
