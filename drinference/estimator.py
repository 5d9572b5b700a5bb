"""The estimator: which targets the learners fit, and how their fits reach the core."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .allowances import contrast, correlated_folds, net_of_terms, shared_bias
from .core.correction import read_bandwidth
from .core.groups import Groups
from .core.inference import Estimate, Inference
from .core.inversion import invert
from .core.scores import Residuals, orthogonalised, product_score
from .core.strength import first_stage_f
from .design import Array, Controls, Design, Regressors, constant_within
from .errors import IdentificationError, OptionError
from .folds import Folds, make_folds
from .formula import check_overlap
from .learners import (
    Learned,
    Learner,
    MakeLearner,
    Surface,
    Task,
    intricate,
    make_learner,
    make_learners,
)
from .options import CLASSICAL, Options, draw_seed
from .workers import Workers, single_threaded_blas

POOL_BELOW = 500  # independent units: with fewer, one fold is too small to smooth in
# Weights that depend on the outcome bias a fit by its parameters per row, and pooling has fewer.
WEIGHTED_POOL_BELOW = 10_000
ANCHOR_REACH = 3  # standard errors
LEAST_SIGNAL = 10  # in χ²: controls that predict the treatment less well cannot confound much
SUSPECT_R2, EXACT_R2 = 0.5, 1 - 1e-6


@dataclass(frozen=True)
class LearnerFit:
    """How well a learner predicted one variable out of fold, net of any fixed effects."""

    role: str  # "outcome", "treatment" or "instrument"
    variable: str
    learner: str
    r2: float
    rmse: float
    members: dict[str, float]  # the weights of a stack
    df_share: float
    bias: float
    surface: Surface | None
    again: Callable[[Array], Learned] | None
    residuals: Array  # (splits, n)


class Fit:
    """One fitted model, in arrays. It keeps its learners, so that tests can refit m̂.

    `y`, `a` (k, n) and all residuals are net of any fixed effects. `residuals` stands at the
    anchor, and `at_estimate` at each split's own estimate.
    """

    def __init__(self, design: Design, options: Options, make: MakeLearner = make_learner) -> None:
        self.design, self.options = design, options
        self.seed = draw_seed(options.random_state)
        self.folds = make_folds(design, options.folds, options.repeats, self.seed)
        self.inference = _inference(design, self.folds, options.bandwidth)
        self.task = Task(design, self.folds, self.seed, Workers(options.n_jobs, options.progress))
        self._fits: dict[tuple[Learner, str, str], LearnerFit] = {}
        self._tests: dict[tuple[Any, ...], tuple[float, float]] = {}
        self._last_refit: tuple[Array, Learned] | None = None
        self._sets: dict[float, list[tuple[float, float]]] = {}
        with single_threaded_blas():
            self.outcome_learner, self.treatment_learner = make_learners(self.task, options, make)
        with single_threaded_blas(), self.task.workers.showing(self._stages()):
            self.y = self.task.demean(design.y)
            self.a = self.task.demean(design.treatments.values.T)
            self.residuals, self.estimate = self._run()

    def _run(self) -> tuple[Residuals, Estimate]:
        design, out, method = self.design, self.outcome_learner, self.options.method
        role = "instrument" if design.instruments else "treatment"
        r_a = self._partial_out(self.treatment_learner, role, design.exogenous)
        self._check_variation()
        # A classifier of the outcome may not fit the treatments, so the other learner stands in.
        other = self.treatment_learner if out.classifier else out
        v = self._partial_out(other, "treatment", design.treatments)
        partialled_y = self._learn(out, "outcome", design.outcome_name, design.y).residuals
        outcome, *others = self.learner_fits
        self._missed = shared_bias(design, outcome.bias, max(fit.bias for fit in others))
        # Another outcome learner may lack terms that the default treatment learner has found.
        lenders = [f for (by, *_), f in self._fits.items() if by is not out and f.role == role]
        self._lent = [fit.again for fit in lenders if fit.again]
        share = min(fit.df_share for fit in (lenders if self._lent else self._fits.values()))
        at_zero = Residuals(
            theta=np.zeros(v.shape[:2]),
            g_hat=self.task.demean(design.exogenous.values.T)[:, None] - r_a,
            r_a=r_a,
            d_hat=self.a[:, None] - v,
            v=v,
            m_hat=self.y - partialled_y,
            r_y=partialled_y,
            partialled_y=partialled_y,
            partialled_a=v if design.instruments else r_a,
            inflation=correlated_folds(share) + self._missed,
        )
        self._at_zero = orthogonalised(at_zero, design.w)

        # The treatment learner stays out of the anchor: if wrong, it would spoil m̂ as well.
        anchor_score = product_score(
            self._partial_out(other, role, design.exogenous), partialled_y, v
        )
        anchor = self._anchor = self.inference.step(anchor_score)[0].mean(axis=1)
        residuals = self._residuals_at(anchor, method)
        self.task.workers.begin("estimating")
        estimate = self.inference.solve(method, residuals)
        moved = abs(estimate.params - anchor) / estimate.errors
        if moved.max() > ANCHOR_REACH and self._refits(method):
            residuals = self._residuals_at(estimate.params, method)
            estimate = self.inference.solve(method, residuals)
        return residuals, estimate

    def _stages(self) -> int:
        columns = len(self.design.exogenous.base_names)
        columns *= 1 if self.outcome_learner is self.treatment_learner else 2
        columns += len(self.design.treatments.base_names) if self.design.instruments else 0
        return columns + 2 + self._refits(self.options.method)

    def _learn(self, learner: Learner, role: str, name: str, target: Array) -> LearnerFit:
        if (learner, role, name) not in self._fits:
            self.task.workers.begin(f"learning {name}")
            learned, w = learner.crossfit(target, name), self.design.w
            target = self.task.demean(target)
            residuals = target - learned.predictions
            mse = float(np.mean(w * residuals**2))
            r2 = 1 - mse / float(np.mean(w * (target - np.mean(w * target)) ** 2))
            fit = LearnerFit(
                role,
                name,
                learner.name,
                r2,
                mse**0.5,
                learned.members,
                learned.df_share,
                learned.bias,
                learned.surface,
                learned.again,
                residuals,
            )
            self._fits[learner, role, name] = fit
        return self._fits[learner, role, name]

    def _partial_out(self, learner: Learner, role: str, columns: Regressors) -> Array:
        """Return the columns less their predictions, (k, splits, n)."""
        # Least squares fits a·x directly, as OLS does. Others use E[a x | L] = x E[a | L].
        if columns.modifier is None or learner.linear:
            pairs = zip(columns.names, columns.values.T)
            return np.stack([self._learn(learner, role, *pair).residuals for pair in pairs])
        residuals = []
        for name, j, x in zip(columns.names, columns.source, columns.modifier.T):
            base, centre = columns.base[:, j], x.mean()
            absorbed = self.task.demean(base).std() < 1e-8 * base.std()
            r = 0 if absorbed else self._learn(learner, role, columns.base_names[j], base).residuals
            if self.task.within is None or not np.ptp(x):
                residuals.append(x * r)
            else:
                # The fixed effects of a, times x, are no fixed effects, so a·x needs its own fit.
                # Centring keeps that fit free of the origin of x.
                own = self._learn(learner, role, name, base * (x - centre)).residuals
                residuals.append(own + centre * r)
        return np.stack(residuals)

    def _check_variation(self) -> None:
        """Refuse a treatment that the learner, unlike a linear model, can predict exactly."""
        best = max(self._fits.values(), key=lambda fit: fit.r2)
        if self.treatment_learner.flexible and best.r2 > SUSPECT_R2:
            check_overlap(self.design)
        if best.r2 > EXACT_R2:
            raise IdentificationError(
                f"The controls predict the {best.role} {best.variable!r} exactly, so no variation "
                "is left to show its effect. Remove the controls that it is computed from."
            )

    def _refits(self, method: str) -> bool:
        """Say whether m̂ needs its own fit, or is Out(Y) - θ d̂."""
        out = self.outcome_learner
        return not (out.linear or out.classifier or method == "partialling")

    def _residuals_at(self, theta: Array, method: str) -> Residuals:
        """Return the residuals at θ, with m̂ = Out(Y - θA)."""
        r = self._for_correction if method == "dr" else self._at_zero
        r = r.moved(np.repeat(theta[:, None], self.folds.splits, axis=1))
        if not theta.any() or not self._refits(method):
            return r
        m_hat = self._refit(theta).predictions
        r_y = self.y - theta @ self.a - m_hat
        net = r.net and (net_of_terms(r_y, self._lent), r.net[1])
        return replace(r, m_hat=m_hat, r_y=r_y, net=net)

    def _refit(self, theta: Array) -> Learned:
        if self._last_refit is None or not np.array_equal(self._last_refit[0], theta):
            name = self.design.outcome_name
            self.task.workers.begin(f"learning {name} net of the effect")
            learned = self.outcome_learner.crossfit(self.net_outcome(theta), name)
            self._last_refit = theta.copy(), learned
        return self._last_refit[1]

    @cached_property
    def surface(self) -> Surface | None:
        """The control columns, if any, in which the corrected score compares neighbours."""
        fits = [fit for fit in self._fits.values() if fit.role != "outcome"]
        treatments = max(filter(None, (fit.surface for fit in fits)), default=None)
        confounded = self.design.n * max(fit.r2 for fit in fits) > LEAST_SIGNAL
        # The effect can cancel a surface in Y, so the outcome's is that of Y - θA.
        outcome = self._refit(self._anchor).surface if confounded and self._refits("dr") else None
        return intricate(treatments, outcome)

    @cached_property
    def _for_correction(self) -> Residuals:
        r = self._at_zero
        if self._lent:
            r_y, *v = (net_of_terms(each, self._lent) for each in (r.r_y, *r.v))
            r = replace(r, net=(r_y, np.stack(v)))
        if not self.surface:
            return r
        # The learners' noise is smooth, so it cancels between neighbours and correlates no folds.
        return replace(
            r, contrast=contrast(self.task, r.r_a, self.surface), inflation=1 + self._missed
        )

    def net_outcome(self, theta: Array) -> Array:
        return self.design.y - self.design.treatments.values @ theta

    @property
    def learner_fits(self) -> list[LearnerFit]:
        """The fit of the outcome, then of each treatment and instrument by its own learner."""
        first: dict[tuple[str, str], LearnerFit] = {}
        for fit in self._fits.values():
            first.setdefault((fit.role, fit.variable), fit)
        roles = ["outcome", "treatment", "instrument"]
        return sorted(first.values(), key=lambda fit: roles.index(fit.role))

    @property
    def at_estimate(self) -> Residuals:
        return self.residuals.moved(self.estimate.split_params.T - self.residuals.theta)

    @property
    def resid(self) -> Array:
        """Y - θ̂A - m̂, out of fold and averaged over the splits."""
        r = self.residuals
        return r.moved(self.estimate.params[:, None] - r.theta).r_y.mean(axis=0)

    def estimate_by(self, method: str) -> Estimate:
        """Return another method's estimate from the same fits, or that of "ols"."""
        if method == self.options.method:
            return self.estimate
        if method == "ols":
            return Fit(self.design, CLASSICAL).estimate
        with single_threaded_blas():
            r = self.residuals
            if method == "dr" or self.options.method == "partialling":  # they need more than r has
                r = self._residuals_at(r.theta[:, 0], method)
            return self.inference.solve(method, r)

    def with_controls(self, controls: Controls) -> "Fit":
        """Fit again with other controls, on the same rows and folds."""
        return Fit(
            replace(self.design, controls=controls), replace(self.options, random_state=self.seed)
        )

    def score_test(self, value: Array, method: str | None = None) -> tuple[float, float]:
        """Test θ = value, with m̂ refitted there. See `Inference.test` for what is returned."""
        method = method or self.options.method
        key = (method, *value)
        if key not in self._tests:
            with single_threaded_blas():
                score = self.inference.score(method, self._residuals_at(value, method))
                self._tests[key] = self.inference.test(score.psi, score.inflation)
        return self._tests[key]

    def path_test(self, value: Array) -> tuple[float, float]:
        """Test θ = value without a refit. It is quick, and near the estimate close to exact."""
        r = self.residuals.moved(value[:, None] - self.residuals.theta)
        with single_threaded_blas():
            score = self.inference.score(self.options.method, r)
            return self.inference.test(score.psi, score.inflation)

    def score_set(self, alpha: float) -> list[tuple[float, float]]:
        """Return the pieces of the set of values that the score test does not reject."""
        if len(self.a) > 1:
            raise OptionError(
                'A score interval needs a single treatment column. Use conf_int(method="wald"), '
                "or score_test(values) for a joint test."
            )
        if alpha not in self._sets:
            r, theta = self.residuals, self.estimate.params
            with single_threaded_blas(), self.task.workers.showing(4):
                score = self.inference.score(self.options.method, r.moved(theta - r.theta))
                rows = np.concatenate([score.psi, score.fall(np.ones_like(r.theta))])
                self._sets[alpha] = invert(
                    lambda value: self.score_test(np.array([value]))[0],
                    theta[0],
                    *self.inference.moments(rows, score.inflation),
                    self.inference.critical_value(alpha),
                )
        return self._sets[alpha]

    @cached_property
    def first_stage_f(self) -> Array:
        r = self.residuals
        if r.contrast is not None:
            r = replace(r, r_a=r.contrast)
        return first_stage_f(r, self.inference)


def _inference(design: Design, folds: Folds, bandwidth: Any) -> Inference:
    least = WEIGHTED_POOL_BELOW if np.ptp(design.w) > 1e-9 else POOL_BELOW
    small = design.n_units < max(least, POOL_BELOW / 5 * folds.count)
    pooled = small and not isinstance(bandwidth, dict)
    labels, names = (0 * folds.labels, folds.names[:1]) if pooled else (folds.labels, folds.names)
    groups = Groups.of(labels, design.w, design.cluster.codes if design.cluster else None)
    # A fixed effect inside a cluster costs its score nothing. One that spans clusters costs a row.
    spanning = sum(
        f.count - 1
        for f in design.absorb
        if design.cluster and not constant_within(design.cluster.codes, f.codes)
    )
    share = min(spanning / design.n, 0.9)
    return Inference(groups, read_bandwidth(bandwidth, names, folds.splits), share, small)
