"""A section's results as plots."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from validity_tables import beside_learners, varying

from drinference.simulation import plot_table
from drinference.simulation.plot import COLOURS

AGAINST_N = ["paper", "sparse"]
BY_ROW = ["learners", "doubleml", "extensions", "extensions-wrong"]


def write_figures(name: str, table: pd.DataFrame, folder: Path) -> None:
    table, figures = beside_learners(table), {}
    if name in AGAINST_N:
        # The bias of the other methods would flatten these lines.
        near = table[table["method"].isin(["dr", "dml", "oracle"])]
        figures = {"coverage": _grid(table, "coverage"), "bias": _grid(near, "root_n_bias")}
    if name in BY_ROW:
        figures = {"coverage": _dots(table[table["method"].isin(["dr", "dml", "DoubleML"])])}
    for kind, figure in figures.items():
        figure.savefig(folder / f"validity-{name}-{kind}.png", dpi=110)


def _grid(table: pd.DataFrame, metric: str) -> Figure:
    """Plot a metric against n, with a row for each design and a column for each learner."""
    designs, learners = table["design"].unique(), table["learner"].unique()
    figure = Figure((3 * len(learners), 2.5 * len(designs) + 0.4), layout="constrained")
    axes = figure.subplots(len(designs), len(learners), sharey="row", squeeze=False)
    for design, row in zip(designs, axes):
        for learner, ax in zip(learners, row):
            plot_table(
                table[(table["design"] == design) & (table["learner"] == learner)], metric, ax
            )
            ax.set_title(f"{design}: {learner}", fontsize="small")
            ax.get_legend().remove()
            ax.label_outer()
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def _dots(table: pd.DataFrame) -> Figure:
    """Plot coverage with a line of the page for each row of the section's table."""
    table = table.assign(row=table[varying(table)].astype(str).agg(": ".join, axis=1))
    rows, methods = list(table["row"].unique()), table["method"].unique()
    figure = Figure((7.5, 0.25 * len(rows) + 1.2), layout="constrained")
    ax = figure.subplots()
    for method, offset in zip(methods, np.linspace(-0.15, 0.15, len(methods))):
        own = table[table["method"] == method]
        height = [rows.index(row) + offset for row in own["row"]]
        style = {"fmt": "o", "markersize": 4, "color": COLOURS.get(method, "C5"), "label": method}
        ax.errorbar(own["coverage"], height, xerr=2 * own["coverage_se"], **style)
    ax.axvline(0.95, color="0.6", linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(rows)), rows, fontsize="small")
    ax.set(xlabel="Coverage", ylim=(len(rows) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=len(methods), frameon=False)
    return figure
