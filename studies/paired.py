"""Judge an estimator beside the oracle on the same samples, which takes out most of their luck.

The coverage is what a normal error with the measured bias and spread would give. It needs about a
tenth of the replications of a count, but is blind to heavy tails.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from samples import Sample, Source, ours, source
from scipy.stats import norm

GENERATED = Path(__file__).parents[1] / "docs/generated"
Patch = tuple[str, Any]  # a dotted name in the package, and what stands in for it


def replicated(
    name: str,
    n: int,
    count: int,
    estimator: Callable[[Sample], list[float]] = ours,
    replaced: Patch | None = None,
) -> np.ndarray:
    """Return the rows of `figures` for some samples of a `source`."""

    def one(draw: Source, number: int) -> list[float]:
        with patch(f"drinference.{replaced[0]}", replaced[1]) if replaced else nullcontext():
            return estimator(draw(np.random.default_rng([3, number]), n))

    return np.array(Parallel(-1)(delayed(one)(source(name), i) for i in range(count)))


def figures(rows: Sequence[Sequence[float]], rmse: bool = False) -> str:
    """Return the coverage, and the bias, any RMSE and the length in the oracle's units.

    Each row has the estimator's error and half-length, and then the oracle's.
    """
    error, half, oracle_error, oracle_half = np.array(rows).T
    unit = np.sqrt(np.mean(oracle_half**2)) / 1.96
    z, luck = error / unit, oracle_error / unit
    slope = np.polyfit(luck, z, 1)[0]
    rest = z - slope * luck
    reach = np.sqrt(np.mean(half**2)) / unit
    bias, spread = rest.mean(), np.hypot(slope, rest.std(ddof=2))
    low, high = norm.cdf([-reach, reach], bias, spread)
    middle = f"{bias:+.1f}" + f", {np.hypot(bias, spread):.2f}" * rmse
    return f"{high - low:.2f}, {middle}, {reach / 1.96:.2f}"


def write_table(name: str, rows: Sequence[Sequence[object]]) -> None:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    (GENERATED / f"{name}.md").write_text(text, "utf-8")
