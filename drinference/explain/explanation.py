"""The gap from OLS, split among its causes and put in words.

Gelbach's (2016) decomposition: OLS is Σ omega · Y, so each part h of a longer regression accounts
for Σ omega · h of the gap, whatever the order in which the parts were added.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..checks.arguments import position
from ..checks.report import Report, paragraph, rounded, table
from ..checks.residuals import own_residual
from ..data.values import spelt
from ..design import Array
from ..errors import OptionError
from ..fit import Fit
from ..vcov import critical_value
from ..workers import single_threaded_blas
from .additions import Addition, Additions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REST = "everything else"
SMALL = 0.25  # standard errors
WIDER, LESS_LEFT = 1.5, 0.7
NUMPY = re.compile(r"(?<![\w.])(log|log2|log10|log1p|exp|sqrt|sin|cos)\(")


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Report):
    """Why an effect differs from OLS's. It prints in plain words.

    Attributes
    ----------
    term
        The treatment column.
    ols, estimate
        The two estimates.
    gap, gap_error, beyond_chance
        The estimate less OLS's, its standard error, and whether it is significant at 5%.
    parts
        A row for each curve, interaction or set of codes, and one for the rest. Each has its
        `kind`, and the `change` from OLS that is due to it. The changes sum to the gap.
    formula, formula_estimate
        A formula for statsmodels with those terms added, and what OLS then gives on the same
        rows, with any weights. statsmodels needs a lag stored as a column.
    error_ratio
        The standard error over OLS's.
    """

    term: str
    outcome: str
    ols: float
    estimate: float
    gap: float
    gap_error: float
    beyond_chance: bool
    parts: pd.DataFrame
    formula: str
    formula_estimate: float
    error_ratio: float
    words: tuple[str, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the steps from OLS to the estimate.

        Parameters
        ----------
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.explain().plot()
        """
        from ..plots.explanation import plot_steps

        return plot_steps(self.ols, self.parts["change"], self.term, self.outcome, ax)

    def _parts(self) -> list[str]:
        parts = [f"The effect of {self.term}, beside OLS", *map(paragraph, self.words)]
        if len(self.parts) == 1:
            return parts
        value = rounded(self.formula_estimate)
        formula = f"With these terms, and the same rows and weights, OLS gives {value}:"
        parts.append(table("The change from OLS, by its cause", self.parts))
        return [*parts, f"{formula}\n{paragraph(self.formula, '    ')}"]


def explain(whole: Fit, term: str | None) -> Explanation:
    fit = whole.part(term)
    names = whole.slopes.design.treatments.names
    term = names[position(term, names)]
    if fit.linear("explain()", in_levels=True).design.instruments:
        raise OptionError(
            "explain() splits a gap from OLS, which is not the classical twin of a fit with "
            "instruments=. compare() shows that twin."
        )
    with single_threaded_blas():
        return _explained(fit, term)


def _explained(fit: Fit, term: str) -> Explanation:
    design, ours, ols = fit.design, fit.estimate, fit.classical
    j = design.treatments.names.index(term)
    error, gap = ours.standard_errors[j], ours.params[j] - ols.params[j]
    search = Additions(fit, j) if design.controls.names else None
    added = search.moving(min(error, 2 * ols.standard_errors[j])) if search else []
    long, changes = _decomposed(fit, added, j)
    coded = [factor.name for factor in fit.effects.id_factors]
    labels, kinds = [" × ".join(each.terms) for each in added], [each.kind for each in added]
    if coded:
        labels.append(", ".join(coded))
        kinds.append("codes")
    order = [*np.argsort(-abs(changes[: len(kinds)]), kind="stable"), len(kinds)]
    columns = {"kind": [*kinds, ""], "change": [*changes[: len(kinds)], ours.params[j] - long]}
    parts = pd.DataFrame(columns, [*labels, REST]).iloc[order]

    rows = (ours.influence[:, j] - ols.influence[:, j]) / design.w
    splits = ours.split_params[:, j].var() / max(len(ours.split_params) - 1, 1)
    gap_error = float(np.sqrt(fit.vcov.covariance(rows[None, None]).item() + splits))
    clear = abs(gap) > max(critical_value(0.05, ours.df[j]) * gap_error, 1e-6 * error)
    ratio = error / ols.standard_errors[j]
    words = [
        f"OLS gives {rounded(ols.params[j])} ({rounded(ols.standard_errors[j])}), and this fit "
        f"{rounded(ours.params[j])} ({rounded(error)}). {_verdict(gap, gap_error, error, clear)}",
        _causes(parts, gap, term, design.outcome_name) if abs(gap) > SMALL * error else "",
        _wider(fit, search, j, ratio) if ratio > WIDER else "",
    ]
    return Explanation(
        term,
        design.outcome_name,
        float(ols.params[j]),
        float(ours.params[j]),
        float(gap),
        gap_error,
        bool(clear),
        parts.rename_axis("cause"),
        _formula(fit, added, coded),
        long,
        float(ratio),
        tuple(filter(None, words)),
    )


def _decomposed(fit: Fit, added: list[Addition], j: int) -> tuple[float, Array]:
    """Return the effect in the long regression, and the change due to each addition, then codes."""
    design, remove = fit.design, fit.effects.remove
    x = design.controls.values
    blocks = [design.treatments.values.T, x.T, *(each.columns(x) for each in added)]
    columns = np.vstack(blocks)
    columns -= np.average(columns, 1, design.w)[:, None]
    columns /= (scale := columns.std(axis=1) + 1e-300)[:, None]
    net, y = (
        remove(columns) * design.w**0.5,
        remove(design.y - np.average(design.y, weights=design.w)),
    )
    beta = np.linalg.lstsq(net @ net.T, net @ (y * design.w**0.5), rcond=1e-12)[0]
    omega, left = fit.classical.estimator_weights[j], design.y - beta @ columns
    each = np.split(beta * (columns @ omega), np.cumsum([len(block) for block in blocks])[:-1])[2:]
    return float(beta[j] / scale[j]), -np.array([*map(np.sum, each), omega @ (left - remove(left))])


def _verdict(gap: float, gap_error: float, error: float, clear: bool) -> str:
    if abs(gap) < SMALL * error and not clear:
        return "The two agree, within chance: straight lines would have served."
    size = f"The gap of {rounded(gap)} has a standard error of {rounded(gap_error)}, so it"
    if not clear:
        return f"{size} may well be chance."
    return f"{size} is more than chance" + (
        ", but too small to matter." if abs(gap) < SMALL * error else "."
    )


def _causes(parts: pd.DataFrame, gap: float, term: str, outcome: str) -> str:
    found = parts.drop(REST)
    found = found[found["change"] / gap > 0.2]
    if found["change"].sum() / gap < 0.5 or parts["change"][REST] / gap > 0.8:
        return (
            "Simple curves and interactions account for little of it. It comes from finer shapes, "
            "from rows that the two weight differently, or from the noise of splitting the sample."
        )
    named = {
        "curve": "a curve in {}",
        "interaction": "the interaction {}",
        "codes": "the values of {}, as labels",
    }
    causes = [
        f"{named[row.kind].format(name)} ({rounded(row.change)})" for name, row in found.iterrows()
    ]
    return (
        f"It comes mainly from {', and from '.join(causes)}. Both {term} and {outcome} follow "
        f"{'these shapes' if causes[1:] else 'this shape'}, which OLS leaves out and so counts as "
        "part of the effect."
    )


def _wider(fit: Fit, search: Additions | None, j: int, ratio: float) -> str:
    """Say why the standard error is far above OLS's."""
    w, term = fit.design.w, fit.design.treatments.names[j]
    omega = fit.classical.estimator_weights[j]
    # What OLS leaves of the treatment has the sum of squares 1 / Σ pull² / w.
    left = np.sum(
        w * own_residual(fit.linear("explain()").partialled_a, w)[j].mean(axis=0) ** 2
    ) * np.sum(omega**2 / w)
    opening = f"The standard error is {ratio:.1f} times OLS's, because"
    if left > LESS_LEFT or search is None:
        return (
            f"{opening} few rows or clusters carry the effect, or the controls are many for the "
            f"sample. It has {fit.estimate.df[j]:.3g} degrees of freedom, and OLS's error is then "
            "too small."
        )
    causes = ", ".join(" × ".join(each.terms) for each in search.predicting()[:3])
    return (
        f"{opening} the flexible controls leave {term} only {left:.1%} of the variation that "
        f"straight lines leave{f', above all through {causes}' if causes else ''}. OLS gets its "
        "precision from assuming that the outcome does not follow those shapes too. If you trust "
        'that, write learner="gam".'
    )


def _formula(fit: Fit, added: list[Addition], coded: list[str]) -> str:
    design = fit.design
    curves = {each.terms[0]: each.formula for each in added if each.kind == "curve"}
    curves |= {name: f"C({name})" for name in coded}
    terms = dict.fromkeys(design.controls.terms + design.absorbed.terms)
    products = [each.formula for each in added if each.kind == "interaction"]
    effects = []
    for factor in design.absorb:
        cells = ":".join(f"C({spelt(name)})" for name in factor.columns)
        effects += [cells, *(f"{cells}:{spelt(name)}" for name in factor.trends)]
    every = [
        *design.treatment_terms,
        *(curves.get(term, term) for term in terms),
        *products,
        *effects,
    ]
    formula = f"{design.outcome_name} ~ {' + '.join(every)}"
    return NUMPY.sub(r"np.\1(", formula).replace("factor(", "C(")
