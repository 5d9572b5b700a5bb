"""The parts of the default learner, each beside a slow and plain version."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import shapes
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from drinference import drplm
from drinference.folds import Folds
from drinference.learners.auto import selection
from drinference.learners.auto.noise import Noise
from drinference.learners.auto.proposals import Proposer
from drinference.learners.auto.ridges import Ridge
from drinference.learners.auto.span import Net, Span
from drinference.learners.auto.terms import evaluate, parts
from drinference.learners.smoothers.bases import Kernel, stacked
from drinference.numerics.splines import Splines
from drinference.simulation.draw import continuous


def fit(draw, frame=None, **options):
    return drplm(draw.formula, draw.frame() if frame is None else frame, **options)


def learner_of(res):
    return res._fit.learners[0]


def draws(design, count, n=1000):
    return [design(np.random.default_rng(seed), n) for seed in range(count)]


def grouped(draw):
    rows = np.arange(len(draw.x))
    return draw.frame().assign(unit=rows // 6, period=rows % 5, w=1 + rows % 4)


DESIGNS = pytest.mark.parametrize(
    "design", [{}, {"weights": "w"}, {"absorb": ["unit", "period"], "weights": "w"}], ids=str
)


@pytest.mark.parametrize("design", [shapes.rules, shapes.network, shapes.mismatch, shapes.ripples])
def test_little_confounding_is_left_of_a_hard_shape(design):
    """In standard errors, and beside the oracle, so that neither luck nor widening counts."""
    gaps = []
    for draw in draws(design, 10):
        v = draw.a - draw.g
        gaps.append((fit(draw).params["a"] - 1 - v @ draw.noise / (v @ v)) * np.linalg.norm(v))
    assert abs(np.mean(gaps)) < 0.75


@DESIGNS
def test_the_fit_is_one_ridge_regression_for_every_target(design):
    (draw,) = draws(shapes.hotspots, 1, n=600)
    fitted = fit(draw, grouped(draw), **design)._fit
    learner, folds, w = fitted.learners[0], fitted.estimand.model.folds, fitted.design.w
    smoother, remove = learner.smoother, fitted.effects.remove
    assert smoother.penalty.any()
    basis = remove(stacked(smoother.bases, learner.sample.columns(fitted.design.controls.values)))
    target = np.random.default_rng(0).normal(size=600) + draw.m
    y, slow = remove(target - w @ target / 600), np.empty((10, 600))
    for train, places in folds.pairs():
        free = scipy.linalg.orth((basis[smoother.penalty.diagonal() == 0] * w**0.5).T, 1e-8)
        unseen = np.linalg.eigvalsh(free[train].T @ free[train])[0] < 0.1
        weighted = basis * w * np.where(train, 1, 0.1 * unseen)
        beta = np.linalg.lstsq(weighted @ basis.T + smoother.penalty, weighted @ y, rcond=1e-13)[0]
        slow[places] = np.broadcast_to(beta @ basis, slow.shape)[places]
    found = learner.crossfit(target, "y", folds).predictions
    assert_allclose(found, remove(slow + w @ target / 600), rtol=1e-5, atol=1e-5)


@DESIGNS
def test_the_leverage_is_that_of_the_hat_matrix(design, monkeypatch):
    monkeypatch.setattr("drinference.learners.smoothers.smoothing.PROBES", 600)
    (draw,) = draws(shapes.dose, 1, n=300)
    fitted = fit(draw, grouped(draw), **design)._fit
    learner, x = fitted.learners[0], fitted.design.controls.values
    basis = fitted.effects.remove(stacked(learner.smoother.bases, learner.sample.columns(x)))
    basis *= np.sqrt(fitted.design.w)
    hat = basis.T @ np.linalg.pinv(basis @ basis.T + learner.smoother.penalty) @ basis
    assert_allclose(learner.leverage(fitted.folds), (hat**2).sum(axis=1), rtol=0.3, atol=1e-6)


@DESIGNS
def test_functions_net_of_a_span_are_their_residuals(design, monkeypatch):
    monkeypatch.setattr("drinference.learners.smoothers.sample.THREADS_FROM", 0)
    (draw,) = draws(shapes.network, 1, n=300)
    sample = learner_of(fit(draw, grouped(draw), **design)).sample
    known, new = sample.clean(sample.z[[0, 1, 0]]), sample.z[2:] ** 2
    span, own = Span(sample, known, 4), np.arange(2)
    net = Net(span, new)
    net.take(net.directions(own), own)
    every, rest = np.vstack([known, sample.clean(new[:2])]), sample.clean(new[2:])
    slow = rest - np.linalg.lstsq(every.T, rest.T, rcond=None)[0].T @ every
    assert_allclose(net.gram[2:, 2:], slow @ slow.T, rtol=1e-7)
    assert_allclose(net.combined(np.eye(4)[2:]), slow, atol=1e-7)
    assert_allclose(span.residuals(rest), slow, atol=1e-7)


@pytest.mark.parametrize("values", [7, 20, 21, 1000])
def test_the_parts_of_a_spline_span_it_once(values):
    (draw,) = draws(shapes.network, 1, n=400)
    sample = learner_of(fit(draw, draw.frame().assign(x0=np.arange(400) % values))).sample
    spline = Proposer(sample, has_lines=True)._spline(0, 8)
    own = np.vstack([np.ones(400), evaluate(parts((spline,)), sample.z, {})])
    whole = Splines(spline.splines.knots)(sample.z[0])
    assert len(own) == len(whole) == np.linalg.matrix_rank(np.vstack([own, whole]), 1e-8)


@pytest.mark.parametrize("signal", [0, 0.4])
def test_the_evidence_is_the_likelihood_ratio_of_a_gaussian_process(signal):
    sample = learner_of(fit(draws(shapes.network, 1, n=200)[0])).sample
    model, kernel = Span(sample, sample.z[:3], 0), Kernel([0, 1], np.ones(2), sample.z[:, :15])
    rest = np.linalg.svd(model.functions)[2][3:]
    y = rest @ (signal * sample.z[0] * sample.z[1] + np.random.default_rng(0).normal(size=200))
    ridge = Ridge(model, [kernel], Noise(model, (y @ rest)[None]))
    basis = kernel(sample.z) @ rest.T
    prior = basis.T @ np.linalg.solve(kernel.roughness, basis)

    def profile(shape):
        return multivariate_normal(cov=shape * (y @ np.linalg.solve(shape, y)) / 197).logpdf(y)

    best = max(profile(np.eye(197) + prior / penalty) for penalty in ridge.grid)
    slow = max(2 * (best - profile(np.eye(197))), 0)
    assert ridge.tuned((y @ rest)[None]).evidence == pytest.approx(slow, abs=1e-3)


def test_a_ridge_keeps_curves_that_are_each_too_faint_to_select():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 20))
    draw = continuous(rng, x, m := 0.025 * (x**2).sum(axis=1), m)
    res = fit(draw, repeats=1)
    assert list(res.diagnostics().stack_weights) == ["selection + splines"]
    r = res._fit.estimand.residuals
    assert np.cov(r.g_hat()[0, 0] - m, r.m_hat()[0] - m)[0, 1] < 0.4 * m.var()


def test_the_basis_has_a_ceiling_however_much_structure_there_is():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(4000, 8))
    m = 3 * sum(np.sin(9 * x[:, j] * x[:, k] + j) for j in range(8) for k in range(j))
    smoother = learner_of(fit(continuous(rng, x, m, m), repeats=1)).smoother
    assert 150 < np.sum(smoother.penalty.diagonal() == 0) <= 9 + selection.MOST_FUNCTIONS


def test_the_choice_does_not_depend_on_the_seed():
    (draw,) = draws(shapes.network, 1, n=9000)
    first, second = (learner_of(fit(draw, random_state=seed, repeats=1)) for seed in (1, 2))
    assert_allclose(first.smoother.penalty, second.smoother.penalty)


def test_new_rows_are_spared_the_noise_of_undersmoothing():
    (draw,) = draws(shapes.rules, 1, n=6000)
    predicted = drplm(draw.formula, draw.frame()[:1000], repeats=1).predict(draw.frame())
    assert np.var((predicted - draw.a - draw.m)[1000:]) < 0.12


@pytest.mark.parametrize("absorb", [None, "g"])
@pytest.mark.parametrize("n", [2000, 12_000])
def test_a_propensity_is_the_logistic_regression(n, absorb):
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "a", "y"])
    df = df.assign(g=np.arange(n) % 6, w=rng.uniform(0.5, 2, n))
    event = (rng.logistic(size=n) < df.x - df.z / 2 + df.g / 4).to_numpy()
    fitted = drplm("y ~ a | x + z", df, learner="ols", weights="w", absorb=absorb)._fit
    learner, x = fitted.learners[0], np.c_[df.x, df.z, np.eye(6)[df.g] if absorb else np.ones(n)]

    def glm(rows):
        model = sm.GLM(1.0 * event[rows], x[rows], sm.families.Binomial(), var_weights=df.w[rows])
        return model.fit().predict(x)

    whole = learner.crossfit_propensity(event, "", Folds.none(n))[0]
    assert_allclose(whole, glm(slice(None)), atol=1e-4 if n == 2000 else 1e-3)
    if not absorb:  # one Newton step takes the other folds nearly all the way
        own = fitted.folds.labels[0] == 0
        found, exact = learner.crossfit_propensity(event, "", fitted.folds)[0, own], glm(~own)[own]
        assert np.linalg.norm(found - exact) < 0.1 * np.linalg.norm(whole[own] - exact)


def test_the_default_fits_a_propensity_with_a_link():
    (draw,) = draws(shapes.referrals, 1, n=4000)
    fitted = fit(draw)._fit
    chance = fitted.learners[0].crossfit_propensity(draw.a > 0, "a", fitted.folds)
    assert chance.min() > 0 and chance.max() < 1
    logistic = sm.Logit(draw.a, sm.add_constant(draw.x)).fit(disp=False).predict()
    assert np.linalg.norm(chance.mean(axis=0) - draw.g) < np.linalg.norm(logistic - draw.g)
