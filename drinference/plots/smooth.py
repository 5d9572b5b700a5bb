"""The plot of an s() term."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..checks.arguments import position
from ..checks.report import rounded
from ..design import Array, Controls, Smooth
from ..errors import OptionError
from ..estimands import PartiallyLinear
from .canvas import BIN_ABOVE, GREY, PALETTE, Axes, axes, cloud, legend, plain, round_levels
from .shapes import FittedShape

POINTS, SIDE = 200, 70
FEW_VALUES = 5
TOO_FAR = 0.1  # from the nearest row, as a share of each axis

# A curve's label, the values of the `by` columns along it, and the rows that lie on it, if any do.
Slice = tuple[str, dict[int, Array | float], Array | None]


def plot_smooth(
    fit: PartiallyLinear, levels: Mapping[str, pd.Index], name: str | None, ax: Axes | None
) -> Axes:
    """Draw the term. `levels` holds each factor's levels, which name the curves of a `by`."""
    controls = fit.design.controls
    smooth = _chosen(controls, name)
    shape, outcome = FittedShape(fit), fit.design.outcome_name
    names = [controls.names[j] for j in smooth.columns]
    if len(names) == 2:
        averaged = ", averaged over by" if smooth.by else ""
        ax = axes(ax, f"{smooth.name}: contribution to {outcome}{averaged}", *names)
        _surface(ax, shape, smooth)
    else:
        ax = axes(ax, smooth.name, names[0], f"Contribution to {outcome}")
        _curves(ax, shape, smooth, _slices(controls, smooth, levels))
    return ax


def _chosen(controls: Controls, name: str | None) -> Smooth:
    if not controls.smooths:
        raise OptionError(
            "The formula has no s() term to plot. Write a control as s(x) to see its shape."
        )
    for smooth in controls.smooths:
        if name in [controls.names[j] for j in smooth.columns]:
            return smooth
    return controls.smooths[position(name, [s.name for s in controls.smooths], "smooth")]


def _slices(controls: Controls, smooth: Smooth, levels: Mapping[str, pd.Index]) -> list[Slice]:
    by = controls.values[:, list(smooth.by)]
    if not smooth.by:
        return [("fitted shape", {}, np.ones(len(by), dtype=bool))]
    term = controls.terms[smooth.by[0]]
    if smooth.by_factor:
        labels = list(map(str, levels[term]))
        # A dummy is named term[T.level], or term[level] where every level has one.
        dummies = [controls.names[j].removeprefix(term) for j in smooth.by]
        settings = np.array([[d in (f"[T.{g}]", f"[{g}]") for d in dummies] for g in labels])
        term = ", ".join(controls.variables[smooth.by[0]])
    else:
        seen = np.unique(by)
        if len(seen) > FEW_VALUES:
            typical = np.unique(np.quantile(by, [0.1, 0.5, 0.9]))
            return [(f"{term} = {rounded(z)}", {smooth.by[0]: z}, None) for z in typical]
        settings, labels = seen[:, None], list(map(rounded, seen))
    return [
        (f"{term} = {label}", dict(zip(smooth.by, setting)), (by == setting).all(axis=1))
        for label, setting in zip(labels, settings)
    ]


def _curves(ax: Axes, shape: FittedShape, smooth: Smooth, slices: list[Slice]) -> None:
    j, w = smooth.columns[0], shape.w
    x = shape.controls.values[:, j]
    # Only differences have a meaning, so the curves are centred on the average row.
    quantiles = np.quantile(x, (np.arange(POINTS) + 0.5) / POINTS)
    centre = shape({j: quantiles}).mean()
    for (label, by, rows), colour in zip(slices, cycle(PALETTE)):
        seen = x if rows is None else x[rows]
        grid = np.linspace(seen.min(), seen.max(), POINTS)
        curve = shape({j: grid} | by) - centre
        ax.plot(grid, curve, color=colour, linewidth=2, label=plain(label), zorder=4)
        if rows is not None:
            line = partial(np.interp, xp=grid, fp=curve)
            dots, binned = colour if by else GREY, len(x) > BIN_ABOVE
            cloud(ax, seen, shape.residuals[rows], w[rows], line, dots, binned, label=not by)
    legend(ax, ncols=1 + len(slices) // 9)


def _surface(ax: Axes, shape: FittedShape, smooth: Smooth) -> None:
    points = shape.controls.values[:, list(smooth.columns)]
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    square = np.stack(np.meshgrid(*2 * [np.linspace(0, 1, SIDE)]), axis=-1).reshape(-1, 2)
    grid, some = low + width * square, points[:: 1 + len(points) // BIN_ABOVE]
    height = shape(dict(zip(smooth.columns, grid.T)))
    height -= shape(dict(zip(smooth.columns, some.T))).mean()
    # Far from the data the surface is a guess.
    far = KDTree((some - low) / width).query(square)[0] > TOO_FAR
    x, y = grid.T.reshape(2, SIDE, SIDE)
    surface = np.ma.masked_array(height, far).reshape(SIDE, SIDE)
    steps, reach = round_levels(surface.min(), surface.max()), 1.6 * abs(surface).max()
    ax.contourf(x, y, surface, steps, cmap="RdBu_r", vmin=-reach, vmax=reach)
    lines = ax.contour(x, y, surface, steps, colors="0.2", linewidths=0.7, linestyles="solid")
    ax.clabel(lines, fmt=rounded, fontsize="small")
    ax.scatter(some[:, 0], some[:, 1], 4, "black", alpha=0.25, linewidths=0)
