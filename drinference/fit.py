"""One fit: the learners, the estimand and the sampling, put together."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import special

from . import inference
from .design import Array, Design
from .effects import Effects
from .errors import OptionError
from .estimands import METHODS, LearnerFit, LinearModel, Nuisances, Residuals, Smoothed
from .estimands.linear.determined import identified
from .estimands.linear.nuisances import by_split
from .inference import Estimate, Freedom
from .learners import MakeLearner, Task, make_learner, make_learners, reads_codes
from .options import CLASSICAL, Options, draw_seed
from .sampling import (
    Sampling,
    critical_value,
    make_folds,
    sampling_of,
    training_sets,
    with_repeats_together,
)
from .workers import Workers, single_threaded_blas


class Fit:
    """It keeps the learners, so that tests can refit m̂ and other methods can share their work."""

    def __init__(self, design: Design, options: Options, make: MakeLearner = make_learner) -> None:
        self.design, self.options = design, options
        self.seed = draw_seed(options.random_state)
        as_given = METHODS[options.method].as_given
        own_folds = not isinstance(options.folds, Integral)
        grouped = design.as_given() if as_given else with_repeats_together(design)
        seen = design if own_folds and not as_given else grouped
        self.folds = make_folds(seen, options.folds, options.repeats, self.seed)
        self._estimands: dict[str, LinearModel] = {}
        self._estimates: dict[str, Estimate] = {}
        self._tests: dict[tuple[Any, ...], float] = {}
        self._sets: dict[float, list[tuple[float, float]]] = {}
        workers = Workers(options.n_jobs, options.progress)
        with single_threaded_blas(), workers.showing(2 * len(design.exogenous.base_names) + 2):
            if as_given:
                self.effects = Effects(seen, search=False)
            else:
                training = training_sets(self.folds, seen, self.seed) if own_folds else []
                self.effects = Effects(
                    design, training, grouped if reads_codes(options.learners) else None
                )
            self.sampling = self._sampling()
            self.task = Task(seen, self.effects, self.folds, self.seed, workers)
            self.nuisances = Nuisances(
                self.task, *make_learners(*options.learners, self.task, make)
            )
            self.estimand = self.estimand_of(options.method)
            self.estimate = self.estimate_by(options.method)

    def _sampling(self) -> Sampling:
        return sampling_of(self.design, self.effects, self.options.in_sample, self.options.cov_type)

    def with_errors(self, options: Options) -> "Fit":
        """Return this fit under options that differ only in `cov_type` and `use_t`.

        Neither changes the fits, the scores or a score test's statistic, so those are shared.
        """
        other = copy(self)
        other.options, other._estimates, other._sets = options, {}, {}
        vars(other).pop("classical", None)
        other.sampling = other._sampling()
        other.estimate = other.estimate_by(options.method)
        return other

    def chosen_df(self, df: float) -> float:
        """Return the degrees of freedom as `use_t` has them."""
        if self.options.use_t is None or self.options.use_t == np.isfinite(df):
            return df
        return self.df_resid if self.options.use_t else np.inf

    @property
    def df_resid(self) -> int:
        return max(self.design.n - len(self.design.treatments.names) - self.effects.count, 1)

    @property
    def test_df(self) -> float:
        return self.chosen_df(self.estimand.test_df(self.sampling))

    def estimand_of(self, method: str) -> LinearModel:
        if method not in self._estimands:
            with single_threaded_blas():
                self._estimands[method] = identified(self._model(method))
        return self._estimands[method]

    def _model(self, method: str) -> Any:
        return METHODS[method](self.nuisances, self.sampling, self.options.bandwidth)

    @property
    def corrected_method(self) -> str:
        """The method whose correction the checks show: the fit's own, or else the default."""
        own = self.options.method
        return own if issubclass(METHODS[own], Smoothed) else Options.method

    @cached_property
    def correction(self) -> Smoothed:
        model = self.estimand_of(self.corrected_method)
        return model if isinstance(model, Smoothed) else self._model(self.corrected_method)

    def estimate_by(self, method: str) -> Estimate:
        """Return the estimate of any method, with the same learners and folds."""
        if method not in self._estimates:
            with single_threaded_blas():
                self._estimates[method] = inference.solve(self.estimand_of(method), self.sampling)
            df = self._estimates[method].df.max()
            if (chosen := self.chosen_df(df)) != df:
                self._estimates[method] = replace(self._estimates[method], freedom=Freedom(chosen))
        return self._estimates[method]

    @cached_property
    def classical(self) -> Estimate:
        """Least squares on the controls as written, or two-stage least squares."""
        return Fit(self.design, replace(CLASSICAL, use_t=self.options.use_t)).estimate

    def on(self, design: Design) -> "Fit":
        """Fit another design of the same rows, with the same options and seed."""
        return Fit(design, replace(self.options, random_state=self.seed))

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        with single_threaded_blas():
            return self.nuisances.describe(self.estimand.folds)

    @cached_property
    def residuals(self) -> Residuals:
        """The residuals of each split, at its own estimate."""
        r, folds = self.estimand.residuals, self.estimand.folds
        fits = {name: by_split(getattr(r, name), folds) for name in ("r_a", "v", "m_hat", "r_y")}
        averaged = replace(r, theta=r.theta[:, :: folds.copies], **fits)
        return averaged.at(self.estimate.split_params.T)

    @property
    def partialled_a(self) -> Array:
        """What the controls leave of each treatment column in each split."""
        return by_split(self.nuisances.partialled_a(self.estimand.folds), self.estimand.folds)

    @property
    def resid(self) -> Array:
        """Y - θ̂A - m̂, out of fold and averaged over the splits."""
        return self.residuals.at(self.estimate.params[:, None]).r_y.mean(axis=0)

    def score_test(self, value: Array, refit: bool = True) -> tuple[float, float]:
        """Test θ = value, and return the statistic and the p-value.

        Without `refit`, m̂ follows its path. That is quick, and near the estimate close to exact.
        """
        inference.check_rank(len(value), self.estimand.test_df(self.sampling))
        refit = refit and self.nuisances.needs_refits
        if (key := (*value, refit)) not in self._tests:
            with single_threaded_blas():
                model = self.estimand
                score = model.null_score(value) if refit else model.score(value[:, None])
                self._tests[key] = inference.score_test(score, self.sampling, model)
        return inference.referred(
            self._tests[key], len(value), self.test_df, self.estimand.jackknife
        )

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

    @property
    def first_stage_f(self) -> dict[str, float]:
        """The strength of the instruments for each treatment column that is not one of them."""
        design = self.design
        strengths = zip(design.treatments.names, self.estimand.first_stage_f)
        return {name: f for name, f in strengths if name not in design.exogenous.names}

    def overid_test(self) -> tuple[float, float, int, float]:
        """Return Hansen's J or its F, the p-value, and the degrees of freedom of both kinds."""
        design, small = self.design, self.estimand.jackknife
        count, k = len(design.exogenous.names), len(design.treatments.names)
        if not design.overidentified:
            raise OptionError(
                "This test needs more instruments than treatment columns. The model has "
                f"{count if design.instruments else 0} for {k}."
            )
        df = self.chosen_df(min(self.sampling.small_df, design.n - 1)) if small else self.test_df
        inference.check_rank(count, min(self.sampling.small_df, design.n - 1))
        with single_threaded_blas():
            j = self.estimand.hansen_j(self.estimate.params)
        if np.isinf(df):
            return j, float(special.chdtrc(count - k, j)), count - k, df
        factor, df = inference.hotelling(count - k, df)
        f = factor * j / (count - k)
        return f, float(special.fdtrc(count - k, df, f)), count - k, df
