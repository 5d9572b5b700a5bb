"""The plots draw the numbers that the results report."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from drinference import drplm
from drinference.errors import OptionError

pytest.importorskip("matplotlib").use("agg")
from matplotlib import pyplot  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

PLOTS = [
    "compare",
    "splits",
    "residuals",
    "overlap",
    "correction",
    "pvalue",
    "smooth",
    "sensitivity",
]


def sample(n=400, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(n, 4)), columns=["z", "v", "e", "noise"])
    df["x1"], df["x2"] = rng.uniform(-2, 2, (2, n))
    df["a"] = 0.5 * df.x1 + df.z + df.v
    df["b"] = rng.binomial(1, 0.5 + 0.15 * df.x2)
    df["y"] = 0.5 * df.a + df.x1**2 + 0.3 * df.e
    return df.assign(g=np.arange(n) % 40, w=rng.uniform(0.5, 2, n), f=rng.choice(list("pqr"), n))


@pytest.fixture(scope="module")
def df():
    return sample()


def fit(df, formula="y ~ a | s(x1) + x2", **keywords):
    return drplm(formula, df, **{"learner": "gam", "repeats": 1} | keywords)


def draw(res, plot, *arguments, **keywords):
    ax = Figure().subplots()
    assert getattr(res, f"plot_{plot}")(*arguments, ax=ax, **keywords) is ax
    assert ax.figure.axes == [ax] and not pyplot.get_fignums()
    return ax


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return found.get_xydata().T


@pytest.mark.parametrize("plot", PLOTS)
def test_works_with_no_arguments_and_keeps_dollars_as_text(df, plot):
    # Read as a formula, the text between the dollars would stop the drawing.
    renamed = df.rename(columns={"y": "pay $^^$", "a": "dose $^^$", "x1": "age $^^$"})
    res = fit(renamed, "Q('pay $^^$') ~ Q('dose $^^$') | s(Q('age $^^$'))")
    ax = getattr(res, f"plot_{plot}")()
    ax.figure.canvas.draw()
    pyplot.close(ax.figure)
    texts = [ax.get_xlabel(), ax.get_ylabel(), *ax.get_legend_handles_labels()[1]]
    assert any(rf"{name} \$^^\$" in text for name in ["pay", "dose"] for text in texts)


@pytest.mark.parametrize(
    "formula, keywords, refused",
    [
        ("y ~ b | s(x1) + x2", {"cluster": "g", "weights": "w", "method": "partialling"}, {}),
        ("y ~ b | s(x1) + x2", {"absorb": "g", "repeats": 2}, {}),
        ("y ~ a | s(x1) + x2", {"instruments": "z"}, {"sensitivity": "instruments="}),
        ("y ~ b + b:x2 + a | s(x1) + x2", {}, {"pvalue": "single treatment column"}),
        (
            "y ~ a | 1",
            {},
            {"overlap": "no controls", "correction": "no controls", "smooth": "no s"},
        ),
    ],
)
def test_each_design_is_drawn_or_refused(df, formula, keywords, refused):
    res = fit(df, formula, **keywords)
    for plot in PLOTS:
        if plot in refused:
            with pytest.raises(OptionError, match=refused[plot]):
                draw(res, plot)
        else:
            assert np.isfinite(draw(res, plot).dataLim.get_points()).all()


def test_term_chooses_the_treatment(df):
    res = fit(df, "y ~ a + b | s(x1) + x2")
    dots = [
        line.get_xdata()[0] for line in draw(res, "compare", "b").lines if line.get_marker() == "o"
    ]
    assert_allclose(dots, res.compare().estimate.xs("b", level=1))
    assert_allclose(line(draw(res, "splits", "b"), "all splits")[1], res.params["b"])
    assert draw(res, "overlap", "b").get_xlabel() == "Predicted chance that b = 1"
    with pytest.raises(OptionError, match="one of 'a', 'b'"):
        draw(res, "residuals", "c")


@pytest.mark.parametrize(
    "treatments, keywords", [("a", {}), ("a + b", {"weights": "w"}), ("a", {"instruments": "z"})]
)
def test_the_residuals_have_the_estimate_as_their_slope(df, treatments, keywords):
    df = df.assign(y=df.y + df.v)
    res = fit(df, f"y ~ {treatments} | s(x1) + x2", method="dml", **keywords)
    x, y = draw(res, "residuals").collections[0].get_offsets().T
    w = df.w if "weights" in keywords else 1
    assert np.sum(w * x * y) / np.sum(w * x * x) == pytest.approx(res.params["a"])


def test_large_samples_are_binned():
    res = fit(sample(3000))
    x, y = draw(res, "residuals").collections[0].get_offsets().T
    assert len(x) == 30 and np.polyfit(x, y, 1)[0] == pytest.approx(res.params["a"], abs=0.01)
    assert "middle 90% of rows" in draw(res, "overlap").get_legend_handles_labels()[1]


def test_g_shows_the_curve_that_a_linear_outcome_learner_misses(df):
    _, missed = line(draw(fit(df, "y ~ a | x1", learner="ols"), "correction"), "G")
    _, fitted = line(draw(fit(df, "y ~ a | s(x1)"), "correction"), "G")
    assert missed[0] > 1 and missed[-1] > 1 and missed[49] < -0.5
    assert abs(fitted).max() < 0.4


@pytest.mark.parametrize(
    "strength, keywords, pieces, bounded",
    [
        (1, {"learner": "auto"}, 1, True),
        (1, {"cluster": "g", "instruments": "i"}, 1, True),
        (0.25, {"instruments": "i"}, 1, True),
        (0.07, {"instruments": "i"}, 2, False),
        (0, {"instruments": "noise"}, 1, False),
    ],
)
def test_the_pvalue_curve_agrees_with_the_score_set(df, strength, keywords, pieces, bounded):
    df = df.assign(i=strength * df.z + df.noise)
    if pieces == 2:
        df = df.assign(y=df.y + df.i)
    res = fit(df, **keywords)
    values, p = draw(res, "pvalue").lines[0].get_xydata().T
    found = res._fit.score_set(0.05)
    assert len(found) == pieces and np.isfinite(found).all() == bounded
    inside = np.any([(low <= values) & (values <= high) for low, high in found], axis=0)
    assert (p[inside] > 0.04).all() and (p[~inside] < 0.06).all()
    for value in np.quantile(values, [0.2, 0.5, 0.8]):
        assert np.interp(value, values, p) == pytest.approx(res.score_test(value).pvalue, abs=0.1)


def test_refitting_keeps_the_curve_of_a_linear_learner(df):
    res = fit(df, learner="ols", method="dml")
    quick, slow = (
        draw(res, "pvalue", refit=r, alpha=0.1).lines[0].get_xydata() for r in (False, True)
    )
    assert_allclose(quick, slow, atol=1e-8)
    assert quick[:, 1].max() == pytest.approx(1)


@pytest.mark.parametrize("controls", ["s(x1) + x2", "s(x2) + s(x1) + I(x1**2)", "s(x1) + exp(x1)"])
def test_a_smooth_recovers_its_shape(df, controls):
    x, y = line(draw(fit(df, f"y ~ a | {controls}"), "smooth", "x1"), "fitted shape")
    assert_allclose(y, x**2 - np.mean(df.x1**2), atol=0.25)


@pytest.mark.parametrize("by", ["f", "C(f, Treatment('q'))"])
def test_a_smooth_has_a_curve_for_each_level(df, by):
    slopes = {"p": -1, "q": 0, "r": 2}
    res = fit(df.assign(y=df.y + df.f.map(slopes) * df.x1), f"y ~ a | s(x1, by={by})")
    ax = draw(res, "smooth")
    for level, slope in slopes.items():
        assert_allclose(np.polyfit(*line(ax, f"f = {level}"), 2)[:2], [1, slope], atol=0.15)


def test_a_smooth_by_a_number_is_drawn_at_three_of_its_values(df):
    ax = draw(
        fit(df.assign(y=df.a + df.x2 * df.x1**2 + 0.2 * df.e), "y ~ a | s(x1, by=x2)"), "smooth"
    )
    curvatures = [np.polyfit(*curve.get_xydata().T, 2)[0] for curve in ax.lines]
    assert_allclose(curvatures, df.x2.quantile([0.1, 0.5, 0.9]), atol=0.15)


def test_a_smooth_of_two_variables_is_drawn_as_contours(df):
    res = fit(df.assign(y=df.a + df.x1 * df.x2 + 0.1 * df.e), "y ~ a | s(x1, x2)")
    ax = draw(res, "smooth")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x2")
    contours = ax.collections[1]
    x1, x2 = contours.get_paths()[list(contours.levels).index(1)].vertices.T
    assert_allclose(x1 * x2, 1, atol=0.3)


def test_the_sensitivity_contour_passes_through_the_robustness_value(df):
    res = fit(df.assign(y=df.y + 2 * df.e))
    ax, found = draw(res, "sensitivity", benchmark="x2"), res.sensitivity(benchmark="x2")
    for contour, share in zip(ax.collections[1:], found.robustness.loc["a"], strict=True):
        r2_a, r2_y = contour.get_paths()[0].vertices.T / 100
        assert_allclose(r2_y * r2_a / (1 - r2_a), share**2 / (1 - share), rtol=0.01)
    mark = found.benchmarks[["r2_treatment", "r2_outcome"]].iloc[0]
    assert_allclose(line(ax, "as strong as x2")[:, 0], 100 * mark)


def test_without_matplotlib_the_checks_run_and_plots_name_the_extra():
    script = f"""
import sys
sys.modules["matplotlib"] = None
from drinference import drplm
res = drplm("y ~ a | 1", dict(y=[1, 3, 2, 5, 4, 7] * 3, a=[0, 1, 1] * 6), learner="ols")
res.diagnostics(), res.sensitivity()
for plot in {PLOTS}:
    try:
        getattr(res, "plot_" + plot)()
    except ImportError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.count("drinference[plot]") == len(PLOTS), run.stderr
