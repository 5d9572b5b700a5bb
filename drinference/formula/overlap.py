"""The check that flexible learners cannot predict a discrete treatment exactly.

No cut-off on R² tells a = (x > 0) from a treatment that is merely well predicted. So this looks
for a simple rule that gets every row right, where there are too many rows for that to be luck.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..design import Array, Design, Regressors
from ..errors import IdentificationError
from .identification import roles
from .rules import exact_rule

MAX_LEVELS = 10


def check_overlap(design: Design) -> None:
    """Raise IdentificationError if the controls determine a discrete treatment or instrument."""
    if not design.controls.names:
        return
    for role, regressors in roles(design):
        for name, events in discrete_columns(regressors):
            used: list[int] = []
            for event in events:
                if not (rule := exact_rule(event, design)):
                    break
                used += rule
            else:
                raise no_overlap(f"{role} {name}", sorted(used), design)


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


def no_overlap(subject: str, columns: list[int], design: Design) -> IdentificationError:
    terms = ", ".join(dict.fromkeys(design.controls.terms[j] for j in columns))
    return IdentificationError(
        f"The {subject} is determined by the controls ({terms}): rows that are alike in them never "
        "differ in it, so a flexible learner predicts it exactly and leaves nothing to compare. "
        "If it is a policy set by unit and period, give those factors to absorb=. If you trust "
        "the controls' form as written, as at a cut-off, use learner='gam' or learner='ols'. "
        "If it is assigned to whole groups, give them to cluster=."
    )
