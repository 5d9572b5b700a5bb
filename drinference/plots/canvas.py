"""What the plots share: the Axes, the colours, and means in bins."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from ..design import Array

try:
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError(
        'Plots need matplotlib, which comes with the plot extra: pip install "drinference[plot]".'
    ) from error

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#777777"
PALETTE = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BIN_ABOVE, BINS = 1000, 30


def plain(text: str) -> str:
    """Keep matplotlib from reading a $ in a name as the start of a formula."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """Break a long label over lines, so that the figure's edge cuts none of it off."""
    return plain(textwrap.fill(text, width, break_on_hyphens=False))


def axes(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    """Return the user's Axes or a new one, labelled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(title=wrapped(title, 60), xlabel=wrapped(xlabel, 55), ylabel=wrapped(ylabel, 50))
    ax.locator_params(nbins=6)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(fontsize="small", framealpha=0.85, edgecolor="0.85", **options)


def round_levels(*ends: float) -> Array:
    """Return about eight round numbers that span the given ones."""
    return np.asarray(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(min(ends), max(ends)))


def bins(x: Array, count: int = BINS, mass: Array | None = None) -> Array:
    """Number the rows by bins of x of equal mass, from 0 with no gaps. Equal values share one."""
    order = np.argsort(x)
    below = np.cumsum(np.ones(len(x)) if mass is None else mass[order])
    edges = np.unique(x[order[np.searchsorted(below, below[-1] * np.arange(1, count) / count)]])
    code = np.searchsorted(edges, x, "right")
    return np.unique(code, return_inverse=True)[1]


def means(code: Array, w: Array, *columns: Array) -> list[Array]:
    """Return each column's weighted mean in each bin."""
    return [np.bincount(code, w * column) / np.bincount(code, w) for column in columns]


def cloud(
    ax: Axes,
    x: Array,
    y: Array,
    w: Array,
    line: Callable[[Array], Any],
    colour: str,
    binned: bool,
    label: bool = True,
) -> None:
    """Draw residuals y about a line: rows sized by their weights, or means in bins of x."""
    if binned:
        # Rows far out weigh most in a slope, as a rare arm's do, so they get bins of their own.
        spread = (x - x.mean()) ** 2
        code = bins(x, mass=1 + spread / (spread.mean() or 1))
        x, y = means(code, w, x, y)
        ax.scatter(x, y + line(x), 22, colour, label="means of bins" if label else None, zorder=3)
    else:
        y = y + line(x)
        ax.scatter(x, y, 14 * w, colour, alpha=0.4, linewidths=0, label="rows" if label else None)
