"""The effect θ of the partially linear model, Y = θA + m(L) + ε, by any of five methods."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...design import Array, Design
from ...errors import DRInferenceError, IdentificationError
from ...fixed_effects import find_unit_curves
from ...folds import Folds
from ...inference import Influence
from ...learners import Additive, Task
from ...options import Options
from ...workers import Workers, single_threaded_blas
from ..base import Estimand, once_by_method
from ..learner_fit import LearnerFit, by_split
from ..setup import Tools, set_up
from ..trends import Trends, idle_terms, is_as_written
from .corrected import Corrected
from .determined import check_possible, identified
from .leftover import may_leave_patterns, residual_design
from .model import LinearModel
from .nuisances import Nuisances, Residuals
from .published import Published
from .smoothed import Smoothed
from .textbook import DML, Partialling, PlugIn
from .varying import allowing_variation

SCORES: dict[str, type[LinearModel]] = {
    "plugin": PlugIn,
    "partialling": Partialling,
    "dml": DML,
    "published": Published,
    "dr": Corrected,
}


class PartiallyLinear(Estimand):
    heading = "Partially Linear Regression Results"
    classical_name, classical_label = "ols", "OLS"
    methods: tuple[str, ...] = tuple(SCORES)

    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        as_given = is_as_written(options) or options.method == "published"
        self.trends = None if as_given else Trends.of(design)
        try:
            self._fit(design, options, tools)
        except IdentificationError:
            if not self.trends:
                raise
            self.trends = None  # the traits single out the treated, so their trends are the effect
            self._fit(design, options, tools)

    def _fit(self, observed: Design, options: Options, tools: Tools) -> None:
        design = self.trends.added_to(observed) if self.trends else observed
        self.idle = idle_terms(observed, self.trends.traits if self.trends else ())
        self.ready(observed, design, options, set_up(design, options, tools, self._more_effects))
        self.nuisances = Nuisances(self.task, *self.learners)
        self.needs_refits = self.nuisances.needs_refits
        if design.instruments:
            self.classical_label = "2SLS"
        check_possible(self.model, self.estimate)

    @staticmethod
    def _more_effects(task: Task) -> Task:
        """Give each level of a large factor its own curve, if an additive fit calls for it."""
        design, factors = task.design, task.effects.units
        if not factors or design.as_written or task.folds.count == 1:
            return task
        first, whole = Additive(task, "additive"), Folds.none(design.n)
        fits = Nuisances(task, first, first)
        sides = fits.instruments(whole)[1][:, 0], fits.v(whole)[:, 0], fits.partialled_y(whole)[0]
        curves = find_unit_curves(design, factors, *sides)
        return replace(task, effects=task.effects.with_curves(curves)) if curves else task

    def _score(self, method: str) -> LinearModel:
        return SCORES[method](self.nuisances, self.vcov, self.options.bandwidth)

    def _model(self, method: str) -> LinearModel:
        return allowing_variation(identified(self._score(method)))

    @once_by_method
    def model_by(self, method: str) -> LinearModel:
        """Return a method's estimating equation. All share the learners' fits."""
        return self._model(method)

    @property
    def model(self) -> LinearModel:
        return self.model_by(self.options.method)

    def influence(self, method: str) -> Influence:
        return self.model_by(method).solved()

    def null_score(self, value: Array, refit: bool) -> Influence:
        """Without `refit`, m̂ follows its path. That is quick, and nearly exact near θ̂."""
        model = self.model
        return model.summed(model.refitted_score(value) if refit else model.score(value[:, None]))

    def expanded(self, value: float) -> Influence:
        return self.model.expanded(value)

    def linear(self, wanted: str, in_levels: bool = False) -> "PartiallyLinear":
        return self

    @cached_property
    def residuals(self) -> Residuals:
        """The residuals of each split, at its own estimate."""
        r, folds = self.model.unexplained, self.model.folds
        names = ["r_a", "v", "r_y", "z"] if self.design.overidentified else ["r_a", "v", "r_y"]
        fits = {name: by_split(getattr(r, name), folds) for name in names}
        averaged = replace(r, theta=r.theta[:, :: folds.copies], **fits)
        return averaged.at(self.estimate.split_params.T)

    @property
    def partialled_a(self) -> Array:
        """What the controls leave of each treatment column in each split."""
        return by_split(self.nuisances.partialled_a(self.model.folds), self.model.folds)

    def residual_at(self, theta: Array) -> Array:
        """Return Y - θ'A - m̂, averaged over the splits."""
        r = self.model.unexplained
        fall = np.einsum("kf,kfn->n", theta[:, None] - r.theta, r.v) / len(r.r_y)
        return r.r_y.mean(axis=0) - fall

    def score_residual(self) -> Array:
        return self.residual_at(self.estimate.params)

    @property
    def resid(self) -> Array:
        return self.score_residual()

    @property
    def title(self) -> str:
        return self.model.title

    @property
    def notes(self) -> list[str]:
        found = [self.model.caveat] if self.model.caveat else []
        if self.trends:
            terms = dict.fromkeys(self.observed.controls.terms[j] for j in self.trends.traits)
            time = self.design.absorb[self.trends.time].name
            found.append(
                f"Fixed for each unit, these may shape its path in {time}: {', '.join(terms)}."
            )
        return found

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        with single_threaded_blas():
            return self.nuisances.describe(self.model.folds)

    @property
    def share_left(self) -> Array:
        w, a = self.design.w, self.nuisances.a
        spread = a - np.mean(w * a, axis=1, keepdims=True)
        return np.mean(w * self.partialled_a**2, axis=(1, 2)) / np.mean(w * spread**2, axis=1)

    def uncorrected(self, method: str) -> Array:
        return self.model_by(method).uncorrected()

    @cached_property
    def first_stage_f(self) -> dict[str, float]:
        design = self.design
        if not design.instruments:
            return {}
        strengths = zip(design.treatments.names, self.model.first_stage_f)
        return {name: f for name, f in strengths if name not in design.exogenous.names}

    @cached_property
    def correction(self) -> Smoothed:
        """The equation whose G and M are shown, even if the fit could not use them."""
        method = self.options.corrected_method
        models = (build(method) for build in (self.model_by, self._score))
        return next(model for model in models if isinstance(model, Smoothed))

    def bandwidths(self) -> pd.DataFrame:
        """Return each fold's figures. With crossed halves, each is the mean of two crossings'."""
        model, splits, columns = self.correction, self.task.folds.splits, []
        r = model.residuals.at(self.estimate.params[:, None])
        groups, names = model.groups, model.smoothed_in[1]
        for r_a, (G, M, h_G, h_M) in zip(r.r_a, model.regressions(r)):
            figures = np.stack([h_G, h_M, groups.slope(r_a, G), groups.slope(r.r_y, M)], axis=1)
            columns.append(figures.reshape(splits, -1, len(names), 4).mean(axis=1))
        levels = [self.design.treatments.names, range(splits), names]
        index = pd.MultiIndex.from_product(levels, names=["term", "split", "fold"])
        return pd.DataFrame(np.reshape(columns, (-1, 4)), index, ["h_G", "h_M", "alpha", "beta"])

    def leftover(self) -> Array | None:
        if self.task.folds.count == 1 or not may_leave_patterns(self.learners):
            return None
        design = residual_design(self.design, self.residuals, self.partialled_a, self.resid)
        options = Options(method="dml", random_state=self.options.random_state)
        try:
            with single_threaded_blas():
                again = PartiallyLinear(design, options, Tools(Workers(self.options.n_jobs)))
        except DRInferenceError:  # too few units for the default's own folds
            return None
        return np.array(again.estimate.params)
