"""Plots of what the learners predict, and of what they leave."""

import numpy as np

from ..checks.arguments import position
from ..checks.report import rounded
from ..checks.residuals import learned_columns, own_residual, probability
from ..correction import Groups
from ..design import Array
from ..errors import OptionError
from ..estimands import PartiallyLinear
from ..estimands.linear.nuisances import combine
from ..fit import Fit
from .canvas import BIN_ABOVE, BLUE, GREY, ORANGE, Axes, axes, bins, cloud, legend, means, plain

PERCENTILES = np.linspace(1, 99, 99)
RARE_ARM = 0.1
LEAST_REACH = 0.4  # of the plot of G and M, or else noise of no consequence would fill it


def plot_residuals(fit: PartiallyLinear, term: str | None, ax: Axes | None) -> Axes:
    design, r = fit.design, fit.residuals
    j = position(term, design.treatments.names)
    term, theta, w = design.treatments.names[j], fit.estimate.params[j], design.w
    columns = r.v
    xlabel = f"{term}, net of the controls"
    if design.instruments:
        # Against the whole residual the slope would be the confounded one.
        columns = _projected(columns, r.r_a, w)
        names = design.instruments.names
        by = ", ".join(names) if len(names) < 3 else "the instruments"
        xlabel = f"{term} as predicted by {by}, net of the controls"
    x = own_residual(columns, w)[j].mean(axis=0)
    left = fit.residuals.r_y.mean(axis=0)
    title = "Residual on residual" + (", other treatments held fixed" if len(columns) > 1 else "")
    ax = axes(ax, title, xlabel, f"{design.outcome_name}, net of the controls")
    cloud(ax, x, left, w, lambda x: theta * x, GREY, design.n > BIN_ABOVE)
    ends = np.array([ax.dataLim.x0, ax.dataLim.x1])
    ax.plot(ends, theta * ends, color=BLUE, linewidth=2, label=f"estimate: {rounded(theta)}")
    legend(ax, loc="upper left" if theta > 0 else "upper right")
    return ax


def _projected(columns: Array, z: Array, w: Array) -> Array:
    z = z / z.std(axis=(1, 2), keepdims=True)
    slopes = np.linalg.solve(*(np.einsum("isn,jsn->sij", w * z, x) for x in (z, columns)))
    return np.stack([combine(slope, z) for slope in slopes.T])


def plot_overlap(fit: Fit, term: str | None, ax: Axes | None) -> Axes:
    design, columns = fit.design, fit.design.exogenous
    j = position(term, design.treatments.names)
    _need_controls(fit, "nothing predicts the treatment, so overlap is complete")
    found = {learned.variable: (learned, values) for learned, values in learned_columns(fit)}
    if not found:
        raise OptionError(
            "This estimand has no model of the treatment, so it has no overlap to show."
        )
    learned, values = found.get(columns.base_names[columns.source[j]]) or found[columns.names[j]]
    name, w = learned.variable, design.w
    p = probability(fit, values, learned)
    if p is not None:
        ax = axes(ax, "Overlap", f"Predicted chance that {name} = {values.max():g}", "Share of arm")
        edges = np.histogram_bin_edges(p, int(np.clip(np.sqrt(design.n), 10, 40)))
        for level, colour in [(values.min(), ORANGE), (values.max(), BLUE)]:
            arm = values == level
            shares = np.histogram(p[arm], edges, weights=w[arm] / w[arm].sum())[0]
            label = plain(f"{name} = {level:g} ({arm.sum():,} rows)")
            ax.stairs(shares, edges, fill=True, color=colour, alpha=0.45, label=label)
        if min(np.mean(values == level) for level in (values.min(), values.max())) < RARE_ARM:
            ax.set_yscale("log")  # or else the few close matches of the rare arm would not show
        ax.margins(y=0.15)
        legend(ax)
        return ax
    net = ", net of fixed effects" if fit.effects.has_units else ""
    title = f"Overlap: {1 - learned.r2:.1%} of the variance is left"
    ax = axes(ax, title, f"{name} as predicted by the controls", name + net)
    actual = fit.effects.remove(values)
    predicted = actual - learned.residuals.mean(axis=0)
    if design.n > BIN_ABOVE:
        _fan(ax, predicted, actual, w)
    else:
        cloud(ax, predicted, actual - predicted, w, lambda x: x, BLUE, binned=False)
    ends = [ax.dataLim.x0, ax.dataLim.x1]
    ax.margins(y=0.15)
    ax.plot(ends, ends, color="black", linewidth=1, linestyle="--", label="no variation left")
    legend(ax, loc="upper left")
    return ax


def _fan(ax: Axes, x: Array, y: Array, w: Array) -> None:
    """Shade the middle 50% and 90% of y, in bins of x."""
    code = bins(x, 12)
    quantiles = []
    for rows in (np.flatnonzero(code == c) for c in range(code.max() + 1)):
        rows = rows[np.argsort(y[rows])]
        below = np.cumsum(w[rows]) / w[rows].sum()
        quantiles.append(y[rows][np.searchsorted(below, [0.05, 0.25, 0.75, 0.95])])
    (centres,), (q05, q25, q75, q95) = means(code, w, x), np.transpose(quantiles)
    for low, high, share, shade in [(q05, q95, 90, 0.18), (q25, q75, 50, 0.4)]:
        label = f"middle {share}% of rows"
        ax.fill_between(centres, low, high, color=BLUE, alpha=shade, linewidth=0, label=label)


def plot_correction(fit: PartiallyLinear, term: str | None, ax: Axes | None) -> Axes:
    design = fit.design
    j = position(term, design.treatments.names)
    _need_controls(fit, "there is nothing to correct")
    # G and M are computed afresh, to stand at the same θ as the indices they are drawn on.
    model = fit.correction
    r, groups = model.residuals.at(fit.estimate.params[:, None]), model.groups
    correction, (g_hat, m_hat) = list(model.regressions(r))[j], model.indices(r)
    a = "the first stage" if design.overidentified else design.exogenous.names[j]
    y = design.outcome_name
    ax = axes(
        ax,
        "Patterns left in the residuals (thin lines: each fit)",
        "Percentile of the other learner's prediction",
        "Mean residual, in its standard deviations",
    )
    ax.axhline(0, color="black", linewidth=0.6)
    reach = LEAST_REACH
    for label, index, fitted, residual, colour in [
        (f"G: residual of {y}, by predicted {a}", g_hat[j], correction.G, r.r_y, BLUE),
        (f"M: residual of {a}, by predicted {y}", m_hat, correction.M, r.r_a[j], ORANGE),
    ]:
        curves = _by_percentile(index, fitted / np.sqrt(np.mean(design.w * residual**2)), groups)
        ax.plot(PERCENTILES, curves.T, color=colour, alpha=0.2, linewidth=0.7)
        ax.plot(PERCENTILES, curves.mean(axis=0), color=colour, linewidth=2.5, label=plain(label))
        reach = max(reach, 1.4 * abs(curves.mean(axis=0)).max())
    ax.set(xlim=(0, 100), ylim=(-reach, reach))
    legend(ax, loc="upper left")
    return ax


def _by_percentile(index: Array, fitted: Array, groups: Groups) -> Array:
    """Return each group's curve at the percentiles of its index."""
    curves = []
    for rows in (
        np.broadcast_to(groups.label == group, index.shape) for group in range(groups.count)
    ):
        x, y = index[rows], fitted[rows]
        order = np.argsort(x)
        curves.append(np.interp(np.percentile(x, PERCENTILES), x[order], y[order]))
    return np.array(curves)


def _need_controls(fit: Fit | PartiallyLinear, consequence: str) -> None:
    if not fit.design.controls.names:
        raise OptionError(f"This model has no controls: {consequence}.")
