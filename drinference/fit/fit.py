"""A fit: one or more estimands of the same rows, with their standard errors and tests."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import inference
from ..design import Array, Design, Ordering
from ..errors import OptionError
from ..estimands import Estimand, LearnerFit, Line, PartiallyLinear, Staggered
from ..inference import Estimate, Freedom
from ..learners import MakeLearner, make_learner
from ..options import ABOUT_ERRORS, Options
from ..vcov import critical_value, parameters, vcov_of
from ..workers import single_threaded_blas
from .make import fitted_estimands


class Fit:
    """A formula with a bar has one estimand.

    One without has one for each group of terms that is learned, and a `line` that completes them.
    """

    def __init__(
        self, options: Options, estimands: Sequence[Estimand], line: Line | None = None
    ) -> None:
        self.estimands, self.line, self.estimand = estimands, line, line or estimands[0]
        chosen = self.estimand.options
        self.asked = replace(options, random_state=chosen.random_state)
        self.options = replace(self.asked, estimand=chosen.estimand)  # a default may have chosen it
        self.task, self.learners = self.estimand.task, self.estimand.learners
        self.folds, self.effects = self.task.folds, self.task.effects
        self.observed, self.design = self.estimand.observed, self.estimand.design
        self.vcov = self.estimand.vcov
        if estimands[1:] and not line:
            self.observed = self.design = Design.side_by_side([each.observed for each in estimands])
            self.vcov = vcov_of(self.design, self.effects, options.in_sample)
        self._tests: dict[tuple[Any, ...], float] = {}
        self._sets: dict[float, list[tuple[float, float]]] = {}
        self.measured: dict[str, Any] = {}  # kept for the diagnostics, which each summary reads
        self.with_curves = self._estimate_by(options.method)  # those of a line come last
        self.estimate = self._without_curves(self.with_curves)

    @classmethod
    def of(cls, design: Design, options: Options, make: MakeLearner = make_learner) -> "Fit":
        return cls(options, *fitted_estimands(design, options, make))

    def with_errors(self, options: Options) -> "Fit":
        """Return this fit under options that differ only in `cov_type`, its factors and `use_t`."""
        other = Fit(options, self.estimands, self.line)
        other._tests = self._tests  # none of those changes a score test's statistic
        return other

    @cached_property
    def as_written(self) -> "Fit":
        """The textbook's fit, with the controls as written and no splitting."""
        return Fit.of(replace(self.observed, parts=()), self.estimand.classical_options)

    @property
    def classical(self) -> Estimate:
        return self.as_written.estimate

    @property
    def best_explained(self) -> float:
        """What the line of least squares, or of the likelihood, explains."""
        fit = self.as_written if self.line and self.line.slopes else self
        return fit.line.explained if fit.line else np.nan

    # The parts

    @cached_property
    def slopes(self) -> "Fit":
        """The fit of the effects that have learners, which is all that their checks concern."""
        if not self.estimands:
            raise OptionError(
                "No term has a learner here: all enter as written, as the summary says. So there "
                "is no score test, and no learner to check or to draw."
            )
        return Fit(self._errors_for(self.estimands[0]), self.estimands) if self.line else self

    @property
    def parts(self) -> list["Fit"]:
        """A fit for each estimand."""
        return self._parts if self.line or self.estimands[1:] else [self]

    @cached_property
    def _parts(self) -> list["Fit"]:
        return [Fit(self._errors_for(each), [each]) for each in self.estimands]

    def _errors_for(self, estimand: Estimand) -> Options:
        errors = {name: getattr(self.options, name) for name in ABOUT_ERRORS}
        return replace(estimand.options, **errors)

    @cached_property
    def slope_columns(self) -> Array:
        """The positions of the effects, which are all but that of a line's intercept."""
        values = self.design.treatments.values
        return (
            np.flatnonzero(np.ptp(values, axis=0) > 0) if self.line else np.arange(values.shape[1])
        )

    @property
    def ordering(self) -> Ordering | None:
        """The periods of an event study or the quantiles, with their columns among ours."""
        if not self.line:
            return self.design.ordering
        names = self.design.treatments.names
        for own in (part.design for part in self.parts):
            if own.ordering and set(own.treatments.names) <= set(names):
                places = dict(enumerate(map(names.index, own.treatments.names)))
                columns = tuple(None if j is None else places[j] for j in own.ordering.columns)
                return replace(own.ordering, columns=columns)
        return None

    @cached_property
    def events(self) -> tuple[Ordering | None, Estimate]:
        """The periods of any event study, and the estimate whose columns they name.

        Under staggered adoption, its last column is the average over the treated rows.
        """
        if not isinstance(self.estimand, Staggered):
            return self.ordering, self.estimate
        ordering, estimate = self.estimand.event_study(self.options)
        return ordering, self.with_chosen_df(estimate)

    def part(self, term: str | None) -> "Fit":
        """Return the part that estimates a term, or the first."""
        for part in self.slopes.parts:
            if term is None or term in part.design.treatments.names:
                return part
        if term in self.design.treatments.names:
            raise OptionError(f"{term} enters as written, so it has no learner to show.")
        return self.parts[0]

    def linear(
        self, wanted: str, term: str | None = None, in_levels: bool = False
    ) -> PartiallyLinear:
        """Return the partially linear model behind a term, or say why `wanted` has no meaning."""
        return self.part(term).estimand.linear(wanted, in_levels)

    @property
    def dropped(self) -> dict[str, int]:
        return {**self.observed.dropped, **self.estimand.left_out}

    @property
    def nobs(self) -> int:
        return self.observed.n - sum(self.estimand.left_out.values())

    @property
    def learner_fits(self) -> list[LearnerFit]:
        first, *others = (estimand.learner_fits for estimand in self.estimands)
        return first + [fit for fits in others for fit in fits[1:]]

    # Standard errors

    def estimate_by(self, method: str) -> Estimate:
        """Return the estimate of any method, with the same learners and folds."""
        return self._without_curves(self._estimate_by(method))

    def _without_curves(self, estimate: Estimate) -> Estimate:
        count, every = len(self.design.treatments.names), len(estimate.params)
        return estimate if count == every else inference.mapped(estimate, np.eye(count, every))

    def _estimate_by(self, method: str) -> Estimate:
        with single_threaded_blas():
            if self.line:
                estimate = self.line.completed(method, self.options)
            else:
                each = [estimand.estimate_by(method, self.options) for estimand in self.estimands]
                estimate = inference.joined(each, self.vcov)
        return self.with_chosen_df(estimate)

    def with_chosen_df(self, estimate: Estimate) -> Estimate:
        if (chosen := self.chosen_df(df := estimate.df.max())) != df:
            return replace(estimate, freedom=Freedom(chosen))
        return estimate

    @property
    def cov_type(self) -> str:
        return self.options.cov_type or self.vcov.name

    @property
    def allows_for_few_units(self) -> bool:
        """Whether the method's own tests do, whatever `cov_type` asks of its standard errors."""
        return self.options.method == "dr"

    @property
    def jackknife(self) -> bool:
        named = self.estimand.named_covariance(self.options.method, self.options)
        return self.allows_for_few_units and not named and self.cov_type != "nonrobust"

    @cached_property
    def df_resid(self) -> int:
        if self.line:
            return self.line.df_resid
        if self.options.in_sample:
            return max(self.design.n - parameters(self.effects, in_sample=True), 1)
        return max(self.design.n - len(self.design.treatments.names) - self.effects.count, 1)

    @property
    def textbook_df(self) -> int:
        """One less than the clusters, or than a panel's periods, or else `df_resid`."""
        df, time = self.vcov.df, self.design.time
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

    # Score tests

    @property
    def rank(self) -> float:
        """The degrees of freedom of a covariance, and so the most restrictions that it can test."""
        return self.vcov.small_df if self.allows_for_few_units else self.vcov.df

    @property
    def test_df(self) -> float:
        if isinstance(self.estimand, Staggered):  # its score is Wald's, and rests on as few units
            return float(self.estimate.df[0])
        return self.chosen_df(self.rank)

    @property
    def hotelling(self) -> bool:
        """Whether a joint score test allows for inverting a noisy covariance."""
        return self.allows_for_few_units or self.vcov.hotelling

    def score_test(self, value: Array, refit: bool = True) -> tuple[float, float]:
        """Test θ = value, and return the statistic and the p-value.

        With `refit`, the learners are fitted again as if that were true, where it matters.
        """
        inference.check_rank(len(value), self.rank)
        refit = refit and any(estimand.needs_refits for estimand in self.estimands)
        if (key := (*value, refit)) not in self._tests:
            ends = np.cumsum([len(each.design.treatments.names) for each in self.estimands])
            pairs = zip(self.estimands, np.split(value, ends[:-1]))
            with single_threaded_blas():
                scores = [each.null_score(own, refit and each.needs_refits) for each, own in pairs]
                self._tests[key] = inference.score_statistic(scores, self.vcov)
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
                    self.estimand.expanded,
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
