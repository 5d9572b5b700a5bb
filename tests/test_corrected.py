"""The corrected and the published estimators, beside slow and plain versions of the manual."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from drinference import dr_score_test, drplm
from drinference.simulation import designs

N, BANDWIDTH = 1500, 0.4
TREE = DecisionTreeRegressor(max_depth=4, min_samples_leaf=20, random_state=0)


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(0)
    x, w, z, shock, e = rng.normal(size=(5, N))
    a = x + x**2 / 2 + z + shock
    df = pd.DataFrame({"x": x, "w": w, "z": z + np.sin(x), "a": a, "y": a + np.exp(x / 2) + w + e})
    rows = np.arange(N)
    return df.assign(
        weight=rng.uniform(0.5, 2, N), two=rows // 2, ten=rows // 10, fold=rows // 10 % 5
    )


def smooth(index, response, weights):
    near = np.exp(-0.5 * ((index[:, None] - index) / BANDWIDTH) ** 2) * weights
    return near @ response / near.sum(axis=1)


def slow_corrected(df, place, outcome, treatment, design, paired):
    """Return the estimate and its standard error, from one split."""
    x, y, a = (df[name].to_numpy() for name in (["x", "w"], "y", "a"))
    z = df[design.get("instruments", "a")].to_numpy()
    w = df.weight.to_numpy() if "weights" in design else np.ones(N)
    unit = df[design["cluster"]].to_numpy() if "cluster" in design else np.arange(N)

    def predicted(learner, target, pairs):
        result = np.empty(N)
        for train, test in pairs:
            fitted = clone(learner).fit(x[train], target[train], sample_weight=w[train])
            result[test] = fitted.predict(x[test])
        return result

    def on_halves(learner, target):
        pairs = [
            [(np.isin((place - k) % 5, steps), place == k) for k in range(5)]
            for steps in ([1, 2], [3, 4])
        ]
        return [predicted(learner, target, each) for each in pairs]

    left = zip(*(t - np.array(on_halves(outcome, t)) for t in (z, y, a)))
    anchor = np.mean([(w * z_) @ y_ / ((w * z_) @ a_) for z_, y_, a_ in left])
    g, d, m = on_halves(treatment, z), on_halves(outcome, a), on_halves(outcome, y - anchor * a)

    crossings = [(0, 1), (1, 0)]
    starts = [
        anchor + (w * (z - g[i])) @ (y - anchor * a - m[j]) / ((w * (z - g[i])) @ (a - d[j]))
        for i, j in crossings
    ]
    starts = [np.mean(starts)] * 2 if paired else starts
    # Each half's m̂ stands at the θ of the crossing whose r_Y it makes.
    m = [m[j] - (starts[1 - j] - anchor) * d[j] for j in (0, 1)]
    scores, slopes, instruments = np.empty((3, 2, N))
    for i, j in crossings:
        r_a, r_y = z - g[i], y - starts[i] * a - m[j]
        G, M = smooth(g[j], r_y, w), smooth(m[i], r_a, w)
        basis, both, root = np.c_[np.ones(N), G, M], np.c_[r_a, r_y], np.sqrt(w)[:, None]
        u, e = (both - basis @ np.linalg.lstsq(root * basis, root * both, rcond=None)[0]).T
        scores[i], slopes[i], instruments[i] = u * e, u * (a - d[j]), u

    solutions = (
        [(starts[0], scores.mean(0), slopes.mean(0))] if paired else zip(starts, scores, slopes)
    )
    thetas, variances, own = [], [], instruments.mean(axis=0)
    for start, score, slope in solutions:
        delta = w @ score / (w @ slope)
        omega = np.bincount(unit, w * (score - delta * slope)) / (w @ slope)
        constant = np.bincount(unit, w * own) ** 2 / np.bincount(unit, w * own**2) / w.sum()
        omega /= 1 - np.bincount(unit, w * slope) / (w @ slope) - constant
        thetas.append(start + delta)
        variances.append((len(omega) - 1) * omega.var())
    return np.mean(thetas), np.sqrt(np.mean(variances))


@pytest.mark.parametrize(
    ("design", "few"),
    [
        ({}, False),
        ({"weights": "weight"}, False),
        ({"cluster": "two"}, False),
        ({"cluster": "ten"}, True),
        ({"instruments": "z"}, False),
        ({"instruments": "z", "cluster": "ten", "weights": "weight"}, True),
    ],
    ids=str,
)
@pytest.mark.parametrize("sides", [(TREE, "ols"), ("ols", TREE), ("ols", "ols")], ids=str)
def test_the_default_method_follows_the_manual(df, sides, design, few, monkeypatch):
    monkeypatch.setattr(
        "drinference.estimands.linear.estimand.allowing_variation", lambda model: model
    )
    learners = dict(zip(["outcome_learner", "treatment_learner"], sides))
    res = drplm("y ~ a | x + w", df, folds="fold", bandwidth=BANDWIDTH, **learners, **design)
    (place,) = res._fit.estimand.model.folds.circle
    slow = [LinearRegression() if side == "ols" else side for side in sides]
    theta, error = slow_corrected(df, place, *slow, design, few and TREE not in sides)
    assert res.params["a"] == pytest.approx(theta, abs=0.005 * error)
    assert res.bse["a"] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 10])
def test_a_rows_two_fits_share_no_cluster_with_it_or_with_each_other(df, count):
    folds = drplm(
        "y ~ a | x", df, learner="ols", cluster="ten", folds=count
    )._fit.estimand.model.folds
    pairs = list(folds.pairs())
    assert (sum(places.astype(int) for _, places in pairs) == 1).all()
    assert len(pairs) == 5 * (count if count % 2 else 2 * count)
    for row in range(0, N, 97):
        first, second = (set(df.ten[train]) for train, places in pairs if places[:2, row].any())
        assert not first & second
        assert first | second == set(df.ten[folds.labels[0] != folds.labels[0, row]])
        assert abs(len(first) - len(second)) <= count


@pytest.mark.parametrize("n", [200, N])
@pytest.mark.parametrize("value", [0, 0.8])
@pytest.mark.parametrize("learner", [TREE, KNeighborsRegressor(15)])
def test_the_published_test_is_the_test_on_the_same_predictions(df, learner, value, n):
    df = df[:n].assign(w=lambda f: 1.0 * (f.w > 2))  # rare, which the other methods would absorb

    def out_of_fold(target):
        result = np.empty(n)
        for own in (df.fold == k for k in range(5)):
            x = df[["x", "w"]].to_numpy()
            result[own] = clone(learner).fit(x[~own], target[~own]).predict(x[own])
        return result

    res = drplm("y ~ a | x + w", df, learner=learner, folds="fold", method="published")
    g_hat, m_hat = out_of_fold(df.a), out_of_fold(df.y - value * df.a)
    test = dr_score_test(df.y, df.a, g_hat, m_hat, df.fold, value=value)
    assert res.score_test(value).statistic == pytest.approx(test.statistic, rel=1e-9)
    assert "adjustments" not in str(res)


def test_the_published_estimate_is_where_its_test_is_zero(df):
    res = drplm("y ~ a | x + w", df, learner="ols", folds="fold", method="published", bandwidth=0.4)
    assert abs(res.score_test(res.params["a"]).statistic) < 0.05
    low, high = res.conf_int(method="score").loc["a"]
    assert high - low == pytest.approx(2 * 1.96 * res.bse["a"], rel=0.15)
    assert res.compare().index.tolist()[-2:] == ["published", "dr"]


def test_the_halves_keep_a_learners_noise_from_becoming_a_bias():
    """Beside the oracle on the same samples, so that their luck cancels."""
    gaps = {"published": [], "dr": []}
    learners = {"outcome_learner": "ols", "treatment_learner": KNeighborsRegressor(8)}
    for seed in range(12):
        draw = designs.interaction(np.random.default_rng(seed), 1000)
        v = draw.a - draw.g
        for method, found in gaps.items():
            res = drplm(draw.formula, draw.frame(), method=method, repeats=1, **learners)
            found.append((res.params["a"] - 1 - v @ draw.noise / (v @ v)) * np.linalg.norm(v))
    assert np.mean(gaps["published"]) > 2
    assert abs(np.mean(gaps["dr"])) < 0.75


@pytest.mark.parametrize("method", ["dr", "published", "dml", "partialling", "plugin"])
def test_one_methods_fit_gives_each_of_the_others(df, method):
    keywords = {"outcome_learner": TREE, "treatment_learner": "gam", "repeats": 2}
    own = drplm("y ~ a | s(x) + w", df, method=method, **keywords)._fit.estimate
    other = drplm("y ~ a | s(x) + w", df, method="dml", **keywords)._fit.estimate_by(method)
    assert_allclose(other.params, own.params)
    assert_allclose(other.cov, own.cov)


def test_an_estimate_cannot_be_changed_and_its_influence_gives_its_variance(df):
    estimate = drplm("y ~ a + z | x + w", df, method="dml", repeats=1)._fit.estimate
    assert_allclose(estimate.influence.T @ estimate.influence * N / (N - 1), estimate.cov)
    with pytest.raises(ValueError, match="read-only"):
        estimate.params[0] = 0
