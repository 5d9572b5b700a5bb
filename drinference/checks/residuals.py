"""The views of a fit's residuals that the checks and plots share."""

import numpy as np

from ..design import Array
from ..estimands import LearnerFit
from ..fit import Fit


def own_residual(columns: Array, w: Array) -> Array:
    """Return each of (k, splits, n) columns less its regression on the others, in each split."""
    scale = columns.std(axis=(1, 2), keepdims=True)
    unit = columns / scale
    precision = np.linalg.inv(np.einsum("isn,jsn->sij", w * unit, unit))
    rows = precision / np.einsum("sii->si", precision)[:, :, None]
    return scale * np.einsum("sij,jsn->isn", rows, unit)


def learned_columns(fit: Fit) -> list[tuple[LearnerFit, Array]]:
    """Return the fit and the values of each base column of the instruments, or else treatments."""
    columns, role = fit.design.exogenous, "instrument" if fit.design.instruments else "treatment"
    # Least squares learns a·x as it stands, and other learners learn a alone.
    values = dict(zip(columns.names, columns.values.T))
    values |= dict(zip(columns.base_names, columns.base.T))
    return [(f, values[f.variable]) for f in fit.learner_fits if f.role == role]


def probability(fit: Fit, values: Array, learned: LearnerFit) -> Array | None:
    """Return the predicted chance of a two-valued column's higher value, or None for others."""
    if fit.effects.has_units and not learned.is_probability:
        return None
    low, high = values.min(), values.max()
    if not np.isin(values, (low, high)).all():
        return None
    return np.clip((values - learned.residuals.mean(axis=0) - low) / (high - low), 0, 1)
