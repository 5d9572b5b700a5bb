"""Predictions for new rows, from the learners refitted on all the rows of a fit."""

from scipy import sparse

from ..design import Array
from ..estimands import PartiallyLinear
from ..fixed_effects import side_by_side
from ..learners import Predictor, make_learner
from ..specification import NewRows
from ..workers import single_threaded_blas


class Prediction:
    """θ̂A + m̂(L), plus any fixed effects and offset."""

    def __init__(self, fit: PartiallyLinear) -> None:
        design, self.theta, self.effects = fit.design, fit.estimate.params, fit.task.effects
        target, out = fit.nuisances.net_outcome(self.theta), fit.nuisances.outcome_learner
        self.trends = fit.trends
        self.treatments: list[Predictor] = []
        with single_threaded_blas():
            self.outcome = out.predictor(
                design.y if out.classifier else target, design.outcome_name
            )
            if out.classifier:
                # A classifier cannot fit Y - θ̂A, so m̂ = Out(Y) - θ̂ d̂.
                learner, columns = fit.nuisances.treatment_learner, design.treatments
                if columns.modifier is not None and learner.classifier:
                    learner = make_learner("auto", fit.task)  # a·x has more than two values
                self.treatments = [
                    learner.predictor(*c) for c in zip(columns.values.T, columns.names)
                ]
            if (within := fit.task.effects.within) is not None:
                left = target - self._m(design.controls.values, fit.task.effects.blocks[0])
                self.coefficients = within.coefficients(left)

    def _m(self, controls: Array, units: sparse.csr_array | None) -> Array:
        d_hat = (theta * d(controls, units) for theta, d in zip(self.theta, self.treatments))
        return self.outcome(controls, units) - sum(d_hat)

    def __call__(self, new: NewRows) -> Array:
        controls = new.controls
        if self.trends:
            controls = self.trends.controls(controls, new.absorb)
        blocks = self.effects.at(new.absorb, new.absorbed, controls)
        fitted = new.treatments @ self.theta + self._m(controls, next(iter(blocks), None))
        fitted += side_by_side(blocks) @ self.coefficients if blocks else 0
        return fitted + new.offset
