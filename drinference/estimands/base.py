"""What an estimand must say, and what it may add."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..design import Array, Design
from ..errors import NotAvailableError, OptionError
from ..inference import Estimate, Influence, estimated, stack
from ..options import Options
from ..vcov import NamedCovariance
from ..workers import single_threaded_blas
from .learner_fit import LearnerFit
from .setup import Setup, Tools

TITLES = {"dml": "Standard DML (dml)", "dr": "Doubly robust (dr)"}
Owner = TypeVar("Owner", bound="Estimand")
Found = TypeVar("Found")


def once_by_method(work: Callable[[Owner, str], Found]) -> Callable[[Owner, str], Found]:
    """Keep what an estimand works out for each method, since tests and checks ask for it again."""

    @wraps(work)
    def kept(self: Owner, method: str) -> Found:
        if (key := (work.__name__, method)) not in self._found:
            with single_threaded_blas():
                self._found[key] = work(self, method)
        return self._found[key]

    return kept


class Estimand(ABC):
    """Asks the learners for fits, and returns an `Influence`.

    A subclass needs a constructor that calls `ready`, a `heading`, `influence` and `learner_fits`.
    The covariances, tests, tables and general checks then follow. All else here has a default.
    """

    heading: str
    classical_name, classical_label = "aipw", "AIPW by logit and OLS"
    methods: tuple[str, ...] = ("dml", "dr")  # that `compare` shows
    scale = ""  # what the effects are differences in, before the outcome's name
    left_out: Mapping[str, int] = MappingProxyType({})  # the rows that it cannot use, by reason
    idle: Sequence[str] = ()  # the control terms that the fixed effects absorb
    needs_refits = False  # whether a test's learners depend on the value tested

    @abstractmethod
    def __init__(self, design: Design, options: Options, tools: Tools) -> None: ...

    def ready(self, observed: Design, design: Design, options: Options, setup: Setup) -> None:
        """`observed` is the user's design, and `design` has a treatment column for each effect."""
        self.observed, self.design, self.options = observed, design, options
        self.task, self.vcov, self.learners = setup
        self._estimates: dict[tuple[Any, ...], Estimate] = {}
        self._found: dict[tuple[str, str], Any] = {}

    @abstractmethod
    def influence(self, method: str) -> Influence:
        """Return the estimates of any method, from the same learners and folds."""

    @property
    @abstractmethod
    def learner_fits(self) -> list[LearnerFit]:
        """The fit of the outcome, and then of each treatment and instrument."""

    # Estimates

    def estimate_by(self, method: str, errors: Options) -> Estimate:
        """Return a method's estimate, with the kind of covariance that some options ask for."""
        named = self.named_covariance(method, errors)
        if (key := (method, named and (named.name, named.correction))) not in self._estimates:
            with single_threaded_blas():
                self._estimates[key] = estimated(self.influence(method), named)
        return self._estimates[key]

    def named_covariance(self, method: str, errors: Options) -> NamedCovariance | None:
        """Return statsmodels' formula, if it is asked for.

        The jackknife is a covariance for clusters or for a series too, so it stands in for those
        unless `cov_kwds` says which small-sample factors are wanted.
        """
        name, factors = errors.cov_type, errors.cov_kwds or {}
        jackknife_serves = self.design.dependent and method == "dr" and not factors
        if name in (None, "robust", "nonrobust") or jackknife_serves:
            return None
        return NamedCovariance(name, factors, self.task.effects, errors.in_sample)

    @property
    def estimate(self) -> Estimate:
        return self.estimate_by(self.options.method, self.options)

    # Score tests. By default they are Wald's, with the sandwich in the place of the jackknife.

    def null_score(self, value: Array, refit: bool) -> Influence:
        """Return something whose mean is zero if θ = value."""
        return self.influence(self.options.method).less(value)

    def expanded(self, value: float) -> Influence:
        """Return that score for a single effect, and what it loses as the value rises by 1."""
        score = self.null_score(np.array([value]), refit=False)
        return stack([score, replace(score, params=1 + 0 * score.params, rows=0 * score.rows)])

    # What the summary and the checks show

    @property
    def classical_options(self) -> Options:
        """Those of the textbook's estimate, which is shown beside this one."""
        return self.options.classical

    def labels(self, index: pd.Index) -> pd.Index:
        """Return the labels of the rows of `design`, given those of `observed`."""
        return index

    @property
    def title(self) -> str:
        return TITLES[self.options.method]

    @property
    def notes(self) -> list[str]:
        """What the summary must say about how to read this fit."""
        return []

    @property
    def resid(self) -> Array:
        """The outcome less its fit, out of fold and averaged over the splits."""
        raise NotAvailableError(f"{self.heading}: this fits no mean, so it has no residuals.")

    @property
    def share_left(self) -> Array:
        """For each effect, the share of its treatment's variance that the controls leave."""
        left = {fit.variable: 1 - fit.r2 for fit in self.learner_fits[1:]}
        columns = self.design.treatments
        return np.array([left[columns.base_names[j]] for j in columns.source])

    def uncorrected(self, method: str) -> Array:
        """Return a corrected method's estimate without G and M."""
        return self.estimate_by("dml", self.options).params

    @cached_property
    def first_stage_f(self) -> dict[str, float]:
        """The strength of the instruments, for each treatment column that is not one of them."""
        return {}

    def balance(self) -> pd.DataFrame | None:
        """Return the gaps between the arms in each control, if the rows are weighted."""
        return None

    def bandwidths(self) -> pd.DataFrame | None:
        return None

    def leftover(self) -> Array | None:
        """Return how far each effect would move without what both learners have missed."""
        return None

    def score_residual(self) -> Array | None:
        """Return what the estimator's weights multiply, if that is one residual for all effects."""
        return None

    def linear(self, wanted: str, in_levels: bool = False) -> Any:
        """Return the partially linear model behind the fit, or say why `wanted` has no meaning."""
        raise OptionError(
            f"{wanted} rests on one effect for all rows, but estimand={self.options.estimand!r} "
            "lets it vary. Use fit(estimand='plr') for it."
        )
