"""One replication: a sample, a fit for each learner, and what each method made of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..design import Array, Design
from ..errors import FormulaError, OptionError
from ..fit import Fit
from ..model import DRPLM
from ..options import METHODS, Options
from ..vcov import critical_value
from ..workers import single_threaded_blas
from .draw import Draw
from .oracle import Oracle
from .sharing import SharedLearners

NO_LEARNER = "none"
CELL = ["n", "learner", "method"]
MEASURED = ["term", "error", "std_error", "length", "covered", "rejects_truth", "rejects_false"]

# From a sample's frame, to an estimate and a standard error for each treatment column.
Rival = Callable[[pd.DataFrame], tuple[ArrayLike, ArrayLike]]
Row = tuple[Any, ...]


def generator(seed: int, n: int, replication: int) -> Generator:
    """Return a replication's own stream, which no other part of the study can disturb."""
    return np.random.default_rng([seed, n, replication])


@dataclass(frozen=True)
class Plan:
    """What every replication of a study has in common. `simulate` documents the fields."""

    design: Callable[[Generator, int], Draw]
    methods: Sequence[str]
    learners: Mapping[str, tuple[Any, Any]]
    rivals: Mapping[str, Rival]
    effect: ArrayLike
    tests: Sequence[str]
    alternative: float
    alpha: float
    seed: int
    options: Options

    @property
    def cells(self) -> list[tuple[str, str]]:
        """Each (learner, method) of the study. The last few use none of its learners."""
        learned = [method for method in self.methods if method in METHODS]
        others = [method for method in [*self.rivals, *self.methods] if method not in METHODS]
        cells = [(learner, method) for learner in self.learners for method in learned]
        return cells + [(NO_LEARNER, method) for method in others]


class Replication:
    def __init__(self, plan: Plan, n: int, number: int) -> None:
        self.plan, self.n = plan, n
        rng = generator(plan.seed, n, number)
        self.draw = plan.design(rng, n)
        self.data = self.draw.frame(plan.effect)
        self.truth = np.ones(self.draw.a.size // len(self.data)) * np.asarray(plan.effect)
        self.options = replace(plan.options, random_state=int(rng.integers(2**31)))
        self.shared = SharedLearners()

    @cached_property
    def design(self) -> Design:
        return DRPLM.from_formula(self.draw.formula, self.data, **self.draw.keywords).design

    @cached_property
    def effects(self) -> Design:
        """The design whose columns have a truth, which a line's intercept has not."""
        return Design.side_by_side(self.design.parts) if self.design.line else self.design

    def measure(self, learner: str, method: str) -> list[Row]:
        """Return `MEASURED` for each treatment column."""
        if method in self.plan.rivals:
            estimate, std_error = map(np.atleast_1d, self.plan.rivals[method](self.data))
            return self._rows(estimate, std_error, ndtri(1 - self.plan.alpha / 2))
        if method == "oracle":
            fit: Fit | Oracle = Oracle(self.draw, self.effects, self.truth)
        else:
            fit = self._fit(learner, method).slopes
        result = fit.estimate
        critical = critical_value(self.plan.alpha, result.df)

        def rejects(value: Array) -> float:
            return float(fit.score_test(value)[1] < self.plan.alpha)

        tests = (np.nan, np.nan)
        if method in self.plan.tests:
            tests = rejects(self.truth), rejects(self.truth - self.plan.alternative / self.n**0.5)
        # With one instrument the default interval is the set that the score test accepts. Testing
        # the truth gives its coverage with one refit, but not its length.
        covered = 1 - rejects(self.truth) if fit.inverts_by_default else None
        return self._rows(result.params, result.standard_errors, critical, tests, covered)

    def _fit(self, learner: str, method: str) -> Fit:
        asked: dict[str, Any] = {
            name: self.draw.keywords.get(name) for name in ("estimand", "family")
        }
        options = replace(self.options, **asked)
        if method == "ols":
            return Fit.of(self.design, options.classical)
        outcome, treatment = self.plan.learners[learner]
        options = replace(
            options, outcome_learner=outcome, treatment_learner=treatment, method=method
        )
        return Fit.of(self.design, options, self.shared)

    def _rows(
        self,
        estimate: Array,
        std_error: Array,
        critical: Array,
        tests: tuple[float, float] = (np.nan, np.nan),
        covered: float | None = None,
    ) -> list[Row]:
        if not np.isfinite([estimate, std_error]).all():
            raise FloatingPointError("The estimate or its standard error is not finite.")
        rows = []
        names, errors = self.effects.treatments.names, estimate - self.truth
        for term, error, se, half in zip(names, errors, std_error, critical * std_error):
            wald = 2 * half, float(abs(error) <= half)
            rows.append(
                (term, error, se, *(wald if covered is None else (np.nan, covered)), *tests)
            )
        return rows


def replicate(plan: Plan, n: int, number: int) -> tuple[list[Row], list[Row]]:
    """Return the measurements and the failures. Each row starts with `CELL` and the number."""
    rows: list[Row] = []
    failures: list[Row] = []
    with single_threaded_blas():
        replication = Replication(plan, n, number)
        for learner, method in plan.cells:
            key = (n, learner, method, number)
            try:
                rows += [(*key, *row) for row in replication.measure(learner, method)]
            except (OptionError, FormulaError):
                raise  # a mistake in the call, which no other sample would mend
            except Exception as error:
                failures.append((*key, f"{type(error).__name__}: {error}"))
    return rows, failures
