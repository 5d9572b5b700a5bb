"""Who is timed on what. Our call comes first in each case, and the others are set against it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from problems import REGRESSIONS, Problem, curve, mapped, panel, real, synthetic

PAIR = ("drinference", "DoubleML, LightGBM")
EVERYONE = (*PAIR, "EconML, LightGBM", "statsmodels OLS")
IMPORTS = ("drinference", "statsmodels.formula.api")


class Case(NamedTuple):
    problem: Callable[[], Problem]
    contenders: tuple[str, ...] = EVERYONE
    repeats: int | None = None  # those of the default call, unless five would take a rival minutes
    turns: int = 1  # for a close ratio: the calls alternate, so that a passing load slows both


CASES = {
    **{name: Case(partial(real, name), PAIR) for name in REGRESSIONS},
    "1k": Case(partial(synthetic, 1_000)),
    "10k": Case(partial(synthetic, 10_000)),
    "100k": Case(partial(synthetic, 100_000)),
    "1m": Case(partial(synthetic, 1_000_000), (*PAIR, "statsmodels OLS")),
    "1m-map": Case(partial(mapped, 1_000_000), PAIR[:1]),
    "10m": Case(partial(synthetic, 10_000_000), PAIR[:1]),
    "wide": Case(partial(synthetic, 2_000, p=300), repeats=1),
    "panel": Case(partial(panel, 100_000, 3), (*PAIR, "statsmodels OLS")),
    "same-learner": Case(
        partial(synthetic, 10_000), ("drinference, boosting", "DoubleML, boosting"), 1, turns=3
    ),
    "smoother": Case(partial(curve, 1_000), ("drinference smoother", "statsmodels KernelReg"), 1),
}
NAMES = [*CASES, "import"]
