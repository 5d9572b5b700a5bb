"""Beside another outcome learner, the corrected score borrows the default's treatment terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from drinference import drplm
from drinference.simulation import designs


def fit(draw, **options):
    return drplm(draw.formula, draw.frame(), repeats=1, progress=False, **options)


def test_the_net_residuals_are_those_of_least_squares_on_the_treatments_terms():
    draw = designs.linear(np.random.default_rng(0), 400)
    labels, x = np.arange(400) % 4, np.column_stack([np.ones(400), draw.x])
    res = fit(draw, outcome_learner="forest", folds=labels)
    assert res._fit.learner_fits[1].members == {"as written": 1}
    r = res._fit.residuals
    for given, net in zip((r.r_y[0], r.v[0, 0]), r.net):
        for own in (labels == label for label in range(4)):
            beta = np.linalg.lstsq(x[~own], given[~own], rcond=None)[0]
            assert_allclose(net.ravel()[own], given[own] - x[own] @ beta, atol=1e-8)


@pytest.mark.parametrize("outcome", ["ols", "lasso"])
def test_a_linear_outcome_learner_costs_little_precision(outcome):
    draw = designs.curved(np.random.default_rng(0), 2000)
    oracle = 1 / np.linalg.norm(draw.a - draw.g)
    res = fit(draw, outcome_learner=outcome)
    assert res.bse["a"] < 1.15 * oracle
    assert res._fit.estimate_by("dml").errors[0] > 1.4 * oracle
    for limit in res.conf_int(method="score").loc["a"]:
        assert res.score_test(limit).pvalue == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("options", [{}, {"treatment_learner": "ols"}, {"learner": "gam"}])
def test_nothing_is_borrowed_from_the_same_learner_or_from_another_kind(options):
    draw = designs.sigmoid(np.random.default_rng(0), 300)
    assert fit(draw, **options)._fit.residuals.net is None
