"""What the learners cannot find alone: the leaves of trees, and each unit's own curve."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from drinference import drplm
from drinference.correction.leaves import Leaves


def said(res):
    return " ".join(res.summary().extra_txt.split())


def cells(n=60_000):
    """Each of 1,296 cells confounds by its own amount, which is more than a search can hold."""
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(n, 4))
    pairs = rng.normal(size=(2, 6, 6))
    m = pairs[0, x[:, 0], x[:, 1]] + pairs[1, x[:, 2], x[:, 3]]
    m += 0.15 * rng.normal(size=(6,) * 4)[tuple(x.T)]
    v, noise = rng.normal(size=(2, n))
    return pd.DataFrame(x).add_prefix("x").assign(a=m + v, y=2 * m + v + noise), v, noise, m


def test_leaves_are_fixed_effects():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(8, size=(500, 2)), columns=["first", "second"])
    df = df.assign(r=rng.normal(size=500), w=rng.uniform(0.5, 2, 500))
    leaves = Leaves([df["first"].to_numpy(), df.second.to_numpy()], df.w.to_numpy())
    expected = smf.wls("r ~ C(first) + C(second)", df, weights=df.w).fit().resid
    assert_allclose(leaves.remove(df.r.to_numpy()[None])[0], expected, atol=0.01)


def test_leaves_remove_the_bias_of_a_large_sample(monkeypatch):
    df, v, noise, _ = cells()
    oracle = 1 + v @ noise / (v @ v)
    res = drplm("y ~ a | .", df)
    assert abs(res.params["a"] - oracle) < res.bse["a"] < 1.1 / len(df) ** 0.5
    assert "leaves of trees" in said(res)
    assert drplm("y ~ a | x3 + x1 + x2 + x0", df, n_jobs=2).params["a"] == pytest.approx(
        res.params["a"], abs=0.3 * res.bse["a"]
    )
    monkeypatch.setattr("drinference.estimands.detail.LEAST_ROWS", np.inf)
    assert drplm("y ~ a | .", df).params["a"] - oracle > 3 * res.bse["a"]


def test_leaves_serve_an_average_effect():
    df, v, noise, m = cells()
    df["a"] = 1 * (0.3 * m + v > 0)
    res = drplm("y ~ a | .", df.assign(y=df.a + 2 * m + noise), estimand="ate")
    assert abs(res.params["a"] - 1) < 2.5 * res.bse["a"] < 0.03 and "leaves of trees" in said(res)


@pytest.mark.parametrize("keywords", [{"hac": 2}, {"learner": "ols"}, {"method": "dml"}], ids=str)
def test_where_no_leaves_are_grown(keywords):
    assert "leaves of trees" not in said(drplm("y ~ a | .", cells(20_000)[0], **keywords))


def test_a_trial_needs_no_leaves():
    df, v, *_ = cells()
    assert "leaves of trees" not in said(drplm("y ~ a | .", df.assign(a=v)))


def countries(seed=0, count=40, years=40):
    """Each country's own wave in time moves both the treatment and the outcome."""
    rng = np.random.default_rng(seed)
    df = pd.MultiIndex.from_product([range(count), range(years)], names=["id", "year"])
    df = df.to_frame(index=False)
    phase, size = rng.uniform(0, 2 * np.pi, count)[df.id], rng.uniform(1, 2, count)[df.id]
    wave = size * np.sin(phase + 4 * df.year / years)
    x, v, noise = rng.normal(size=(3, len(df)))
    df = df.assign(country="c" + df.id.astype(str), x=x, a=wave + x + v, wave=wave)
    return df.assign(y=df.a + 2 * wave + x**2 + noise)


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("country + year + x", {}),
        ("x + s(year) + C(id)", {"weights": np.linspace(1, 3, 1600)}),
        ("year + x", {"absorb": "country", "cluster": False}),
        ("country + year + x", {"learner": "boosting", "repeats": 1}),
    ],
    ids=["as a control", "with weights", "absorbed", "with trees"],
)
def test_each_unit_gets_its_curve(formula, keywords):
    df = countries()
    res = drplm(f"y ~ a | {formula}", df, **keywords)
    ols = smf.ols("y ~ a + x + I(x**2) + country * bs(year, df=5)", df).fit()
    assert res.params["a"] == pytest.approx(ols.params["a"], abs=ols.bse["a"])
    assert res.bse["a"] == pytest.approx(ols.bse["a"], rel=0.15)
    assert "Each level of " + (
        "C(id)" if "id" in formula else "country"
    ) + " has its own curve in year" in said(res)


def test_the_curves_are_polynomials_in_each_level():
    df = countries().sample(frac=0.9, random_state=0)
    effects = drplm("y ~ a | country + year + x", df)._fit.effects
    powers = " + ".join(f"I((year / 20 - 1)**{d + 1})" for d in range(len(effects.curves.steps)))
    expected = smf.ols(f"y ~ country * ({powers})", df).fit().resid
    assert_allclose(effects.remove(df.y.to_numpy()), expected, atol=1e-6)


def test_predictions_follow_each_curve_and_stop_at_its_ends():
    df = countries()
    seen = df.year % 5 != 2
    res = pickle.loads(pickle.dumps(drplm("y ~ a | country + year + x", df[seen])))
    assert (res.predict(df[~seen]) - df.y[~seen]).std() < 1.25
    assert abs(res.predict(df.assign(year=60)) - df.y).max() < 20


def test_no_curves_without_cause():
    df = countries()
    plain = df.assign(a=df.a - df.wave, y=df.y - 3 * df.wave)
    for data, keywords in (plain, {}), (df, {"cluster": "country"}), (df[df.year < 8], {}):
        assert "its own curve" not in said(drplm("y ~ a | country + year + x", data, **keywords))


@pytest.mark.parametrize("starts", [[20, 99], [10, 20, 30, 99]], ids=["one date", "staggered"])
@pytest.mark.parametrize("size", [1, 0.37])
def test_an_effect_that_grows_from_a_step_is_no_curve(starts, size):
    df = countries()
    since = df.year - np.resize(starts, 40)[df.id]
    df = df.assign(a=size * (since >= 0), y=since.clip(0) / 5 + df.y - df.a - 2 * df.wave)
    res = drplm("y ~ a | x + year", df, absorb="country", cluster=False)
    ols = smf.ols("y ~ a + I(x**2) + bs(year, df=8) + country", df).fit()
    assert "its own curve" not in said(res)
    assert res.params["a"] == pytest.approx(ols.params["a"], rel=0.25)
