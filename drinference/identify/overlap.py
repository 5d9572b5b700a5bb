"""The search for a rule by which the controls determine a treatment.

No cut-off on R² tells a = (x > 0) from a treatment that is merely well predicted. So this looks
for a simple rule that gets every row right, where there are too many rows for that to be luck.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design import Array, Design, Regressors
from ..errors import IdentificationError
from .rank import roles
from .rules import exact_rule, group_rule

MAX_LEVELS = 10
SUSPECT = 0.5  # where a learner leaves less of the variance, a rule is worth the search


class Rule(NamedTuple):
    """Which treatment or instrument is determined, and by which controls if that is known."""

    subject: str
    terms: tuple[str, ...] = ()
    nearly: bool = False

    def __str__(self) -> str:
        terms = f" ({', '.join(self.terms)})" if self.terms else ""
        return f"The {self.subject} is {'all but ' * self.nearly}determined by the controls{terms}"

    def without_overlap(self) -> IdentificationError:
        return IdentificationError(
            f"{self}: rows that are alike in them are never in different arms, so no average "
            "effect can be estimated. If it is assigned to whole groups, give them to cluster=. "
            "At a cut-off, leave estimand out and use learner='gam'."
        )

    def error(self) -> IdentificationError:
        return IdentificationError(
            f"{self}: rows that are alike in them {'hardly ever' if self.nearly else 'never'} "
            "differ in it, so only the form in which "
            "they are written could show its effect. If you trust that form, as at a cut-off, use "
            "learner='gam' or learner='ols'. For a difference in differences, write it as a "
            "product of the group and the period, as in treated:post. If it is "
            "assigned to whole groups, give them to cluster=. If it is a policy set for many "
            "units by period, give those factors to absorb= in place of the controls."
        )


def determining_rule(design: Design, search: bool = True) -> Rule | None:
    """Return the first rule found that fixes a treatment or an instrument.

    Without `search` this looks only for a treatment of whole groups or cells, which is quick.
    """
    for role, regressors in roles(design) if design.control_names and not design.as_written else []:
        for name, columns in rules(regressors, design, search):
            terms = set((design.controls.terms + design.absorbed.terms)[j] for j in columns)
            return Rule(f"{role} {name}", tuple(sorted(terms)))
    return None


def rules(regressors: Regressors, design: Design, search: bool) -> Iterator[tuple[str, list[int]]]:
    for name, events in discrete_columns(regressors):
        used: list[int] = []
        for event in events:
            if not (rule := exact_rule(event, design, search)):
                break
            used += rule
        else:
            yield name, used
    for name, column in zip(regressors.base_names, regressors.base.T):
        if used := group_rule(column, design):
            yield name, used


def discrete_columns(regressors: Regressors) -> Iterator[tuple[str, list[Array]]]:
    """Yield each discrete column's name, and the yes-or-no events that together fix its value."""
    dummies = {}
    for name, column in zip(regressors.base_names, regressors.base.T):
        if len(pd.unique(column[:1000])) > MAX_LEVELS:
            continue
        levels = np.sort(pd.unique(column))
        if 1 < len(levels) <= MAX_LEVELS:
            yield name, [column > level for level in levels[:-1]]
        if levels.tolist() == [0, 1]:
            dummies[name] = column
    # The reference arm has no column, yet every effect is measured against it.
    arms = np.sum(list(dummies.values()), axis=0)
    if len(dummies) > 1 and (arms.min(), arms.max()) == (0, 1):
        yield f"(any of {', '.join(dummies)})", [arms == 1]
