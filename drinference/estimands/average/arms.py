"""The learners' fits for an average effect: each arm's propensity, and its outcome."""

from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...design import Array, Design
from ...errors import OptionError
from ...folds import Folds, halved
from ...learners import Learner, Task
from ...vcov import Vcov
from ..detail import in_leaves
from ..learner_fit import LearnerFit, by_split
from ..linear.nuisances import Nuisances
from ..linear.steps import leverage_weights
from ..modifiers import find_variation
from ..variation import Sides, Variation

Kind = TypeVar("Kind", bound="Arms")


def read_arms(design: Design, estimand: str, two: bool = False, role: str = "treatment") -> Array:
    """Mark the rows of each arm, the reference first, or say why the model has no arms."""
    columns, asked = design.treatments, f'estimand="{estimand}"'
    refused = {
        "instruments=, which shows the effect only on those whom they move": design.instruments,
        "absorb=, since a unit seen in one arm has no effect to average": design.absorb,
        "a product of controls, which leaves no overlap": design.as_written,
    }
    if design.line:
        raise OptionError(f"{asked} needs a | after the treatment, as in y ~ a | x1 + x2.")
    if columns.modifier is not None:
        raise OptionError(
            f"{asked} already lets the effect vary with the controls, so name the treatment alone "
            "left of the |. For the average in one group, pick it with subset=."
        )
    for reason in (reason for reason, present in refused.items() if present):
        raise OptionError(f"{asked} cannot be used with {reason}. Leave estimand out.")
    rows, values = columns.values.max(axis=0)[:, None] == columns.values.T, columns.values.T
    dummies = all(np.ptp(v) == 1 and np.ptp(v[~own]) == 0 for v, own in zip(values, rows))
    are_arms = dummies and rows.sum(axis=0).max() == 1 and not rows.any(axis=0).all()
    if two and not (are_arms and len(rows) == 1):
        raise OptionError(
            f"{asked} needs one {role} that is 0 or 1, but has {', '.join(columns.names)}. Pick "
            "two arms with subset=, or leave estimand out."
        )
    if not are_arms:
        raise OptionError(
            f"{asked} needs a treatment that is 0 or 1, or one factor of arms such as C(arm). The "
            f"treatment columns are {', '.join(columns.names)}. For a dose, write s(dose) and "
            "leave estimand out."
        )
    if estimand == "att" and len(rows) > 1:
        raise OptionError(
            f'{asked} needs two arms. Pick two with subset=, or write estimand="ate".'
        )
    for name, (first, second, *_) in design.unordered_arms.items() if estimand == "att" else ():
        raise OptionError(
            f"{asked} must know which arm is treated, but {name} has only the labels {first!r} "
            f"and {second!r}. Name the untreated arm, as in C({name}, Treatment({first!r})) or "
            f"C({name}, Treatment({second!r})), or give a column of 0 and 1."
        )
    return np.vstack([~rows.any(axis=0), rows])


class Arms:
    """Fits each side once for each set of folds. Arrays are (arms, fits, n)."""

    def __init__(self, task: Task, outcome: Learner, treatment: Learner, rows: Array) -> None:
        self.one_learner = outcome is treatment
        self.known = np.zeros((len(rows), 1, 1))  # a part of each arm's mean that needs no fit
        self.task, self.outcome, self.treatment, self.rows = task, outcome, treatment, rows
        folds = task.folds
        self.halves = folds if folds.count == 1 else halved(folds, task.design, task.seed)
        self._propensities: dict[Folds, Array] = {}
        self._means: dict[Folds, Array] = {}

    @classmethod
    def like(cls: type[Kind], arms: "Arms", y: Array, name: str) -> Kind:
        """Return the arms of another outcome, which share the folds and the propensities."""
        task = replace(arms.task, design=replace(arms.task.design, y=y, outcome_name=name))
        other = cls(task, arms.outcome, arms.treatment, arms.rows)
        other.halves, other._propensities = arms.halves, arms._propensities
        return other

    def own(self, by_arm: Array) -> Array:
        """Return each row's values in its own arm."""
        return (self.rows[:, None] * by_arm).sum(axis=0)

    def variation(self, vcov: Vcov, folds: Folds) -> Variation | None:
        """Return how the effects of the arms vary, if they do."""
        fits = Nuisances(self.task, self.outcome, self.treatment)
        left = self.rows[1:] - self.propensities(folds)[1:].mean(axis=1)
        left, r_y = self.task.effects.remove(left), fits.partialled_y(folds).mean(axis=0)
        # The propensity may be wrong, and a linear learner fits the treatment in the same pass.
        v = (
            min(left, fits.v(folds).mean(axis=1), key=np.linalg.norm)
            if self.outcome.linear
            else left
        )
        sides = Sides(v, v, r_y, leverage_weights(fits, folds))
        return find_variation(self.task, vcov, self.rows[1:], sides, weighted=False)

    def given(self, variation: Variation) -> "Arms":
        """Return the arms with the variation as a known part, so the learners fit the rest."""
        if self.outcome.classifier:  # it can fit no outcome but the real one
            return self
        design, effects = self.task.design, variation.effects_within_overlap
        effects = np.vstack([np.zeros(design.n), effects - effects.mean(axis=1, keepdims=True)])
        known = (effects - self.rows @ design.w / design.n @ effects)[:, None]
        other = copy(self)
        other.known, other._means = known, {}
        if variation.steers:
            other.outcome = self.outcome.chosen_for(design.y - self.own(known)[0])
        return other

    def propensities(self, folds: Folds) -> Array:
        if folds not in self._propensities:
            name = self.task.design.treatments.names[0]
            self.task.workers.begin(f"learning {name}")
            rows = self.rows[1:] if len(self.rows) == 2 else self.rows
            each = np.stack([self.treatment.crossfit_propensity(own, name, folds) for own in rows])
            each = np.concatenate([1 - each, each]) if len(each) == 1 else each + 1e-12
            self._propensities[folds] = each / each.sum(axis=0)
        return self._propensities[folds]

    def means(self, folds: Folds) -> Array:
        if folds not in self._means:
            design = self.task.design
            self.task.workers.begin(f"learning {design.outcome_name}")
            rest = design.y - self.own(self.known)[0]
            self._means[folds] = self.known + self._fit(rest, folds)
        return self._means[folds]

    def _fit(self, target: Array, folds: Folds) -> Array:
        return self.outcome.crossfit_arms(target, self.task.design.outcome_name, self.rows, folds)

    def in_leaves(self, z: Array, residual: Array) -> Array | None:
        """Return the part of z that trees find in the residual too, if they find any."""
        return in_leaves(self.task, (self.outcome, self.treatment), z, residual)

    def balanced(self, folds: Folds) -> Array:
        """Return `means`, plus the same as making the weights balance the propensity's own terms.

        A logistic fit must be shrunk, so its weights leave a share of each term's gap between the
        arms. To close those gaps is to fit what the outcome learner leaves on the same terms.
        """
        means, learner = self.means(folds), self.treatment
        if self.one_learner or not (learner.linear and learner.flexible):
            return means
        design = self.task.design
        left = design.y - self.own(means).mean(axis=0)
        return means + learner.crossfit_arms(left, design.outcome_name, self.rows, folds)

    def describe(self, folds: Folds) -> list[LearnerFit]:
        """Return the fit of the outcome in a row's own arm, and then of each arm's propensity."""
        design = self.task.design
        own = self.own(self.means(folds))
        sides = [("outcome", design.outcome_name, self.outcome, design.y, own)]
        for each in zip(design.treatments.names, self.rows[1:], self.propensities(folds)[1:]):
            sides.append(("treatment", each[0], self.treatment, 1.0 * each[1], each[2]))
        found = (
            LearnerFit.of(role, name, learner, values, by_split(values - fits, folds), design.w)
            for role, name, learner, values, fits in sides
        )
        return [fit._replace(is_probability=fit.role == "treatment") for fit in found]
