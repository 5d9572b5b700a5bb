"""Each adjustment of the default method: when it acts, what it does, and what the summary says."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from drinference import DRInferenceWarning, drplm
from drinference.estimands.linear import steps
from drinference.estimands.linear.corrected import Corrected
from drinference.simulation import designs, extensions
from drinference.simulation.draw import continuous


def fit(draw, frame=None, **options):
    return drplm(draw.formula, draw.frame() if frame is None else frame, **options)


def linear(n, seed=0):
    return designs.linear(np.random.default_rng(seed), n)


def dense(n, p, seed=0, size=1.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    m = size * x.sum(axis=1) / p**0.5
    return continuous(rng, x, m, m)


def said(res):
    return " ".join(res.summary().extra_txt.split())


def without(monkeypatch, step):
    monkeypatch.setattr(steps, step, lambda *arguments: None)


def test_an_ordinary_large_sample_needs_none():
    assert fit(linear(2000))._fit.estimate.adjustments == ()


@pytest.mark.parametrize(("bandwidth", "rows"), [("cv", 5), (dict.fromkeys(range(5), 1), 25)])
def test_the_folds_are_pooled_unless_each_has_its_bandwidth(bandwidth, rows):
    res = fit(linear(600), learner="ols", bandwidth=bandwidth)
    assert len(res.diagnostics().bandwidths) == rows


def test_paired_halves_shorten_the_interval_and_hardly_move_the_estimate(monkeypatch):
    paired = fit(linear(80), learner="ols")
    assert "averaged cross-fits" in said(paired)
    without(monkeypatch, "averaged_cross_fits")
    apart = fit(linear(80), learner="ols")
    assert paired.params["a"] == pytest.approx(apart.params["a"], abs=0.1 * paired.bse["a"])
    assert paired.bse["a"] < 0.95 * apart.bse["a"]


def test_leverage_weights_keep_a_rare_corner_from_adding_noise(monkeypatch):
    def errors():
        found = []
        for seed in range(12):
            rng = np.random.default_rng(seed)
            x = rng.lognormal(sigma=1.5, size=(200, 3))
            res = fit(continuous(rng, x, np.sqrt(x).prod(axis=1), np.log1p(x).prod(axis=1) * 3))
            found.append((res.params["a"] - 1, res.bse["a"]))
        return np.linalg.norm(found, axis=0), said(res)

    monkeypatch.setattr(
        "drinference.estimands.linear.estimand.allowing_variation", lambda model: model
    )
    weighted, notes = errors()
    assert "leverage weights" in notes
    monkeypatch.setattr(steps, "leverage_weights", lambda *arguments: 1.0)
    assert (weighted < [0.9, 1] * errors()[0]).all()


def test_leverage_weights_do_not_undo_weights_that_depend_on_the_outcome(monkeypatch):
    def estimates():
        draws = (extensions.weights(np.random.default_rng(seed), 1000) for seed in range(6))
        return np.mean([fit(d, **d.keywords).tidy().iloc[0, :2] for d in draws], axis=0)

    weighted, error = estimates()
    monkeypatch.setattr(steps, "leverage_weights", lambda *arguments: 1.0)
    assert weighted == pytest.approx(estimates()[0], abs=0.25 * error)


def test_many_coefficients_are_fitted_on_whole_folds_and_paid_for(monkeypatch):
    monkeypatch.setattr(Corrected, "jackknife", False)
    res, standard = (fit(dense(100, 39), learner="ols", method=m) for m in ("dr", "dml"))
    assert "too many coefficients" in said(res)
    assert_allclose(res.params, standard.params)
    splits = standard._fit.estimate
    d = 40 / 80
    assert_allclose(res.bse**2, splits.split_covs.mean() / (1 - d) + splits.split_params.var() / 4)


def test_with_many_dense_controls_the_default_is_as_unbiased_as_ols():
    """The gap is in standard errors of OLS, so no widening of ours can close it."""
    gaps = []
    for draw in (dense(300, 200, seed, size=2) for seed in range(6)):
        ols = smf.ols(draw.formula.replace("|", "+"), draw.frame()).fit()
        gaps.append((fit(draw, repeats=2).params["a"] - ols.params["a"]) / ols.bse["a"])
    assert abs(np.mean(gaps)) < 0.75


def test_the_bias_of_a_ridge_widens_the_interval_and_is_named(monkeypatch):
    draw = dense(100, 200, size=3)
    with pytest.warns(DRInferenceWarning, match="too many"):
        res = fit(draw, repeats=1)
    assert "shrinkage may leave" in said(res)
    harmless = replace(draw, a=draw.a - draw.g)
    assert "shrinkage" not in said(fit(harmless, repeats=1))
    without(monkeypatch, "shrinkage_bias")
    plain = fit(draw, repeats=1)
    assert_allclose(res.params, plain.params)
    assert res.bse["a"] > 1.2 * plain.bse["a"]


@pytest.mark.parametrize("n", [300, 1000])
def test_splits_add_the_chance_error_of_their_mean(n):
    res = fit(linear(n), learner="ols")
    thetas, variances = res._fit.estimate.split_params, res._fit.estimate.split_covs
    assert_allclose(res.params, thetas.mean())
    assert_allclose(res.bse**2, variances.mean() + thetas.var() / 4)
