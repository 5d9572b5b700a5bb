"""What a learner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..design import Array, Design
from ..folds import Folds
from ..within import Within
from ..workers import Workers

# From new control rows, and their codes in the first absorbed factor if any, to predictions.
Predictor = Callable[[Array, Array | None], Array]


@dataclass(frozen=True)
class Task:
    """Everything about a fit that is the same for every target."""

    design: Design
    folds: Folds
    seed: int
    workers: Workers

    @cached_property
    def within(self) -> Within | None:
        return Within(self.design.absorb, self.design.w) if self.design.absorb else None

    def demean(self, values: Array) -> Array:
        """Remove any fixed effects from an array that has the rows last."""
        return values if self.within is None else self.within(values.T).T


class Surface(NamedTuple):
    """The few columns in which a target has its most detailed joint shape."""

    functions: float  # that the fit spent on it
    root_n: float  # the bias left, in standard errors, is about functions / root_n
    columns: tuple[int, ...]
    spreads: tuple[float, ...]  # their standard deviations, without far outliers


@dataclass(frozen=True)
class Learned:
    predictions: Array  # (splits, n): out of fold, and less any fixed effects
    members: dict[str, float] = field(default_factory=dict)  # the weights of a stack
    # Smoothers also know their effective parameters per independent unit, and any large bias.
    df_share: float = 0
    bias: float = 0  # squared, as a share of the residual variance
    surface: Surface | None = None
    again: Callable[[Array], "Learned"] | None = None  # fits another target with the same terms


class Learner(ABC):
    """Estimates E[target | controls], for any target."""

    flexible = True  # may find shapes that the formula does not name
    linear = False  # the prediction of a sum of targets is the sum of their predictions
    classifier = False  # takes only targets with two values

    def __init__(self, task: Task, name: str) -> None:
        self.task = task
        self.name = name

    @abstractmethod
    def crossfit(self, target: Array, label: str) -> Learned:
        """Predict each row from the other folds. `label` names the target in errors."""

    @abstractmethod
    def predictor(self, target: Array, label: str) -> Predictor:
        """Fit on all rows. With fixed effects, the predictions are right only up to those."""
