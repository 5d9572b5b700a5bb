"""What a learner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy import sparse

from ..design import Array, Design
from ..effects import Effects
from ..sampling import Folds
from ..workers import Workers

# From new control rows, and their dummies in the first absorbed factor if any, to predictions.
Predictor = Callable[[Array, sparse.csr_array | None], Array]


@dataclass(frozen=True)
class Task:
    """Everything about a fit that is the same for every target."""

    design: Design
    effects: Effects
    folds: Folds
    seed: int
    workers: Workers


class Surface(NamedTuple):
    """The few columns in which a target has its most detailed joint shape."""

    functions: float  # that the fit spent on it
    root_n: float  # the bias left, in standard errors, is about functions / root_n
    columns: tuple[int, ...]
    spreads: tuple[float, ...]  # their standard deviations, without far outliers


@dataclass(frozen=True)
class Learned:
    predictions: Array  # (splits * copies, n): out of fold, and less any fixed effects
    members: dict[str, float] = field(default_factory=dict)  # the weights of a stack, to display


class Learner(ABC):
    """Estimates E[target | controls], for any target."""

    flexible = True  # may find shapes that the formula does not name
    linear = False  # the prediction of a sum of targets is the sum of their predictions
    classifier = False  # takes only targets with two values

    def __init__(self, task: Task, name: str) -> None:
        self.task = task
        self.name = name

    @abstractmethod
    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        """Predict each row from the other folds. `label` names the target in errors."""

    @abstractmethod
    def predictor(self, target: Array, label: str) -> Predictor:
        """Fit on all rows. With fixed effects, the predictions are right only up to those."""

    # A learner that can say how it fits a target overrides these. Each serves one named step.

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        """Fit a target with the terms and penalties that would be chosen for another."""
        return self.crossfit(target, label, folds)

    def parameters_per_unit(self, target: Array) -> float:
        """Return the number of coefficients, or a ridge's effective number, for each unit."""
        return 0.0

    def shrinkage(self, target: Array) -> float:
        """Return the squared bias that a penalty leaves, as a share of the residual variance."""
        return 0.0

    def surface(self, target: Array) -> Surface | None:
        """Return the two or three columns on whose joint shape the fit spends the most."""
        return None
