"""The choices that say how a model is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .errors import OptionError

METHODS = ("plugin", "partialling", "dml", "published", "dr")
CORRECTED = ("published", "dr")
ESTIMANDS = ("plr", "ate", "att", "did", "late", "quantile")
MOST_QUANTILES = 99
FAMILIES = ("poisson", "binomial")
ABOUT_ERRORS = ("cov_type", "cov_kwds", "use_t")  # the options that change no estimate
USUAL_LINKS = [("Gaussian", "identity"), ("Poisson", "log"), ("Binomial", "logit")]


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(map(repr, names))


def read_family(family: Any) -> Any:
    """Read a name in any case, or one of statsmodels' families if it has its usual link."""
    link = type(getattr(family, "link", None)).__name__.lower()
    if (type(family).__name__, link) in USUAL_LINKS:
        family = type(family).__name__
    family = family.lower() if isinstance(family, str) else family
    return None if family == "gaussian" else family


def read_quantiles(given: Any, estimand: str | None) -> tuple[float, ...]:
    if estimand != "quantile":
        raise OptionError('quantiles= needs estimand="quantile".')
    taus = np.atleast_1d(given)
    if taus.dtype.kind != "f" or taus.ndim > 1 or not (len(taus) and (abs(taus - 0.5) < 0.5).all()):
        raise OptionError(f"quantiles must be numbers between 0 and 1. It was {given!r}.")
    if len(taus) > MOST_QUANTILES:
        raise OptionError(f"quantiles= takes at most {MOST_QUANTILES}, but was given {len(taus)}.")
    return tuple(np.unique(taus.astype(float).round(10)).tolist())


@dataclass(frozen=True)
class Options:
    """The fitting keywords of `drplm`, which documents them."""

    learner: Any = "auto"
    outcome_learner: Any = None
    treatment_learner: Any = None
    method: str = "dr"
    estimand: str | None = None
    quantiles: Any = None  # a sorted tuple, once it is read
    control: str | None = None
    family: str | None = None
    folds: Any = 5
    repeats: int | str = "auto"
    bandwidth: Any = "cv"
    random_state: Any = 0
    n_jobs: int | None = None
    progress: bool | str = "auto"
    cov_type: str | None = None  # as statsmodels names it. The design has what it implies
    cov_kwds: Mapping[str, Any] | None = None  # its small-sample factors, if any were given
    use_t: bool | None = None

    def __post_init__(self) -> None:
        def whole(value: Any) -> bool:
            return isinstance(value, Integral) and not isinstance(value, bool)

        object.__setattr__(self, "family", read_family(self.family))
        if self.quantiles is not None:
            object.__setattr__(self, "quantiles", read_quantiles(self.quantiles, self.estimand))
        special = self.averages or self.family
        rules = {
            "estimand": (
                self.estimand in (None, *ESTIMANDS),
                f"None, or one of {_listed(ESTIMANDS)}",
            ),
            "control": (self.control in (None, "not-yet", "never"), '"not-yet" or "never"'),
            "family": (self.family in (None, *FAMILIES), '"poisson", "binomial" or None'),
            "method": (self.method in METHODS, f"one of {_listed(METHODS)}"),
            "repeats": (
                self.repeats == "auto" or (whole(self.repeats) and int(self.repeats) > 0),
                '"auto" or a count of 1 or more',
            ),
            "folds": (
                whole(self.folds) or hasattr(self.folds, "split") or hasattr(self.folds, "__len__"),
                "a count, a scikit-learn splitter, or one label for each row",
            ),
            "n_jobs": (
                self.n_jobs is None or (whole(self.n_jobs) and self.n_jobs != 0),
                "None, a count of workers, or -1 for all cores",
            ),
            "use_t": (self.use_t in (None, True, False), "True, False or None"),
            "progress": (self.progress in ("auto", True, False), '"auto", True or False'),
        }
        for name, (holds, allowed) in rules.items():
            if not holds:
                raise OptionError(f"{name} must be {allowed}. It was {getattr(self, name)!r}.")
        if self.averages and self.family:
            raise OptionError(
                "An average effect is a difference in means, for any kind of outcome, and family= "
                "asks for a ratio. Give one of estimand= and family=."
            )
        if self.control and self.estimand != "did":
            raise OptionError('control= chooses the comparison units of estimand="did".')
        if special and self.method not in ("dr", "dml"):
            raise OptionError(
                f'method="{self.method}" is for the linear model. With estimand= or family=, use '
                '"dr" or "dml".'
            )

    @property
    def classical(self) -> "Options":
        """The options of the textbook's estimate of the same thing."""
        kept = ("estimand", "quantiles", "control", "family", "use_t")
        return replace(CLASSICAL, **{name: getattr(self, name) for name in kept})

    @property
    def is_classical(self) -> bool:
        return self.learners == ("ols", "ols") and self.in_sample and self.method == "dml"

    @property
    def averages(self) -> bool:
        """Whether the effect may vary freely, or is a coefficient of the model as written."""
        return self.estimand not in (None, "plr")

    @property
    def learners(self) -> tuple[Any, Any]:
        """The choices for the outcome and for the treatment."""
        outcome, treatment = self.outcome_learner, self.treatment_learner
        return (
            self.learner if outcome is None else outcome,
            self.learner if treatment is None else treatment,
        )

    @property
    def corrects(self) -> bool:
        return self.method in CORRECTED

    @property
    def corrected_method(self) -> str:
        """The method whose correction the checks show: this one, or else the default."""
        return self.method if self.corrects else "dr"

    @property
    def in_sample(self) -> bool:
        return isinstance(self.folds, Integral) and self.folds == 1


def draw_seed(random_state: Any) -> int:
    """Return one integer from which every random choice of the fit follows."""
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise OptionError(
        "random_state must be an integer from 0 to 2**32 - 1, a numpy generator, or None. "
        f"It was {random_state!r}."
    )


# Least squares with sandwich errors, or two-stage least squares with instruments.
CLASSICAL = Options("ols", method="dml", folds=1, progress=False)
