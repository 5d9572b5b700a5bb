"""A fit of the partially linear model."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .. import inference
from ..design import Array
from ..effects import find_unit_curves
from ..estimands import METHODS, LearnerFit, LinearModel, Nuisances, Residuals, Smoothed
from ..estimands.linear.determined import check_possible, identified
from ..estimands.linear.nuisances import by_split
from ..estimands.linear.varying import allowing_variation
from ..learners import Additive, MakeLearner, Task
from ..sampling import Folds
from ..workers import single_threaded_blas
from .base import Fit


class LinearFit(Fit):
    methods: tuple[str, ...] = tuple(METHODS)

    @property
    def classical_label(self) -> str:  # type: ignore[override]
        return "2SLS" if self.design.instruments else "OLS"

    def _with_more_effects(self, task: Task) -> Task:
        """Give each level of a large factor its own curve, if an additive fit calls for it."""
        design, factors = task.design, task.effects.units
        if not factors or design.as_written or task.folds.count == 1:
            return task
        first, whole = Additive(task, "additive"), Folds.none(design.n)
        fits = Nuisances(task, first, first)
        sides = fits.instruments(whole)[1][:, 0], fits.v(whole)[:, 0], fits.partialled_y(whole)[0]
        curves = find_unit_curves(design, factors, *sides)
        return replace(task, effects=task.effects.with_curves(curves)) if curves else task

    @cached_property
    def nuisances(self) -> Nuisances:
        return Nuisances(self.task, *self.learners)

    @property
    def needs_refits(self) -> bool:  # type: ignore[override]
        return self.nuisances.needs_refits

    @property
    def estimand(self) -> LinearModel:
        return self.estimand_of(self.options.method)

    def _estimand(self, method: str) -> LinearModel:
        return allowing_variation(identified(self._model(method)))

    def _learn(self, make: MakeLearner) -> None:
        super()._learn(make)
        check_possible(self.estimand, self.estimate)

    def _model(self, method: str) -> Any:
        return METHODS[method](self.nuisances, self.sampling, self.options.bandwidth)

    def linear(self, wanted: str, term: str | None = None) -> "LinearFit":
        return self

    def mean(self, index: Array) -> Array:
        """Return the outcome's mean at some values of θ'A + m(L)."""
        return index

    @property
    def share_left(self) -> Array:
        w, a = self.design.w, self.nuisances.a
        spread = a - np.mean(w * a, axis=1, keepdims=True)
        return np.mean(w * self.partialled_a**2, axis=(1, 2)) / np.mean(w * spread**2, axis=1)

    @cached_property
    def correction(self) -> Smoothed:
        model = self.estimand_of(self.corrected_method)
        return model if isinstance(model, Smoothed) else self._model(self.corrected_method)

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        with single_threaded_blas():
            return self.nuisances.describe(self.estimand.folds)

    @cached_property
    def residuals(self) -> Residuals:
        """The residuals of each split, at its own estimate."""
        r, folds = self.estimand.unexplained, self.estimand.folds
        names = ["r_a", "v", "r_y"] + ["z"] * self.design.overidentified
        fits = {name: by_split(getattr(r, name), folds) for name in names}
        averaged = replace(r, theta=r.theta[:, :: folds.copies], **fits)
        return averaged.at(self.estimate.split_params.T)

    @property
    def partialled_a(self) -> Array:
        """What the controls leave of each treatment column in each split."""
        return by_split(self.nuisances.partialled_a(self.estimand.folds), self.estimand.folds)

    def residual_at(self, theta: Array) -> Array:
        """Return Y - θ'A - m̂, averaged over the splits."""
        r = self.estimand.unexplained
        return r.r_y.mean(axis=0) - np.einsum("kf,kfn->n", theta[:, None] - r.theta, r.v) / len(
            r.r_y
        )

    @property
    def resid(self) -> Array:
        return self.residual_at(self.estimate.params)

    @property
    def first_stage_f(self) -> dict[str, float]:
        """The strength of the instruments for each treatment column that is not one of them."""
        design = self.design
        strengths = zip(design.treatments.names, self.estimand.first_stage_f)
        return {name: f for name, f in strengths if name not in design.exogenous.names}

    def overid_test(self) -> tuple[float, float, int, float]:
        """Return Hansen's J or its F, the p-value, and the degrees of freedom of both kinds."""
        design, most = self.design, min(self.sampling.small_df, self.design.n - 1)
        count, k = len(design.exogenous.names), len(design.treatments.names)
        inference.check_rank(count, most)
        with single_threaded_blas():
            j = self.estimand.hansen_j(self.estimate.params)
        if np.isinf(df := self.chosen_df(most) if self.estimand.jackknife else self.test_df):
            return j, float(special.chdtrc(count - k, j)), count - k, df
        factor, df = inference.hotelling(count - k, df)
        f = factor * j / (count - k)
        return f, float(special.fdtrc(count - k, df, f)), count - k, df
