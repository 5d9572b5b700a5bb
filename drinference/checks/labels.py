"""Fractions that act as labels, as a date in years does. Only whole numbers get fixed effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design import Array, has_repeats
from ..fit import Fit
from ..fixed_effects.ids import SEVERAL_ROWS
from ..learners import finds_ids
from .groups import runs_of_rows

LEAST_Z = 4  # of the move, which is tried for each such control


class Move(NamedTuple):
    control: str
    term: str
    size: float  # in standard errors


def move_by_values(fit: Fit) -> Move | None:
    """Return the furthest that an estimate would clearly move, given an effect for each value."""
    design, estimate, moves = fit.design, fit.estimate, []
    if design.instruments or not finds_ids(fit.options.learners):
        return None
    rows, x = runs_of_rows(design.n), design.controls.values
    amounts = {j for smooth in design.controls.smooths for j in smooth.columns}
    underived = {j for j, parents in enumerate(design.controls.parents) if not parents}
    fractions = (j for j in sorted(underived - amounts) if (x[:100, j] % 1).any())
    each = {j: pd.factorize(x[rows, j])[0] for j in fractions if has_repeats(x[:, j])}
    if not (
        columns := {j: v for j, v in each.items() if np.median(np.bincount(v)) >= SEVERAL_ROWS}
    ):
        return None
    if (residual := fit.estimand.score_residual()) is None:
        return None
    w, residual = design.w[rows], residual[rows]
    units = (
        np.arange(len(rows)) if fit.task.design.fold_units is None else fit.task.design.units[rows]
    )
    # The estimate is Σ w z · outcome, so a slope on z moves it by that times Σ w z².
    z = estimate.estimator_weights[:, rows] / w
    scales = z**2 @ w * design.n / len(rows) / estimate.standard_errors
    for j, values in columns.items():
        for term, own, scale in zip(design.treatments.names, z, scales):
            scores = np.bincount(units, _scores(own, residual, w, values))
            move, noise = scores.sum(), np.linalg.norm(scores)
            if abs(move) > LEAST_Z * noise:
                moves.append(Move(design.controls.terms[j], term, abs(move) * scale))
    return max(moves, key=lambda each: each.size, default=None)


def _scores(z: Array, residual: Array, w: Array, values: Array) -> Array:
    """Return each row's part in the residual's slope on z within the values, less that in all."""
    within = z - (np.bincount(values, w * z) / np.bincount(values, w))[values]
    return w * residual * (within / (w @ within**2 + 1e-300) - z / (w @ z**2 + 1e-300))
