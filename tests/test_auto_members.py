"""How the default's members are screened, found and joined."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from drinference import drplm
from drinference.learners.auto import screen
from drinference.learners.smoothers.bases import Kernel, stacked
from drinference.learners.smoothers.solve import orthonormal
from drinference.simulation import shapes
from drinference.simulation.draw import continuous


def fit(draw):
    return drplm(draw.formula, draw.frame(), repeats=1, progress=False)


def draws(design, count, n=1000):
    return [design(np.random.default_rng(seed), n) for seed in range(count)]


def learners_errors(draw):
    r = fit(draw)._fit.residuals
    return r.g_hat[0, 0] - draw.g, r.m_hat[0] - draw.m


def test_a_decision_tree_is_found_by_the_search_among_steps():
    weights = [fit(draw).diagnostics().stack_weights for draw in draws(shapes.rules, 4)]
    assert sum(any("rules" in name for name in each) for each in weights) >= 2


def test_the_joint_fit_leaves_less_shared_error_than_the_average(monkeypatch):
    def shared():
        return np.mean([np.prod(learners_errors(d), axis=0) for d in draws(shapes.network, 6)])

    joint = shared()
    monkeypatch.setattr("drinference.learners.auto.learner.JOINT_LOSS", 0)
    assert joint < 0.85 * shared()


@pytest.mark.parametrize("signal", [0, 0.4])
def test_the_screen_is_the_likelihood_ratio_of_a_gaussian_process(signal):
    learner = fit(draws(shapes.network, 1, n=200)[0])._fit.nuisances.outcome_learner
    sample, rng = learner.sample, np.random.default_rng(0)
    kernel = Kernel([0, 1], np.ones(2), sample.z[:, :15])
    model = orthonormal(stacked(learner.members.always, sample.z), sample.n)
    rest = np.linalg.svd(model)[2][len(model) :]
    y = rest @ (signal * sample.z[0] * sample.z[1] + rng.normal(size=sample.n))
    basis = kernel(sample.z) @ rest.T
    prior = basis.T @ np.linalg.solve(kernel.roughness, basis)
    white, penalties = np.eye(len(y)), screen.PENALTIES * np.linalg.eigvalsh(prior)[-1]
    best = max(multivariate_normal(cov=white + prior / each).logpdf(y) for each in penalties)
    slow = 2 * (best - multivariate_normal(cov=white).logpdf(y))
    assert_allclose(screen.evidence(sample, [kernel], model, y @ rest), slow, atol=1e-4)


def test_the_screen_keeps_curves_that_are_each_too_faint_to_select(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 20))
    m = 0.025 * (x**2).sum(axis=1)
    draw = continuous(rng, x, m, m)
    screened = fit(draw)
    assert all(
        "splines" in name or "kernel" in name for name in screened.diagnostics().stack_weights
    )
    monkeypatch.setattr("drinference.learners.auto.members.SCREEN_FROM", np.inf)
    assert_allclose(screened.params, fit(draw).params, atol=0.1 * screened.bse.iloc[0])


def test_new_rows_are_spared_the_noise_of_the_joint_fit():
    (draw,) = draws(shapes.rules, 1, n=6000)
    predicted = drplm(draw.formula, draw.frame()[:1000], repeats=1).predict(draw.frame())
    assert np.var((predicted - draw.a - draw.m)[1000:]) < 0.12
