"""Reading a model's data again with other keywords, as `fit(cluster=...)` must."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..design import Array, Design
from ..errors import OptionError
from ..options import Options
from .encoder import Encoder

DEPENDENCE = ("cluster", "hac", "spatial")  # each of these keywords replaces the others


@dataclass(frozen=True)
class Source:
    """The formula and data behind a model, with the keywords that describe the rows."""

    build: Callable[..., tuple[Design, Encoder]]
    keywords: dict[str, Any]
    data: Any = None

    def changed(self, changes: dict[str, Any], design: Design, encoder: Encoder) -> "Source":
        # Other rows or clusters call for their own count of knots.
        keywords = {name: value for name, value in self.keywords.items() if name != "doublings"}
        if changes.keys() & DEPENDENCE:
            keywords |= dict.fromkeys(DEPENDENCE)
            if "spatial" not in changes:
                keywords["distance"] = None
        for name, value in changes.items():
            keywords[name] = encoder.widened(value) if name in ("cluster", "time") else value
        if not encoder.formula:
            return replace(self, keywords=keywords)
        # A column that is no longer a cluster must not join the controls of a `.`.
        assert isinstance(self.build, partial)
        clustering = (part for f in design.clusters for part in (f.name, *f.name.split(":")))
        reserved = [*self.build.keywords["reserved"], *clustering]
        return Source(partial(self.build, reserved=reserved), keywords, self.data)


def keeping_independent(
    about_data: dict[str, Any], about_fit: dict[str, Any], options: Options, design: Design
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a later fit's keywords, so that rows declared to be independent stay so."""
    asked = about_fit.get("cov_type", options.cov_type) or ""
    if asked.startswith("HC") and about_data and not about_data.keys() & DEPENDENCE:
        # New fixed effects or units must not bring their default cluster.
        return about_data | {"cluster": False}, about_fit | {"cov_type": asked}
    as_before = design.fold_units is None and about_data.get("cluster") is False
    return {} if as_before and len(about_data) == 1 else about_data, about_fit


def check_same_data(old: Design, new: Design) -> None:
    """Refuse if a column has other values in the rows that the two designs share."""
    _, mine, theirs = np.intersect1d(old.rows, new.rows, return_indices=True)
    before, after = _columns(old), _columns(new)
    for name in before.keys() & after.keys():
        if not np.array_equal(before[name][mine], after[name][theirs]):
            raise OptionError(
                f"The data have changed since the model was built, in {name}. Call drplm() again."
            )


def _columns(design: Design) -> dict[str, Array]:
    every: Any = design.treatments, design.instruments, design.controls
    named = (pair for each in filter(None, every) for pair in zip(each.names, each.values.T))
    # The basis of an s() follows the rows used and their weights.
    fixed = {name: values for name, values in named if not re.search(r"\bs\(", name)}
    return {design.outcome_name: design.y} | fixed


def moved_labels(labels: Array, old: Design, new: Design) -> Array:
    """Return the labels of one design's rows for those of another."""
    if not np.isin(new.rows, old.rows).all():
        raise OptionError("These keywords bring in rows that have no fold. Give folds= again.")
    order = old.rows.argsort()
    return labels[order[np.searchsorted(old.rows, new.rows, sorter=order)]]
