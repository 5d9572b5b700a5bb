"""Who is timed on what. Our call comes first in each case, and the others are set against it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from problems import Problem, curve, panel, savings, synthetic

EVERYONE = ("drinference", "DoubleML, LightGBM", "EconML, LightGBM", "statsmodels OLS")
IMPORTS = ("drinference", "statsmodels.formula.api")


class Case(NamedTuple):
    problem: Callable[[Path | None], Problem]  # given the file of --pension
    repeats: int
    contenders: tuple[str, ...] = EVERYONE
    turns: int = 1  # for a close ratio: the calls alternate, so that a passing load slows both


# The repeats are those of the default call, except where five would take a rival minutes.
CASES = {
    "401k": Case(savings, 5),
    "401k-forests": Case(savings, 5, ("drinference", "DoubleML, forests")),
    "1k": Case(lambda _: synthetic(1_000), 5),
    "10k": Case(lambda _: synthetic(10_000), 5),
    "100k": Case(lambda _: synthetic(100_000), 1),
    "1m": Case(lambda _: synthetic(1_000_000), 1),
    "10m": Case(lambda _: synthetic(10_000_000), 1, ("drinference",)),
    "wide": Case(lambda _: synthetic(2_000, p=300), 1),
    "panel": Case(
        lambda _: panel(100_000, 3), 1, ("drinference", "DoubleML, LightGBM", "statsmodels OLS")
    ),
    "same-learner": Case(
        lambda _: synthetic(10_000), 1, ("drinference, boosting", "DoubleML, boosting"), turns=7
    ),
    "smoother": Case(lambda _: curve(1_000), 1, ("drinference smoother", "statsmodels KernelReg")),
}
NAMES = [*CASES, "import"]
