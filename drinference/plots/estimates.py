"""Plots of several estimates of one effect."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..checks.arguments import position
from ..errors import OptionError
from ..fit import Fit
from ..vcov import critical_value
from .canvas import BLUE, GREY, Axes, axes, legend

LABELS = {
    "plugin": "Plug-in",
    "partialling": "Partialling out",
    "dml": "Standard DML",
    "published": "As published",
    "dr": "Doubly robust",
}


def plot_compare(
    fit: Fit, compare: Callable[[], pd.DataFrame], term: str | None, ax: Axes | None
) -> Axes:
    design = fit.design
    names = [design.treatments.names[j] for j in fit.slope_columns] or [*design.treatments.names]
    term = names[position(term, names)]
    table = compare()
    if table.index.nlevels > 1:
        table = table.xs(term, level=1)
    ax = axes(ax, "Estimates by method", f"{_effect(fit, term)}, with 95% Wald interval", "")
    for y, (method, row) in enumerate(table.iterrows()):
        colour = BLUE if method == fit.options.method else GREY
        ax.plot([row.conf_low, row.conf_high], [y, y], color=colour, linewidth=2)
        ax.plot(row.estimate, y, "o", color=colour)
    labels = LABELS | {fit.estimand.classical_name: fit.estimand.classical_label}
    ax.set_yticks(range(len(table)), [labels[method] for method in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)
    low, high = ax.get_xlim()
    if low < 0 < high:
        ax.axvline(0, color="black", linewidth=0.6)
    return ax


def plot_splits(fit: Fit, term: str | None, ax: Axes | None) -> Axes:
    names, estimate = fit.design.treatments.names, fit.estimate
    critical = critical_value(0.05, estimate.df[j := position(term, names)])
    if (count := len(estimate.split_params)) < fit.folds.splits:
        raise OptionError(
            "This estimand averages the learners' fits, so the splits give one estimate."
        )
    title = "Estimates across sample splits" if count > 1 else "One split: see repeats="
    ax = axes(ax, title, "Split", _effect(fit, names[j]))
    theta, reach = estimate.params[j], critical * np.sqrt(estimate.cov[j, j])
    ax.axhspan(theta - reach, theta + reach, color=BLUE, alpha=0.12, linewidth=0)
    ax.axhline(theta, color=BLUE, label="all splits, with 95% Wald interval")
    splits, errors = np.arange(fit.folds.splits), np.sqrt(estimate.split_covs[:, j, j])
    thetas = estimate.split_params[:, j]
    ax.errorbar(splits, thetas, critical * errors, fmt="o", color="0.25", label="one split")
    ax.set_xticks(splits[:: 1 + len(splits) // 16])
    ax.set_xlim(-0.5, len(splits) - 0.5)
    ax.margins(y=0.15)
    legend(ax, loc="upper center", ncols=2)
    return ax


def scale(fit: Fit) -> str:
    """Name what the effects are differences in."""
    return fit.estimand.scale + fit.design.outcome_name


def _effect(fit: Fit, term: str) -> str:
    return f"Effect of {term} on {scale(fit)}"
