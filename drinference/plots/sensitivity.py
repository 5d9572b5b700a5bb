"""The contours of an effect's bound under hidden confounding."""

from itertools import cycle

import numpy as np

from ..checks.arguments import position
from ..checks.benchmarks import Benchmark
from ..checks.bounds import bounds, strength_of
from ..checks.report import rounded
from ..checks.sensitivity import analyse
from ..fit import Fit
from .canvas import BLUE, GREY, ORANGE, Axes, axes, legend, plain, round_levels

LEAST_RANGE, MOST_RANGE = 0.02, 0.99
RAY = 0.7


def plot_sensitivity(
    fit: Fit,
    term: str | None,
    rho: float,
    benchmark: Benchmark,
    multiple: float,
    rule: str,
    value: float,
    alpha: float,
    ax: Axes | None,
) -> Axes:
    j = position(term, fit.design.treatments.names)
    term, outcome = fit.design.treatments.names[j], fit.design.outcome_name
    analysis, bound = (
        analyse(fit, 0, 0, rho, benchmark, multiple, rule, value, alpha),
        bounds(fit)[j],
    )
    rv, rv_alpha = analysis.robustness.loc[term]
    marks = analysis.benchmarks[analysis.benchmarks.index.get_level_values("term") == term]
    side, critical = bound.side_of(value), bound.critical(alpha)
    ax = axes(
        ax,
        f"{'Upper' if side > 0 else 'Lower'} bound on the effect of {term} "
        f"(estimate {rounded(bound.theta)})",
        f"% of the variance left in {term} that confounders explain",
        f"% of the variance left in {outcome} that they explain",
    )
    # The contours bend most near the axes, so the grid is finest there.
    r2_a, r2_y = (
        np.clip(max([2 * rv, *1.5 * marks[name]]), LEAST_RANGE, most) * np.linspace(0, 1, 150) ** 2
        for name, most in [("r2_treatment", MOST_RANGE), ("r2_outcome", 1.0)]
    )
    x, y, strength = 100 * r2_a, 100 * r2_y, strength_of(r2_y[:, None], r2_a, rho)
    surface = bound.at(strength, side)
    # Levels are chosen and labelled along a ray that passes under the legend.
    ray = side * bound.at(strength_of(RAY * r2_y, r2_a, rho), side)
    levels = round_levels(bound.theta, side * ray[-10])
    taken = [bound.theta, value, bound.at(strength_of(rv_alpha, rv_alpha, rho), side)]
    apart = abs(levels[:, None] - taken).min(axis=1) > (levels[1] - levels[0]) / 5
    levels = levels[apart & (ray[0] < side * levels) & (side * levels < ray[-3])]
    lines = ax.contour(x, y, surface, levels, colors=GREY, linewidths=0.7, linestyles="solid")
    spots = [[np.interp(side * level, ray, axis) for axis in (x, RAY * y)] for level in levels]
    ax.clabel(lines, fmt=rounded, fontsize="small", manual=spots)

    limit = f"its {100 * (1 - alpha):g}% limit"
    for z, share, what, style in [(0, rv, "bound", "-"), (critical, rv_alpha, limit, "--")]:
        heights = bound.at(strength, side, z)
        if heights.min() < value < heights.max():
            ax.contour(x, y, heights, [value], colors=ORANGE, linewidths=2, linestyles=style)
            label = f"{what} reaches {rounded(value)} (robustness value {share:.1%})"
            ax.plot([], [], style, color=ORANGE, linewidth=2, label=label)
    times = "" if multiple == 1 else f"{multiple:g} × "
    for ((_, name), mark), shape in zip(marks.iterrows(), cycle("oDs^vP*X")):
        spot = 100 * mark.r2_treatment, 100 * mark.r2_outcome
        label = plain(f"as strong as {times}{name}")
        ax.plot(
            *spot,
            shape,
            color=BLUE,
            markeredgecolor="white",
            markersize=8,
            clip_on=False,
            zorder=6,
            label=label,
        )
    # The legend needs room above the strongest benchmark, even past 100%.
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= y[-1]])
    ax.set_ylim(0, max([y[-1], *140 * marks.r2_outcome]))
    if ax.get_legend_handles_labels()[0]:
        legend(ax, loc="upper right")
    return ax
