"""The strength of observed controls, on the scale used for hidden confounders."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array, Design
from ..errors import OptionError
from ..fit import Fit
from .residuals import own_residual

Benchmark = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
RULES = ("cinelli-hazlett", "doubleml")
COLUMNS = ["term", "benchmark", "r2_outcome", "r2_treatment", "rho", "change"]


def benchmarks(fit: Fit, benchmark: Benchmark, multiple: float, rule: str) -> pd.DataFrame:
    """Refit without each benchmark, and measure what it adds.

    Each R² is the gain (variance without - variance with) / variance with, times `multiple`: the
    share of what is left now that a confounder would explain if it removed as much again. That is
    DoubleML's rule. Cinelli and Hazlett's (2020) raises the outcome's share, because holding the
    treatment fixed correlates the confounder with the benchmark, which hides some of its strength.
    """
    # Every name is checked before the first refit.
    kept = {label: _without(fit.observed, names) for label, names in _groups(benchmark)}
    (sigma2, variance_a), rows = _variances(fit), []
    for label, design in kept.items():
        short = Fit.of(design, fit.options)
        short_sigma2, short_variance_a = _variances(short)
        gain_y = max(short_sigma2 / sigma2 - 1, 0)
        for j, term in enumerate(fit.design.treatments.names):
            gain_a = max(short_variance_a[j] / variance_a[j] - 1, 0)
            change = short.estimate.params[j] - fit.estimate.params[j]
            most = np.sqrt(gain_y * sigma2 * gain_a / short_variance_a[j])
            rho = np.clip(change / most, -1, 1) if most else np.nan
            factor = multiple if rule == "doubleml" else _collider(gain_a, multiple)
            shares = [min(factor * gain_y, 1.0) if gain_y else 0.0, min(multiple * gain_a, 1.0)]
            rows.append([term, label, *shares, rho, change])
    return pd.DataFrame(rows, columns=COLUMNS).set_index(COLUMNS[:2])


def _collider(gain_a: float, multiple: float) -> float:
    """Return the most that the outcome's gain is multiplied by, given the treatment's gain."""
    if multiple * gain_a >= 1:
        return np.inf
    r2 = gain_a / (1 + gain_a)
    shared = multiple * r2 / (1 - multiple * r2) * gain_a  # by the confounder and the benchmark
    return (multiple**0.5 + shared**0.5) ** 2 / (1 - shared)


def _variances(fit: Fit) -> tuple[float, Array]:
    w = fit.design.w
    model = fit.linear("A benchmark")
    own = own_residual(model.partialled_a, w)
    return float(np.mean(w * model.residuals.r_y**2)), np.mean(w * own**2, axis=(1, 2))


def _groups(benchmark: Benchmark) -> list[tuple[str, list[str]]]:
    def listed(names: Any) -> list[str]:
        given = (
            list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        )
        if not given or not all(isinstance(name, str) for name in given):
            raise OptionError(
                "benchmark must be a control's name, a list of names, or a dict from a label to "
                f"a list of names. It was {benchmark!r}."
            )
        return given

    if isinstance(benchmark, Mapping):
        return [(str(label), listed(names)) for label, names in benchmark.items()]
    return [] if benchmark is None else [(name, [name]) for name in listed(benchmark)]


def _without(design: Design, names: list[str]) -> Design:
    """Return the design that is left when the named variables, terms or columns are gone."""
    controls, absorbed, dropped = design.controls, design.absorbed, set()
    sources = controls.variables + absorbed.variables
    columns = zip(controls.names + absorbed.names, controls.terms + absorbed.terms, sources)
    covers = [{column, term, *variables} for column, term, variables in columns]
    for smooth in controls.smooths:
        for j in smooth.columns:
            covers[j].add(smooth.name)
    for name in names:
        found = {j for j, known in enumerate(covers) if name in known}
        if not found:
            nearest = difflib.get_close_matches(name, sorted(set().union(*covers)), n=1)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else "Name one as the formula does."
            raise OptionError(f"The benchmark {name!r} is not among the controls. {advice}")
        dropped |= found
    # A column such as I(x**2) would bring back what x knows.
    dropped |= {j for j, parents in enumerate(controls.parents) if dropped & set(parents)}
    variables = {variable for j in dropped for variable in sources[j]}
    treatments = design.treatments
    for term, source in zip(treatments.names, treatments.source):
        if term != treatments.base_names[source] and (used := _mentioned(variables, term)):
            raise OptionError(
                f"{used[0]!r} cannot be a benchmark, because the treatment column {term!r} needs "
                "it among the controls. Choose another control."
            )
    p, kept = len(controls.names), [j for j in range(len(covers)) if j not in dropped]
    return replace(
        design,
        controls=controls.select([j for j in kept if j < p]),
        absorbed=absorbed.select([j - p for j in kept if j >= p]),
    )


def _mentioned(variables: set[str], term: str) -> list[str]:
    return sorted(v for v in variables if re.search(rf"(?<![\w.]){re.escape(v)}(?!\w)", term))
