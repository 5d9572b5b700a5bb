"""The plot of an effect's bounds, against the size of a breach of parallel trends."""

import numpy as np

from ..checks.report import rounded
from ..checks.trends import Breaches, analyse_trends
from ..fit import Fit
from .canvas import BLUE, ORANGE, Axes, axes, legend
from .estimates import scale


def plot_breaches(fit: Fit, value: float, alpha: float, ax: Axes | None) -> Axes:
    breakdown, breaches = analyse_trends(fit, 1, value, alpha).breakdown, Breaches.of(fit)
    multiples = np.linspace(0, np.clip(1.5 * breakdown, 2, 20), 21)
    lower, upper, low, high = np.transpose([breaches.at(each, alpha) for each in multiples])
    xlabel = "Breach in each period, as a multiple of the largest before the start"
    ax = axes(ax, "Sensitivity to trends", xlabel, f"Effect on {scale(fit)}")
    level = f"{100 * (1 - alpha):g}% limits"
    for limits, shade, label in ((low, high), 0.12, level), ((lower, upper), 0.3, "bounds"):
        ax.fill_between(multiples, *limits, color=BLUE, alpha=shade, linewidth=0, label=label)
    ax.axhline(value, color="black", linewidth=0.6)
    if 0 < breakdown < multiples[-1]:
        label = f"limits reach {rounded(value)} at {rounded(breakdown)}"
        ax.axvline(breakdown, color=ORANGE, linestyle="--", label=label)
    legend(ax)
    return ax
