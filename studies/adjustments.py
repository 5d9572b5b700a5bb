"""Leave out each adjustment of the default method, on designs where it acts.

Usage: adjustments.py [ADJUSTMENT ...]
"""

import sys
from functools import cache

import numpy as np
from paired import Patch, figures, replicated, write_table

STEPS, CONTRASTS = "estimands.linear.steps", "estimands.linear.contrasts"
BY_FOLD = property(lambda self: (self.folds.labels, self.folds.names))


def idle(*arguments: object, **keywords: object) -> None:
    return None


# What is replaced and by what, and the sources with their rows and replications.
CASES: dict[str, tuple[Patch, list[tuple[str, int, int]]]] = {
    "varying effect": (
        ("estimands.linear.varying.find_variation", idle),
        [("diamonds, trial", 1000, 60), ("firms, trial", 1000, 60), ("curved", 1000, 100)],
    ),
    "learning again": (
        ("estimands.variation.STEERING", np.inf),
        [("diamonds, trial", 1000, 60), ("diamonds, trial, ate", 1000, 60)],
    ),
    "an untested baseline": (
        ("estimands.modifiers.LEAST_TRUST", 0),
        [("economies, observed", 1000, 60), ("firms, trial", 300, 100), ("skewed", 300, 100)],
    ),
    "leverage weights": (
        (f"{STEPS}.leverage_weights", lambda fits, folds: np.ones(fits.design.n)),
        [("skewed", 300, 100), ("firms, trial", 1000, 60), ("schools, trial", 1000, 60)],
    ),
    "pooled folds": (
        ("estimands.linear.corrected.Corrected.smoothed_in", BY_FOLD),
        [("linear", 100, 200), ("weights", 1000, 60), ("weights, varying", 1000, 60)],
    ),
    "averaged cross-fits": (
        (f"{STEPS}.averaged_cross_fits", idle),
        [("linear", 100, 200), ("linear, varying", 100, 200), ("firms, trial", 300, 100)],
    ),
    "capped excess": (
        ("estimands.average.scores.MOST_EXCESS", np.inf),
        [("firms, observed, ate", 1000, 60)],
    ),
    "single cross-fitting": (
        (f"{STEPS}.single_cross_fitting", idle),
        [("dense 200", 300, 24), ("dense 200, varying", 300, 24)],
    ),
    "shrinkage bias": (
        (f"{STEPS}.shrinkage_bias", idle),
        [("dense 200", 100, 40), ("dense 200, varying", 100, 40)],
    ),
    "neighbours": (
        (f"{CONTRASTS}.compare_neighbours", idle),
        [("districts", 1000, 60), ("districts, varying", 1000, 60), ("terrain", 20_000, 12)],
    ),
    "second-order correction": (
        (f"{CONTRASTS}.second_order_correction", idle),
        [("pairs 15", 1000, 40), ("pairs 40", 2500, 24), ("pairs 40, varying", 2500, 24)],
    ),
    "leaves": (
        (f"{CONTRASTS}.compare_in_leaves", idle),
        [("hotels, trees", 100_000, 8), ("credit, network", 100_000, 8)],
    ),
    "units' curves": (
        ("estimands.linear.estimand.find_unit_curves", idle),
        [("countries, network", 2500, 24), ("countries, trees", 2500, 24)],
    ),
}


@cache
def measured(name: str, n: int, count: int, replaced: Patch | None) -> str:
    return figures(replicated(name, n, count, replaced=replaced), rmse=True)


def leave_out(heading: str, cases: dict, table: str) -> None:
    """Measure the default with and without each step that the command names, or all."""
    rows = [[heading, "Design", "n", "Replications", "With", "Without"]]
    for step in sys.argv[1:] or cases:
        replaced, sources = cases[step]
        for name, n, count in sources:
            cells = (measured(name, n, count, each) for each in (None, replaced))
            rows.append([step, name, f"{n:,}", count, *cells])
            print(*rows[-1], sep="  ", flush=True)
    if not sys.argv[1:]:
        write_table(table, rows)


if __name__ == "__main__":
    leave_out("Adjustment", CASES, "adjustments")
