"""The comparison with nearest neighbours: its arithmetic, when it is made, and what it removes."""

import re
from dataclasses import replace

import numpy as np
import places
import pytest
import shapes
from numpy.testing import assert_allclose

from drinference import drplm
from drinference.correction import neighbours
from drinference.correction.neighbours import from_neighbours
from drinference.simulation import designs


def fit(draw, frame=None, **options):
    frame = draw.frame() if frame is None else frame
    return drplm(draw.formula, frame, repeats=1, progress=False, **options)


def compared(res):
    """Return what the summary says the neighbours are compared in, if they are."""
    found = re.search("neighbours in (.*), whose", " ".join(res.summary().extra_txt.split()))
    return found and found[1]


def districts(seed=0, n=1000):
    return places.districts(np.random.default_rng(seed), n)


@pytest.mark.parametrize(("columns", "n"), [(2, 200), (3, 200), (2, 20)])
def test_the_prediction_is_a_weighted_line_through_the_rows_of_other_units(columns, n, monkeypatch):
    monkeypatch.setattr(neighbours, "JITTER", 0)
    monkeypatch.setattr(neighbours, "BLOCK", 7)
    rng = np.random.default_rng(0)
    points, values, weights = rng.random((n, columns)), rng.normal(size=(2, n)), rng.random(n) + 0.2
    units = np.arange(n) % 10
    expected = np.empty_like(values)
    for i in range(n):
        order = np.linalg.norm(points - points[i], axis=1).argsort()
        near = order[units[order] != units[i]][:32]
        distance = (np.arange(len(near)) + 0.5) ** (1 / columns)
        expected[:, i] = np.polyfit(distance, values[:, near].T, 1, w=weights[near] ** 0.5)[1]
    assert_allclose(from_neighbours(values, points, weights, units, rng), expected, atol=1e-8)


def test_tied_rows_do_not_share_their_noise():
    rng = np.random.default_rng(0)
    points, values = rng.integers(0, 2, (8000, 2)).astype(float), rng.normal(size=8000)
    left = values - from_neighbours(values, points, np.ones(8000), np.arange(8000), rng)
    assert len(np.unique((values - left).round(9))) > 7000
    assert left.var() / values.var() == pytest.approx(1 + 9 / 32, abs=0.05)


def test_it_removes_most_of_the_bias_that_the_borders_of_a_map_leave():
    errors = []
    for draw in (districts(seed, 4000) for seed in range(6)):
        res, v = fit(draw), draw.a - draw.g
        oracle = 1 + v @ draw.noise / (v @ v)
        errors.append([res.params["a"] - oracle, res._fit.estimate_by("dml").params[0] - oracle])
    corrected, standard = np.mean(errors, axis=0)
    assert standard > 0.015
    assert abs(corrected) < standard / 2


def test_the_summary_names_the_surface_and_not_a_stronger_plain_product():
    draw = districts()
    draw = replace(draw, m=draw.m + 20 * draw.x[:, 3] * draw.x[:, 4])
    assert "neighbours in x0, x1, whose" in " ".join(str(fit(draw).summary()).split())
    assert "neighbours" not in str(fit(draw, method="dml").summary())


def test_it_is_not_made_for_a_simple_surface_or_a_randomised_treatment():
    rng, draw = np.random.default_rng(1), districts()
    assert not compared(fit(designs.interaction(rng, 1000)))
    assert not compared(fit(replace(draw, a=rng.normal(size=1000))))


def test_it_is_made_when_the_effect_hides_the_surface_in_the_outcome():
    draw = districts()
    assert compared(fit(draw, draw.frame(effect=-1 / 0.6))) == "x0, x1"


def test_it_is_not_made_in_columns_that_move_together():
    draw = districts()
    x = draw.x.copy()
    x[:, 1] = x[:, 0] + x[:, 1] / 10
    assert not compared(fit(replace(draw, x=x)))


def test_a_surface_that_only_the_outcome_has_does_not_displace_the_confounding_one():
    draw = districts(n=4000)
    x3, x4 = draw.x[:, 3:].T
    draw = replace(draw, m=draw.m + 3 * np.sin(12 * x3 * x4 + 5 * x3))
    assert compared(fit(draw)) == "x0, x1"


@pytest.mark.parametrize("seed", range(5))
def test_it_is_made_with_few_clusters(seed):
    draw = districts(seed, n=4000)
    assert compared(fit(draw, draw.frame().assign(g=np.arange(4000) % 30), cluster="g"))


def test_the_rows_of_a_cluster_at_one_point_are_one_neighbour():
    draw = districts()
    frame = draw.frame().assign(village=range(1000))
    model = fit(draw, frame.loc[frame.index.repeat(5)], cluster="village")._fit.estimand.model
    assert model.instruments.var() / model.residuals.r_a.var() == pytest.approx(1 + 9 / 32, abs=0.1)


def test_the_first_stage_f_is_that_of_the_instrument_that_is_used():
    draw = districts()
    a = 0.3 * draw.a + np.random.default_rng(1).normal(size=1000)
    frame = replace(draw, a=a).frame().assign(z=draw.a)
    corrected, standard = (fit(draw, frame, instruments="z", method=m)._fit for m in ("dr", "dml"))
    assert corrected.estimand.model.comparisons
    assert corrected.estimand.first_stage_f["a"] < 0.9 * standard.estimand.first_stage_f["a"]


def test_the_noise_of_the_comparison_raises_no_alarm():
    draws = [shapes.hotspots(np.random.default_rng(seed), 1000) for seed in range(8)]
    checks = [fit(draw).diagnostics().checks.loc["correction"].iloc[0] for draw in draws]
    assert all(compared(fit(draw)) for draw in draws[:2])
    assert not any(check.attention for check in checks)


def test_the_units_of_the_columns_do_not_matter():
    draw = districts()
    moved = draw.frame().assign(x0=lambda df: 50 - 1e4 * df.x0, x1=lambda df: df.x1 / 300)
    assert_allclose(
        fit(draw, moved).tidy().select_dtypes(float),
        fit(draw).tidy().select_dtypes(float),
        rtol=1e-5,
    )


@pytest.mark.parametrize("method", ["dml", "partialling"])
@pytest.mark.parametrize("outcome", ["auto", "ols"])
def test_another_methods_fit_gives_the_same_corrected_estimate(method, outcome):
    draw = places.terrain(np.random.default_rng(0), 2000)
    corrected, other = (fit(draw, method=m, outcome_learner=outcome)._fit for m in ("dr", method))
    assert corrected.estimand.model.comparisons
    assert_allclose(other.estimate_by("dr").params, corrected.estimate.params, rtol=1e-3)
