"""The smoothers: what the default finds, what it resists, and what it does not depend on."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from drinference import DRPLM, LearnerError, datasets, drplm
from drinference.learners.smoothers.columns import Columns
from drinference.learners.stack import convex_weights
from drinference.numerics.splines import Splines

SHAPES = {
    "curve": lambda x: np.sin(2 * x[0]),
    "kink": lambda x: abs(x[0] - 0.5),
    "jump": lambda x: 1.5 * (x[0] > 0.4),
    "corner": lambda x: 2.0 * ((x[0] > 0) & (x[1] < 0.5)),
    "checkerboard": lambda x: np.sign(x[0]) * np.sign(x[1]),
    "product": lambda x: x[0] * x[1],
    "index": lambda x: 1.5 * np.cos(x[:4].sum(axis=0) / 1.5),
    "bump": lambda x: 3 * np.exp(-(x[0] ** 2) - x[1] ** 2),
}


def confounded(shape, n=1000, p=6, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(p, n))
    m = shape(x)
    a = m + rng.normal(size=n)
    return pd.DataFrame(x.T).add_prefix("x").assign(a=a, y=a + m + rng.normal(size=n)), m


def errors_from(res, truth=1):
    return abs(res.params.iloc[0] - truth) / res.bse.iloc[0]


@pytest.mark.parametrize("name", SHAPES)
def test_the_default_finds_the_shape(name):
    df, m = confounded(SHAPES[name])
    res = drplm("y ~ a | .", df)
    missed_by_lines = smf.ols("m ~ x0 + x1 + x2 + x3", df.assign(m=m)).fit().mse_resid
    assert np.var(res.fittedvalues - res.params["a"] * df.a - m) < 0.2 * missed_by_lines
    assert errors_from(res) < 3


@pytest.mark.parametrize(("n", "p"), [(30, 5), (100, 200), (1000, 20)])
def test_noise_is_not_mistaken_for_fit(n, p):
    frames = (confounded(lambda x: 0, n, p, seed)[0] for seed in range(4))
    fits = [drplm("y ~ a | .", df, repeats=1).diagnostics().learners.r2 for df in frames]
    assert np.mean(fits) < 0.02


def test_a_subsample_and_blocks_of_rows_give_the_same_kind_of_fit():
    df, m = confounded(lambda x: SHAPES["corner"](x) + np.sin(x[2]), n=60_000, p=4)
    res = drplm("y ~ a | .", df, progress=False)
    assert np.var(res.fittedvalues - res.params["a"] * df.a - m) < 0.003
    assert errors_from(res) < 3


@pytest.mark.parametrize("design", [{}, {"absorb": ["unit", "period"], "weights": "w"}])
def test_the_size_of_a_block_changes_nothing(design, monkeypatch):
    df = confounded(SHAPES["product"])[0]
    df = df.assign(unit=df.index // 4, period=df.index % 3, w=1 + df.index % 7)
    whole = drplm("y ~ a | x0 + x1", df, **design)
    monkeypatch.setattr("drinference.learners.smoothers.blocks.BLOCK_CELLS", 500)
    assert_allclose(drplm("y ~ a | x0 + x1", df, **design).tidy(), whole.tidy(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_units_origins_and_signs_matter_only_as_in_ols(seed):
    rng, n = np.random.default_rng(seed), [150, 600][seed % 2]
    df = pd.DataFrame({"x": rng.normal(size=n), "z": rng.lognormal(size=n)})
    df = df.assign(k=rng.integers(0, 9, n), b=rng.integers(0, 2, n), u=rng.integers(0, n // 6, n))
    m = np.sin(2 * df.x) + (df.k > 2) * df.b + np.log(df.z)
    df["a"] = m + rng.normal(size=n)
    df["y"] = df.a + 2 * m + rng.normal(size=n)
    other = df.assign(x=7 - 1e3 * df.x, z=df.z / 1e6, k=df.k + 2000, b=1 - df.b)
    other = other.assign(y=-1e12 * (df.y + 5), a=1e-6 * (df.a - 3))
    design = [{}, {"cluster": "u"}, {"absorb": "u"}][seed % 3]
    first, second = (
        drplm("y ~ a | s(x) + z + k + I(k**2) + b*x", d, **design) for d in (df, other)
    )
    assert second.params["a"] == pytest.approx(-1e18 * first.params["a"], rel=1e-6)
    assert second.tvalues["a"] == pytest.approx(-first.tvalues["a"], rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_clusters_are_not_memorised(seed):
    rng = np.random.default_rng(seed)
    df = confounded(lambda x: x[0], n=50, p=3, seed=seed)[0].rename_axis("school").reset_index()
    df = df.loc[df.index.repeat(20)].assign(y=lambda d: d.y + rng.normal(size=1000))
    res, linear = (drplm("y ~ a | .", df, cluster="school", learner=k) for k in ("auto", "ols"))
    assert 0.7 < res.bse["a"] / linear.bse["a"] < 1.5
    assert abs(res.params["a"] - linear.params["a"]) < 1.5 * linear.bse["a"]


def test_least_squares_refuses_more_cluster_controls_than_clusters():
    df = confounded(lambda x: x[0], n=20, p=17)[0].rename_axis("school").reset_index()
    df = df.loc[df.index.repeat(20)]
    with pytest.raises(LearnerError, match="training clusters"):
        drplm("y ~ a | .", df, cluster="school", learner="ols")


@pytest.mark.parametrize("seed", range(4))
def test_irrelevant_controls_beyond_the_rows_cost_little(seed):
    df = confounded(lambda x: x[0], n=100, p=500, seed=seed)[0]
    assert drplm("y ~ a | .", df, repeats=1).bse["a"] < 1.4 / 100**0.5


def test_a_product_is_found_among_many_columns_that_show_nothing_alone():
    df = confounded(lambda x: 0.5 * x[70] * x[110], p=120)[0]
    assert errors_from(drplm("y ~ a | .", df, repeats=1)) < 3


@pytest.mark.parametrize("learner", ["auto", "ols"])
def test_rare_levels_keep_none_of_their_confounding(learner):
    rng = np.random.default_rng(0)
    level = np.r_[np.zeros(440, int), np.arange(1, 61)]
    effect = 10 * rng.normal(size=61)[level]
    a = effect + rng.normal(size=500)
    data = pd.DataFrame({"y": a + effect + rng.normal(size=500), "a": a, "level": level})
    res = drplm("y ~ a | C(level)", data, learner=learner)
    ols = smf.ols("y ~ a + C(level)", data).fit()
    assert abs(res.params["a"] - ols.params["a"]) < 0.5 * ols.bse["a"]


def test_difference_in_differences():
    rng = np.random.default_rng(0)
    unit, period = np.divmod(np.arange(800), 4)
    df = pd.DataFrame({"unit": unit, "t": period, "treated": unit % 2, "post": period // 2})
    df["x"] = rng.normal(size=800)
    df["y"] = df.treated * df.post + df.x**2 + df.t + unit % 7 + rng.normal(size=800)
    assert errors_from(drplm("y ~ treated:post | post + x + C(t)", df, absorb="unit")) < 3


@pytest.mark.parametrize(
    ("term", "shape"),
    [
        ("s(x0)", SHAPES["curve"]),
        ("s(x0, k=25)", lambda x: np.sin(5 * x[0])),
        ("s(x0, x1)", SHAPES["bump"]),
        ("s(x0, by=C(g))", lambda x: np.where(x[1] > 0, np.sin(2 * x[0]), x[0] ** 2 / 2)),
        ("s(x0, by=x1)", lambda x: x[1] * np.cos(2 * x[0])),
    ],
)
def test_gam_fits_each_form_of_spline(term, shape):
    df, m = confounded(shape, n=2000)
    res = drplm(f"y ~ a | {term}", df.assign(g=df.x1 > 0), learner="gam")
    assert np.var(res.fittedvalues - res.params["a"] * df.a - m) < 0.1 * m.var()


def test_a_spline_of_a_straight_line_stays_straight():
    df = confounded(lambda x: x[0], n=300)[0]
    grid = pd.DataFrame({"a": 0.0, "x0": np.linspace(-2, 2, 41)})
    curve = drplm("y ~ a | s(x0, k=30)", df, learner="gam").predict(grid)
    assert abs(np.diff(curve, 2)).max() < 0.005


def test_splines_are_natural_and_their_penalty_is_their_curvature():
    knots, x = np.array([0, 0.3, 1, 2.5, 4]), np.linspace(-1, 5, 61)
    inside, scipy = x.clip(0, 4), CubicSpline(knots, np.eye(5), bc_type="natural")
    assert_allclose(
        Splines(knots)(x).T, scipy(inside) + scipy(inside, 1) * (x - inside)[:, None], atol=1e-12
    )
    beta, fine = np.array([1, -2, 0.5]), np.linspace(0, 4, 4001)
    second = np.diff(beta @ Splines(knots, penalised=True)(fine), 2) / 1e-6
    assert np.sum(second**2) * 1e-3 == pytest.approx(beta @ beta, rel=1e-3)


def test_stack_weights_are_the_best_convex_ones():
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=5000) + rng.normal(size=(3, 5000)) * [[0.5], [0.7], [1]]
    grid = np.array([(i, j, 100 - i - j) for i in range(101) for j in range(101 - i)]) / 100
    best = grid[np.einsum("gi,ij,gj->g", grid, residuals @ residuals.T, grid).argmin()]
    assert_allclose(convex_weights(residuals), best, atol=0.01)


def test_published_estimates():
    curves = " + ".join(f"{x} + I({x}**2)" for x in ["age", "smokeintensity", "smokeyrs", "wt71"])
    factors = "sex + race + C(education) + C(exercise) + C(active)"
    res = drplm(f"wt82_71 ~ qsmk | {factors} + {curves}", datasets.load_nhefs())
    # The book's 0.44 takes the variance to be constant, and ours does not.
    ols = smf.ols(f"wt82_71 ~ qsmk + {factors} + {curves}", datasets.load_nhefs())
    robust = ols.fit(cov_type="HC3").bse["qsmk"]
    assert (res.params.iloc[0], res.bse.iloc[0]) == pytest.approx((3.46, robust), rel=0.05)
    panel, formula = datasets.load_wagepan(), "lwage ~ union | expersq + married + C(year)"
    for res in drplm(formula, panel, absorb="nr"), drplm(formula + " + C(nr)", panel, cluster="nr"):
        assert res.params["union"] == pytest.approx(0.08, abs=0.008)


def test_outliers_are_found_whatever_the_order_of_the_rows():
    x = np.random.default_rng(0).normal(size=47_000)
    x[:3000:10] = 500
    df = pd.DataFrame({"x": x, "a": np.sin(np.arange(47_000)), "y": np.cos(np.arange(47_000))})
    for rows in df, df[::-1], df.sort_values("x"):
        assert list(Columns(DRPLM.from_formula("y ~ a | x", rows).design.controls).excess) == [0]
