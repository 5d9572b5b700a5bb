"""The plot of a study's table."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS = {
    "bias": "Bias",
    "root_n_bias": "√n · bias",
    "rmse": "RMSE",
    "coverage": "Coverage",
    "length": "Interval length",
    "size": "Size",
    "power": "Power",
}
# A method keeps its colour from one plot to the next.
COLOURS = {
    "dr": "C0",
    "published": "C6",
    "dml": "C1",
    "partialling": "C2",
    "plugin": "C3",
    "ols": "C4",
    "oracle": "k",
}
STYLES = ["o-", "s--", "^:", "D-.", "v-", "P--", "X:", "*-."]


def plot_table(
    table: pd.DataFrame, metric: str = "coverage", ax: "Axes | None" = None, *, alpha: float = 0.05
) -> "Axes":
    """Plot one metric against n.

    Parameters
    ----------
    table
        Any rows of a `Study.table`.
    metric
        A column of the table, such as ``"coverage"`` or ``"rmse"``.
    ax
        The Axes to draw on. By default there is a new figure.
    alpha
        The level that the study used, for the line that marks the goal.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from drinference.simulation import plot_table, simulate
    >>> study = simulate("curved", n=200, reps=3, tests=False)
    >>> ax = plot_table(study.table.query("method == 'dr'"))
    """
    if metric not in METRICS:
        raise OptionError(f"metric must be one of {', '.join(METRICS)}. It was {metric!r}.")
    table = table.dropna(subset=metric)
    if table.empty:
        raise OptionError(f"The study has no {metric} to plot. Size and power need tests=True.")
    if ax is None:
        from ..plots.canvas import axes

        ax = axes(None, "", "", "")
    learners = [name for name in table["learner"].unique() if name != "none"]
    terms, sizes = list(table["term"].unique()), sorted(table["n"].unique())
    rivals = [name for name in table["method"].unique() if name not in COLOURS]
    colours = COLOURS | {name: f"C{5 + j % 5}" for j, name in enumerate(rivals)}
    lines = table.sort_values("n", kind="stable").groupby(["learner", "method", "term"], sort=False)
    for j, ((learner, method, term), rows) in enumerate(lines):
        label = [method] + [learner] * (learner in learners and len(learners) > 1)
        style = (learners.index(learner) if learner in learners else 0) * len(terms)
        # Lines are set a little apart, so that their bars do not hide each other.
        position = np.searchsorted(sizes, rows["n"]) + 0.3 * ((j + 0.5) / len(lines) - 0.5)
        ax.errorbar(
            position,
            rows[metric],
            2 * rows[f"{metric}_se"],
            fmt=STYLES[(style + terms.index(term)) % len(STYLES)],
            color=colours[method],
            label=", ".join(label + [term] * (len(terms) > 1)),
            markersize=4,
            linewidth=1.2,
        )
    ideal = {"bias": 0, "root_n_bias": 0, "coverage": 1 - alpha, "size": alpha}
    if metric in ideal:
        ax.axhline(ideal[metric], color="0.6", linewidth=0.8, zorder=0)
    ax.set_xticks(range(len(sizes)), [f"{n:,}" for n in sizes])
    ax.set(xlabel="n", ylabel=METRICS[metric], xlim=(-0.5, len(sizes) - 0.5))
    ax.legend(frameon=False, fontsize="small")
    return ax
