"""What a learner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy import sparse

from ..design import Array, Design
from ..fixed_effects import FixedEffects
from ..folds import Folds
from ..workers import Workers

# From new control rows, and their dummies in the first absorbed factor if any, to predictions.
Predictor = Callable[[Array, sparse.csr_array | None], Array]


@dataclass(frozen=True)
class Task:
    """Everything about a fit that is the same for every target."""

    design: Design
    effects: FixedEffects
    folds: Folds
    seed: int
    workers: Workers


class Surface(NamedTuple):
    """Two or three columns whose joint effect is too detailed to be learned in full."""

    columns: tuple[int, ...]
    spreads: tuple[float, ...]  # their standard deviations, without far outliers


class OnRows(NamedTuple):
    """A linear learner's terms on some of the rows."""

    points: Array  # (n, p): the standardised controls
    maker: Callable[[Array], Array]  # takes the terms' fit from values that are scaled by root_w
    root_w: Array


class Modifier(NamedTuple):
    """Functions of the controls that enter the effect together."""

    names: tuple[str, ...]  # the terms of the formula that they are made of
    values: Array  # (functions, n)


class Findings(NamedTuple):
    """What a learner can say of its own fit. Each serves one of an estimand's adjustments."""

    parameters_per_unit: float = 0  # its coefficients, or a ridge's effective number, for each unit
    shrinkage: float = 0  # the squared bias that a penalty leaves, over the residual variance
    misses_detail: bool = False  # whether its fit suggests shapes too fine for it, on both sides
    surface: Surface | None = None
    on_rows: Callable[[Array], OnRows] | None = None
    modifiers: list[Modifier] | None = None  # of the effect, if its search has looked for them

    @classmethod
    def of_stack(cls, members: Sequence["Findings"]) -> "Findings":
        return cls(
            min(each.parameters_per_unit for each in members),
            max(each.shrinkage for each in members),
            any(each.misses_detail for each in members),
            next(filter(None, (each.surface for each in members)), None),
            next(filter(None, (each.on_rows for each in members)), None),
        )


@dataclass(frozen=True)
class Learned:
    predictions: Array  # (splits * copies, n): out of fold, and less any fixed effects
    members: dict[str, float] = field(default_factory=dict)  # the weights of a stack, to display


class Learner(ABC):
    """Estimates E[target | controls], for any target."""

    flexible = True  # may find shapes that the formula does not name
    linear = False  # the prediction of a sum of targets is the sum of their predictions
    classifier = False  # takes only targets with two values

    findings = Findings()

    def __init__(self, task: Task, name: str) -> None:
        self.task = task
        self.name = name

    @abstractmethod
    def crossfit(self, target: Array, label: str, folds: Folds) -> Learned:
        """Predict each row from the other folds. `label` names the target in errors."""

    def crossfit_all(self, targets: Array, labels: Sequence[str], folds: Folds) -> list[Learned]:
        """Fit each row of `targets`. A linear learner does that in one pass."""
        return [self.crossfit(target, label, folds) for target, label in zip(targets, labels)]

    @abstractmethod
    def predictor(self, target: Array, label: str) -> Predictor:
        """Fit on all rows. With fixed effects, the predictions are right only up to those."""

    def chosen_for(self, outcome: Array) -> "Learner":
        """Return the learner as it would be for another outcome. Most never look at it."""
        return self

    def crossfit_like(self, other: Array, target: Array, label: str, folds: Folds) -> Learned:
        """Fit a target with the terms and penalties that would be chosen for another."""
        return self.crossfit(target, label, folds)

    @abstractmethod
    def crossfit_propensity(self, event: Array, label: str, folds: Folds) -> Array:
        """Predict the probability of an event, (fits, n)."""

    @abstractmethod
    def crossfit_arms(self, target: Array, label: str, rows: Array, folds: Folds) -> Array:
        """Predict every row's mean in each of the arms that `rows` marks: (arms, fits, n)."""

    def leverage(self, folds: Folds) -> Array | None:
        """Return each row's leverage on the shapes that the learner has chosen, if it knows it."""
        return None
