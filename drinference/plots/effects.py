"""The plot of the effects: a row for each, an event study in time order, or a curve."""

import numpy as np
import pandas as pd

from ..design import Curve, Ordering
from ..fit import Fit
from .canvas import BLUE, GREY, Axes, axes, legend, wrapped
from .estimates import scale

INCHES_A_ROW = 0.35
MOST_TICKS = 12
FAR = 4  # times the reach of the estimates and of the usual interval


def plot_effects(fit: Fit, each: pd.DataFrame, level: str, ax: Axes | None) -> Axes:
    """Here and below, `each` has `tidy`'s intervals, and `joint` those that hold all at once."""
    own, rows = ax is None, np.arange(len(each))
    ax = axes(ax, "Effects", f"Effect on {scale(fit)}, with {level} interval", "")
    labels = [wrapped(name, 32) for name in each.index]
    if own:
        lines = sum(1 + label.count("\n") / 2 for label in labels)
        ax.figure.set_figheight(1.6 + INCHES_A_ROW * lines)  # type: ignore[union-attr]
    low, high = _view(each)
    ax.hlines(rows, each.conf_low.clip(low), each.conf_high.clip(None, high), BLUE, linewidth=2)
    ax.plot(each.estimate, rows, "o", color=BLUE)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_yticks(rows, labels)
    ax.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))
    return ax


def plot_curve(
    fit: Fit, curve: Curve, each: pd.DataFrame, joint: pd.DataFrame, level: str, ax: Axes | None
) -> Axes:
    title, ylabel = "Dose and response", f"Effect on {scale(fit)}, less the average effect"
    if curve.level is not None:
        name = fit.design.treatments.names[curve.level]
        title, ylabel = f"The effect of {name}, by {curve.variable}", f"Effect on {scale(fit)}"
    ax = axes(ax, title, curve.variable, ylabel)
    ax.axhline(0, color="black", linewidth=0.6)
    for table, shade, label in (joint, 0.12, "for the whole curve"), (each, 0.25, "at each value"):
        limits, label = (table.conf_low, table.conf_high), f"{level} band {label}"
        ax.fill_between(table.index, *limits, color=BLUE, alpha=shade, linewidth=0, label=label)
    ax.plot(each.index, each.estimate, color=BLUE, linewidth=2)
    legend(ax)
    return ax


def plot_event_study(
    fit: Fit,
    ordering: Ordering,
    each: pd.DataFrame,
    joint: pd.DataFrame,
    level: str,
    ax: Axes | None,
) -> Axes:
    ax = axes(
        ax,
        "Event study" if ordering.start > 1 else "Effects",
        ordering.name,
        f"Effect on {scale(fit)}",
    )
    periods = pd.Index(ordering.periods)
    x = periods.to_numpy() if periods.dtype.kind in "iuf" else np.arange(len(periods))
    shown = np.array([j is not None for j in ordering.columns])
    ax.axhline(0, color="black", linewidth=0.6)
    if 0 < ordering.start < len(x):
        ax.axvline(x[ordering.start - 1 : ordering.start + 1].mean(), color=GREY, linestyle=":")
    for table, width, label in (joint, 0.8, "for all at once"), (each, 2.5, "for each"):
        label = f"{level} intervals {label}"
        ax.vlines(x[shown], table.conf_low, table.conf_high, BLUE, linewidth=width, label=label)
    ax.plot(x[shown], each.estimate, "o", color=BLUE)
    ax.plot(x[~shown], 0 * x[~shown], "o", color=GREY, markerfacecolor="white", label="reference")
    ticks = slice(None, None, 1 + (len(x) - 1) // MOST_TICKS)
    labels = periods.map("{:.10g}".format) if periods.dtype.kind == "f" else periods.astype(str)
    ax.set_xticks(x[ticks], [wrapped(label, 12) for label in labels[ticks]])
    if labels.str.len().max() > 5:
        ax.tick_params("x", labelrotation=45)
    # A period that rests on one unit would flatten the rest, so its interval runs off the plot.
    widths, shown_limits = joint.conf_high - joint.conf_low, joint.copy()
    vast = widths > FAR * widths.median()
    shown_limits.loc[vast, "conf_low"] = shown_limits.loc[vast, "conf_high"] = joint.estimate[vast]
    ax.set_ylim(_view(shown_limits))
    legend(ax)
    return ax


def _view(table: pd.DataFrame) -> tuple[float, float]:
    """Return limits that show zero and the intervals. One that dwarfs the rest runs off them."""
    widths = (table.conf_high - table.conf_low).replace(np.inf, np.nan).dropna()
    reach = FAR * (table.estimate.abs().max() + (widths.median() / 2 if len(widths) else 0))
    ends = np.r_[0, table.conf_low, table.conf_high, table.estimate]
    low, high = ends[abs(ends) <= reach].min(), ends[abs(ends) <= reach].max()
    return low - 0.08 * (high - low), high + 0.25 * (high - low)  # with room for the legend
