"""Predictions for new rows, from the learners refitted on all the rows of a fit."""

from .design import Array
from .estimator import Fit
from .learners import Predictor, make_learner
from .within import indicators
from .workers import single_threaded_blas


class Prediction:
    """θ̂A + m̂(L), plus any fixed effects."""

    def __init__(self, fit: Fit) -> None:
        design, self.theta, self.within = fit.design, fit.estimate.params, fit.task.within
        target, out = fit.net_outcome(self.theta), fit.outcome_learner
        self.treatments: list[Predictor] = []
        with single_threaded_blas():
            self.outcome = out.predictor(
                design.y if out.classifier else target, design.outcome_name
            )
            if out.classifier:
                # A classifier cannot fit Y - θ̂A, so m̂ = Out(Y) - θ̂ d̂.
                learner, columns = fit.treatment_learner, design.treatments
                if columns.modifier is not None and learner.classifier:
                    learner = make_learner("auto", fit.task)  # a·x has more than two values
                self.treatments = [
                    learner.predictor(*c) for c in zip(columns.values.T, columns.names)
                ]
            if self.within is not None:
                left = target - self._m(design.controls.values, design.absorb[0].codes)
                self.effects = self.within.solve(self.within.sums(left[:, None]))[:, 0]

    def _m(self, controls: Array, units: Array | None) -> Array:
        d_hat = (theta * d(controls, units) for theta, d in zip(self.theta, self.treatments))
        return self.outcome(controls, units) - sum(d_hat)

    def __call__(self, treatments: Array, controls: Array, absorb: tuple[Array, ...]) -> Array:
        fitted = treatments @ self.theta + self._m(controls, absorb[0] if absorb else None)
        if self.within is not None:
            fitted += indicators(absorb, self.within.counts) @ self.effects
        return fitted


def fitted_gam(fit: Fit) -> Predictor:
    """Return the controls as written, s() terms included, fitted to Y - θ̂A."""
    with single_threaded_blas():
        target = fit.net_outcome(fit.estimate.params)
        return make_learner("gam", fit.task).predictor(target, fit.design.outcome_name)
