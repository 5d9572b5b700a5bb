"""What every fit has: folds, learners, and the estimates and tests of its methods."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inference
from ..design import ROW_ORDER, Array, Design
from ..effects import Effects
from ..errors import OptionError, needs_time
from ..estimands import METHODS, LearnerFit, Smoothed
from ..inference import Estimand, Estimate, Freedom, Score
from ..learners import MakeLearner, Task, make_learner, make_learners, reads_codes
from ..options import Options, draw_seed
from ..sampling import (
    NamedCovariance,
    Sampling,
    critical_value,
    make_folds,
    parameters,
    sampling_of,
    training_sets,
    with_repeats_together,
)
from ..workers import Workers, single_threaded_blas

if TYPE_CHECKING:
    from .linear import LinearFit


class Fit(ABC):
    """It keeps the learners, so that tests can refit m̂ and other methods can share their work."""

    heading = "Partially Linear Regression Results"
    classical_name, classical_label = "ols", "OLS"
    methods: tuple[str, ...] = ("dml", "dr")  # that `compare` shows
    needs_refits = False  # whether a test's learners depend on the value tested

    def __init__(self, design: Design, options: Options, make: MakeLearner = make_learner) -> None:
        self.design, self.options = design, options
        self.seed = draw_seed(options.random_state)
        self._estimands: dict[str, Any] = {}
        self._estimates: dict[str, Estimate] = {}
        self._tests: dict[tuple[Any, ...], float] = {}
        self._sets: dict[float, list[tuple[float, float]]] = {}
        self.measured: dict[str, Any] = {}  # kept for the diagnostics, which each summary reads
        self._learn(make)

    def _learn(self, make: MakeLearner) -> None:
        """Set the folds, the fixed effects, the sampling and the learners, and then estimate."""
        design, options = self.design, self.options
        as_given = METHODS[options.method].as_given
        searches = reads_codes(options.learners) and not as_given
        own_folds = not isinstance(options.folds, Integral)
        grouped = design.as_given() if as_given else with_repeats_together(design)
        seen = design if own_folds and not as_given else grouped
        self.folds = make_folds(seen, options.folds, options.repeats, self.seed)
        workers = Workers(options.n_jobs, options.progress)
        with single_threaded_blas(), workers.showing(2 * len(design.exogenous.base_names) + 2):
            if as_given:
                effects = Effects(seen, search=False)
            else:
                training = training_sets(self.folds, seen, self.seed) if own_folds else []
                effects = Effects(design, training, grouped if searches else None)
            for factor in effects.coded_factors if design.time and design.serial else ():
                if design.time and design.time.name == ROW_ORDER:
                    raise needs_time(f"with fixed effects of {factor.name} they may be a panel")
            task = Task(seen, effects, self.folds, self.seed, workers)
            self.task = self._with_more_effects(task) if searches else task
            self.effects = self.task.effects
            self.sampling = self._sampling()
            self.learners = make_learners(*options.learners, self.task, make)
            self.estimate = self.estimate_by(options.method)

    def _with_more_effects(self, task: Task) -> Task:
        """Return the task with any fixed effects that only this kind of fit can take."""
        return task

    @abstractmethod
    def _estimand(self, method: str) -> Estimand: ...

    @property
    @abstractmethod
    def learner_fits(self) -> list[LearnerFit]: ...

    @property
    @abstractmethod
    def resid(self) -> Array:
        """The outcome less its fit, out of fold and averaged over the splits."""

    @abstractmethod
    def linear(self, wanted: str, term: str | None = None) -> "LinearFit":
        """Return the partially linear fit behind a term, or say why `wanted` has no meaning."""

    @cached_property
    def observed(self) -> Design:
        """The design with the user's own outcome and weights."""
        return self.design

    @property
    def share_left(self) -> Array:
        """The share of each treatment column's variance that the controls leave."""
        return np.array([1 - fit.r2 for fit in self.learner_fits[1:]])

    @property
    def corrects(self) -> bool:
        """Whether the method asked for is one that has a correction."""
        return issubclass(METHODS[self.options.method], Smoothed)

    @property
    def corrected_method(self) -> str:
        """The method whose correction the checks show: the fit's own, or else the default."""
        return self.options.method if self.corrects else Options.method

    @property
    def parts(self) -> list["Fit"]:
        """The fits that each have learners of their own."""
        return [self]

    def part(self, term: str | None) -> "Fit":
        """Return the part that estimates a term, or the first."""
        return next((p for p in self.parts if term in p.design.treatments.names), self.parts[0])

    @property
    def notes(self) -> list[str]:
        """What the summary must say about how to read this fit."""
        return list(filter(None, [self.estimand.caveat]))

    @property
    def estimand(self) -> Estimand:
        return self.estimand_of(self.options.method)

    def estimand_of(self, method: str) -> Any:
        if method not in self._estimands:
            with single_threaded_blas():
                self._estimands[method] = self._estimand(method)
        return self._estimands[method]

    def _sampling(self) -> Sampling:
        return sampling_of(self.design, self.effects, self.options.in_sample)

    def with_errors(self, options: Options) -> "Fit":
        """Return this fit under options that differ only in `cov_type`, its factors and `use_t`.

        None changes the fits, the scores or a score test's statistic, so those are shared.
        """
        other = copy(self)
        other.options, other._estimates, other._sets, other.measured = options, {}, {}, {}
        vars(other).pop("classical", None)
        other.estimate = other.estimate_by(options.method)
        return other

    def named_covariance(self, method: str) -> NamedCovariance | None:
        """Return statsmodels' formula, if it is asked for.

        The jackknife is a covariance for clusters or for a series too, so it stands in for those
        unless `cov_kwds` says which small-sample factors are wanted.
        """
        name, factors = self.options.cov_type, self.options.cov_kwds or {}
        if name in (None, "robust"):
            return None
        if self.design.dependent and self.estimand_of(method).jackknife and not factors:
            return None
        return NamedCovariance(name, factors, self.effects, self.options.in_sample)

    @property
    def jackknife(self) -> bool:
        """Whether the standard errors allow for few units."""
        return self.estimand.jackknife and not self.named_covariance(self.options.method)

    @property
    def textbook_df(self) -> int:
        """One less than the clusters, or than a panel's periods, or else `df_resid`."""
        df, time = self.sampling.df, self.design.time
        if np.isinf(df) and time and self.cov_type == "hac-groupsum":
            df = time.count - 1
        corrected = (self.options.cov_kwds or {}).get("df_correction", True)
        return int(df) if corrected and np.isfinite(df) else self.df_resid

    def chosen_df(self, df: float) -> float:
        """Return the degrees of freedom as `use_t` and `df_correction` have them."""
        use_t = np.isfinite(df) if self.options.use_t is None else self.options.use_t
        if not use_t:
            return np.inf
        return df if np.isfinite(df) and not self.options.cov_kwds else self.textbook_df

    @property
    def cov_type(self) -> str:
        return self.options.cov_type or self.sampling.name

    @cached_property
    def df_resid(self) -> int:
        if self.options.in_sample:
            return max(self.design.n - parameters(self.effects, in_sample=True), 1)
        return max(self.design.n - len(self.design.treatments.names) - self.effects.count, 1)

    @property
    def hotelling(self) -> bool:
        """Whether a joint score test allows for inverting a noisy covariance."""
        return self.estimand.jackknife or self.sampling.hotelling

    @property
    def test_df(self) -> float:
        return self.chosen_df(self.estimand.test_df(self.sampling))

    def estimate_by(self, method: str) -> Estimate:
        """Return the estimate of any method, with the same learners and folds."""
        if method not in self._estimates:
            with single_threaded_blas():
                estimate = self._solved(method)
            if (chosen := self.chosen_df(df := estimate.df.max())) != df:
                estimate = replace(estimate, freedom=Freedom(chosen))
            self._estimates[method] = estimate
        return self._estimates[method]

    def _solved(self, method: str) -> Estimate:
        return inference.solve(
            self.estimand_of(method), self.sampling, self.named_covariance(method)
        )

    @cached_property
    def classical(self) -> Estimate:
        """The textbook's estimate, with the controls as written and no splitting."""
        return self.on(self.design, self.options.classical).estimate

    def on(self, design: Design, options: Options | None = None) -> "Fit":
        """Fit another design of the same rows, by default with the same options and seed."""
        return type(self)(design, options or replace(self.options, random_state=self.seed))

    def null_score(self, value: Array, refit: bool) -> tuple[Score, Sampling, Estimand]:
        """Return the score at θ = value, with what adds it up."""
        model = self.estimand
        return (
            model.null_score(value) if refit else model.score(value[:, None]),
            self.sampling,
            model,
        )

    def _statistic(self, value: Array, refit: bool) -> float:
        return inference.score_test(*self.null_score(value, refit))

    def score_test(self, value: Array, refit: bool = True) -> tuple[float, float]:
        """Test θ = value, and return the statistic and the p-value.

        Without `refit`, m̂ follows its path. That is quick, and near the estimate close to exact.
        """
        inference.check_rank(len(value), self.estimand.test_df(self.sampling))
        refit = refit and self.needs_refits
        if (key := (*value, refit)) not in self._tests:
            with single_threaded_blas():
                self._tests[key] = self._statistic(value, refit)
        return inference.referred(self._tests[key], len(value), self.test_df, self.hotelling)

    def score_set(self, alpha: float) -> list[tuple[float, float]]:
        """Return the pieces of the set of values that the score test does not reject."""
        if len(self.estimate.params) > 1:
            raise OptionError(
                'A score interval needs a single treatment column. Use conf_int(method="wald"), '
                "or score_test(values) for a joint test."
            )
        if alpha not in self._sets:
            with single_threaded_blas(), self.task.workers.showing(4):
                self._sets[alpha] = inference.score_set(
                    self.estimand,
                    self.sampling,
                    self.estimate.params[0],
                    lambda value: self.score_test(np.array([value]), refit=False)[0],
                    lambda value: self.score_test(np.array([value]))[0],
                    float(critical_value(alpha, self.test_df)),
                )
        return self._sets[alpha]

    @property
    def inverts_by_default(self) -> bool:
        """Whether the default interval is the score test's, which allows for weak instruments."""
        design = self.design
        in_sample = design.overidentified and self.folds.count == 1
        return bool(design.instruments) and len(design.treatments.names) == 1 and not in_sample
