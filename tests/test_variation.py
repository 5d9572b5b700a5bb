"""The model of how the effect varies, and the averages that rest on it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from drinference import drplm
from drinference.estimands.variation import Sides, Variation
from drinference.learners import Modifier
from drinference.vcov.rows import IndependentRows


def said(res):
    return " ".join(res.summary().extra_txt.split())


def skewed(seed, n=600, lift=0.2):
    """A coin raises a nearly exact outcome with a long tail by a share. Its mean is e^1.5."""
    rng = np.random.default_rng(seed)
    size, quality, noise = rng.normal(size=(3, n))
    df = pd.DataFrame({"size": np.exp(size), "quality": quality, "a": rng.binomial(1, 0.5, n)})
    return df.assign(y=np.exp(1 + 0.8 * size + 0.6 * quality + 0.03 * noise) * (1 + lift * df.a))


def varying(seed=0, n=2400):
    """The effect is 1 + x. The dose varies four times as much where x is positive."""
    rng = np.random.default_rng(seed)
    x, q, shock, noise = rng.normal(size=(4, n))
    df = pd.DataFrame({"x": x, "q": q, "unit": np.arange(n) // 6, "z": rng.normal(size=n)})
    spread, level = np.where(x > 0, 2, 1), rng.normal(size=n // 6)[df.unit]
    df = df.assign(w=np.where(x > 0, 0.25, 1), dose=q + spread * shock)
    df = df.assign(moved=q + spread**2 * df.z / 2 + noise, placed=df.dose + level)
    return df.assign(rest=q + np.sin(2 * x) + noise, level=level)


WEIGHTED = 1 + np.sqrt(2 / np.pi) * (4 - 1) / (4 + 1)


def test_the_slopes_and_their_tests_are_those_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    v, first, second, noise = rng.normal(size=(4, 3000))
    r_y, trust = v * (1 + 0.05 * first) + noise * (1 + abs(first)), rng.uniform(0.2, 1, 3000)
    modifiers = [Modifier(("first",), first[None]), Modifier(("second",), second[None])]
    sides = Sides(v[None], v[None], r_y, trust)
    variation = Variation(modifiers, sides, IndependentRows(np.ones(3000)))
    functions = np.column_stack([np.ones(3000), first, second])
    wls = sm.WLS(r_y, np.hstack([functions * v[:, None], functions]), trust).fit(cov_type="HC3")
    assert_allclose(variation.effects[0], functions @ wls.params[:3])
    assert_allclose(variation.pvalues(), wls.pvalues[1:3], atol=0.01)


@pytest.mark.parametrize("estimand", [None, "ate", "att"])
def test_a_trial_that_raises_a_skewed_outcome_by_a_share(estimand):
    """The mean of the rows' own effects has the same luck. Ignoring them gives a gap of -2."""
    gaps, ratios = [], []
    for seed in range(8):
        df = skewed(seed)
        res = drplm("y ~ a | size + quality", df, estimand=estimand, repeats=1)
        own = (0.2 * df.y / (1 + 0.2 * df.a))[df.a >= (estimand == "att")]
        gaps.append((res.params["a"] - own.mean()) / res.bse["a"])
        ratios.append(res.bse["a"] / (own.std() / len(own) ** 0.5))
        assert "with the outcome's predicted level" in said(res)
    assert abs(np.mean(gaps)) < 0.4
    assert min(ratios) > 0.9 and np.mean(ratios) < 1.25 and max(ratios) < 1.4


@pytest.mark.parametrize(
    ("treatment", "keywords", "average"),
    [
        ("dose", {}, WEIGHTED),
        ("dose", {"cluster": "unit"}, WEIGHTED),
        ("dose", {"weights": "w"}, 1),
        ("dose", {"hac": 3}, WEIGHTED),
        ("placed", {"absorb": "unit"}, WEIGHTED),
        ("moved", {"instruments": "z"}, WEIGHTED),
        ("dose", {"learner": "boosting", "repeats": 1}, WEIGHTED),
        ("dose", {"outcome_learner": "ols"}, WEIGHTED),
        ("dose", {"treatment_learner": ["lasso", "auto"], "repeats": 1}, WEIGHTED),
    ],
    ids=str,
)
def test_each_design_gets_its_weighted_average(treatment, keywords, average):
    df = varying()
    df["y"] = (1 + df.x) * df[treatment] + df.rest + df.level * ("absorb" in keywords)
    res = drplm(f"y ~ {treatment} | x + q", df, **keywords)
    assert abs(res.params.iloc[0] - average) < 3 * res.bse.iloc[0] < 0.25
    assert "The effect varies with" in said(res) and "x. The estimate is its average" in said(res)
    assert ("the instruments move" in said(res)) == ("instruments" in keywords)
    assert_allclose(res.conf_int(method="score"), res.conf_int(), atol=0.25 * res.bse.iloc[0])


def test_the_standard_error_counts_the_spread_of_the_effects():
    """With no noise to speak of, the error is that of a weighted mean of the effects."""
    df = varying().assign(y=lambda f: (1 + f.x) * f.dose + 0.01 * f.rest)
    res, squares = drplm("y ~ dose | x + q", df), (df.dose - df.q) ** 2
    mean = np.average(1 + df.x, weights=squares)
    error = np.linalg.norm(squares * (1 + df.x - mean)) / squares.sum()
    assert res.params["dose"] == pytest.approx(mean, abs=0.2 * error)
    assert res.bse["dose"] == pytest.approx(error, rel=0.05)


def test_a_constant_effect_is_seldom_said_to_vary_and_costs_next_to_nothing(monkeypatch):
    frames = [varying(seed, 600).assign(y=lambda f: f.dose + f.rest) for seed in range(30)]
    fits = [drplm("y ~ dose | x + q", df, repeats=1) for df in frames]
    assert sum("The effect varies" in said(res) for res in fits) <= 4
    monkeypatch.setattr(
        "drinference.estimands.linear.estimand.allowing_variation", lambda model: model
    )
    without = [drplm("y ~ dose | x + q", df, repeats=1).bse["dose"] for df in frames]
    assert_allclose([res.bse["dose"] for res in fits], without, rtol=0.03)


def test_each_arm_has_its_own_variation():
    df = varying().assign(arm=np.random.default_rng(1).choice(list("abc"), 2400))
    df["y"] = df.rest + (df.arm == "b") * (1 + 2 * df.x) + (df.arm == "c") * -df.q
    for estimand in None, "ate":
        res = drplm("y ~ arm | x + q", df, estimand=estimand)
        assert (abs(res.params - [1, 0]) < 3 * res.bse).all() and "The effect varies" in said(res)


@pytest.mark.parametrize("estimand", [None, "ate"])
def test_units_origins_and_signs_do_not_matter(estimand):
    df = skewed(0)
    other = df.assign(y=5 - 1e9 * df.y, a=1 - df.a, size=3 + df["size"] / 1e4)
    first, second = (drplm("y ~ a | size + quality", d, estimand=estimand) for d in (df, other))
    # The logit stops at a tolerance, and with so little noise that can change a term of the search.
    near = 0.05 * first.bse["a"] if estimand else 1e-5
    assert_allclose(second.tidy().iloc[0, :2] / 1e9, first.tidy().iloc[0, :2], atol=near)


def test_the_residuals_are_still_those_of_one_effect_for_all_rows():
    df = varying().assign(y=lambda f: (1 + f.x) * f.dose + f.rest)
    res = pickle.loads(pickle.dumps(drplm("y ~ dose | x + q", df)))
    plain = res.fit(method="dml").resid
    assert np.corrcoef(res.resid, plain)[0, 1] > 0.98
    assert res.resid.std() == pytest.approx(plain.std(), rel=0.03)
    assert "The effect varies" not in said(res.fit(method="dml"))


@pytest.mark.parametrize("estimand", [None, "ate"])
def test_a_classifier_of_the_outcome(estimand):
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"x": rng.normal(size=4000), "a": rng.binomial(1, 0.5, 4000)})
    df["y"] = rng.binomial(1, expit(3 * df.x * df.a))
    res = drplm("y ~ a | x", df, estimand=estimand, outcome_learner=LogisticRegression())
    assert abs(res.params["a"]) < 3 * res.bse["a"] and "The effect varies" in said(res)


def test_no_wild_effects_where_one_arm_has_no_rows():
    """The outcome learner misses a bend there, which is no sign of a varying effect."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 4000))
    df = pd.DataFrame({"x": x, "a": rng.binomial(1, expit(1.5 * x - 0.5))})
    df["y"] = df.a * (1 + x) + x + noise
    variation = drplm("y ~ a | x", df, estimand="ate", learner="ols")._fit.estimand.score.variation
    assert abs(variation.effects[0] - (1 + x)).max() < 2


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_a_wrong_learner_makes_no_wild_effects_in_the_tail_of_one_arm(estimand):
    rng = np.random.default_rng(27)
    df = pd.DataFrame(rng.normal(size=(500, 3))).add_prefix("x")
    df["a"] = 1 * (rng.random(500) < expit(df.x0))
    df["y"] = np.exp(df.x0) + df.x1 + rng.normal(size=500)
    res = drplm("y ~ a | .", df, learner="ols", estimand=estimand, random_state=27)
    assert abs(res.params["a"]) < 1


def test_a_table_says_whose_slopes_vary():
    df = varying().assign(y=lambda f: (1 + f.x) * f.dose + f.rest)
    assert "may vary with the others: dose, x." in said(drplm("y ~ dose + x + z + s(q)", df))
