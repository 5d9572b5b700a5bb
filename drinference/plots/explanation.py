"""The plot of the steps from OLS to an estimate."""

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, ORANGE, Axes, axes, wrapped


def plot_steps(ols: float, changes: pd.Series, term: str, outcome: str, ax: Axes | None) -> Axes:
    ax = axes(ax, "From OLS to this fit", f"Effect of {term} on {outcome}", "")
    stops, rows = ols + np.r_[0, changes.cumsum()], np.arange(len(changes) + 2)
    ax.vlines(stops, rows[:-1], rows[1:], GREY, linewidth=0.8)
    colours = [ORANGE] * (len(changes) - 1) + [GREY]
    ax.barh(rows[1:-1], changes, 0.5, left=stops[:-1], color=colours, zorder=2)
    ax.plot(stops[0], 0, "o", color=GREY)
    ax.plot(stops[-1], rows[-1], "o", color=BLUE)
    ax.set_yticks(rows, [wrapped(name, 28) for name in ("OLS", *changes.index, "This fit")])
    ax.use_sticky_edges = False
    ax.margins(x=0.08)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return ax
