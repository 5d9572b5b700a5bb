"""The plot of the score test's p-value."""

import numpy as np

from ..checks.arguments import check_alpha
from ..checks.report import rounded
from ..errors import OptionError
from ..fit import Fit
from .canvas import BLUE, GREY, Axes, axes, legend
from .pvalue_curve import pvalue_curve


def plot_pvalue(fit: Fit, alpha: float, refit: bool, ax: Axes | None) -> Axes:
    names = fit.design.treatments.names
    if len(names) > 1:
        raise OptionError(
            f"The p-value curve needs a single treatment column, and this model has {len(names)}: "
            "the score test is of all their effects at once. Use score_test(values) for that."
        )
    check_alpha(alpha)
    values, pvalues = pvalue_curve(fit, alpha, refit)
    pieces = fit.score_set(alpha)
    described = " or ".join(f"{rounded(low)} to {rounded(high)}" for low, high in pieces)
    title = f"Score test: not rejected from {described.replace('inf', '∞')}"
    ax = axes(ax, title, f"Effect of {names[0]} on {fit.design.outcome_name}", "p-value")
    ax.plot(values, pvalues, color=BLUE, linewidth=2)
    for i, piece in enumerate(np.clip(pieces, values[0], values[-1])):
        label = None if i else f"{100 * (1 - alpha):g}% confidence set"
        ax.axvspan(*piece, color=BLUE, alpha=0.12, linewidth=0, label=label)
    ax.axhline(alpha, color="black", linewidth=0.8, linestyle="--", label=f"p = {alpha:g}")
    ax.axvline(fit.estimate.params[0], color=GREY, linewidth=0.8, label="estimate")
    ax.set(xlim=values[[0, -1]], ylim=(0, 1.03))
    legend(ax)
    return ax
