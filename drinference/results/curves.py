"""The values of a fitted curve, and the restrictions that make it flat or straight."""

from typing import Any

import numpy as np
import pandas as pd

from ..checks.arguments import check_alpha, position
from ..design import Array, Curve, Design
from ..errors import OptionError
from ..inference import Estimate, pointwise
from .coefficients import wald_table

SHAPES = ("flat", "straight")


def find_curve(design: Design, term: str | None) -> Curve:
    if not design.curves:
        raise OptionError(
            "This model has no curve. Write y ~ s(dose) | x for the effect of a dose, or "
            "y ~ a + a:s(x) | x for an effect that varies. plot_smooth() shows a control's s()."
        )
    return design.curves[position(term, [curve.name for curve in design.curves])]


def values(curve: Curve, estimate: Estimate, at: Any, alpha: float, joint: bool) -> pd.DataFrame:
    """Return a `wald_table` by value. A `joint` band holds over the usual grid as well."""
    check_alpha(alpha)
    try:
        points = curve.grid if at is None else np.array(at, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        points = np.array([np.nan])
    if points.ndim != 1 or not len(points) or not np.isfinite(points).all():
        raise OptionError(f"at must be one or more finite values of {curve.variable}.")
    matrix = _rows(curve, estimate, points)
    if joint:
        band = _rows(curve, estimate, np.union1d(curve.grid, points[:200]))
        alpha = pointwise(band @ estimate.cov @ band.T, alpha)
    errors = np.sqrt(np.einsum("ij,jk,ik->i", matrix, estimate.cov, matrix))
    df = estimate.freedom.each(matrix)
    table = wald_table(points, matrix @ estimate.params, errors, df, alpha)
    return table.rename_axis(curve.variable)


def restrictions(curve: Curve, shape: str, count: int) -> Array:
    """Return R, among `count` effects, for which Rθ = 0 gives the curve a shape."""
    own = curve.shapes[SHAPES[position(shape, SHAPES, "shape")]]
    return own @ np.eye(count)[list(curve.columns)]


def _rows(curve: Curve, estimate: Estimate, points: Array) -> Array:
    matrix = np.zeros((len(points), len(estimate.params)))
    matrix[:, curve.columns] = curve.basis(points)
    if curve.level is not None:
        matrix[:, curve.level] = 1
    return matrix
