"""The summary as text, HTML and LaTeX."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary import Summary

from drinference import OptionError, drplm
from drinference.results.display import number


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(4)
    df = pd.DataFrame(rng.normal(size=(400, 6)), columns=["x", "z", "noise", "a", "b", "y"])
    df["a"] += df.x + df.z
    df["y"] += df.a + df.x
    df["firm"], df["year"], df["w"] = np.arange(400) // 10, np.arange(400) % 10, 1 + df.b**2
    df.loc[:6, "x"] = np.nan
    return df


def fit(df, formula="y ~ a | x", **keywords):
    return drplm(formula, df, **{"learner": "ols"} | keywords)


def words(res):
    return " ".join(str(res).split())


def assert_one_screen(res):
    lines = str(res).splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) <= 40


def test_it_says_how_the_model_was_fitted(df):
    res = fit(df, outcome_learner="gam", folds=4, repeats=2)
    for fact in [
        "Dep. Variable: y",
        "Method: Doubly robust",
        "Outcome learner: gam",
        "Treatment learner: ols",
        "Folds x splits: 4 x 2",
        "No. Observations: 393",
        "Rows dropped: 7",
        f"Score test z {res.score_test().statistic:.3f}",
        f"Wald test t({res.df_effective['a']:.0f}) {res.tvalues['a']:.3f}",
    ]:
        assert fact in words(res)
    assert_one_screen(res)


def test_the_learners_fit_is_their_r_squared(df):
    res = fit(df, folds=1)
    assert "In-sample fit" in str(res) and "Out-of-fold fit" in str(fit(df))
    assert f"a treatment ols {df.a.corr(df.x) ** 2:.3f}" in words(res)
    assert f"y outcome ols {df.y.corr(df.x) ** 2:.3f}" in words(res)


def test_it_is_a_statsmodels_summary_with_the_effects_second(df):
    res = fit(df, "y ~ a + b | x")
    summary = res.summary(alpha=0.1)
    header, *rows = summary.tables[1].data
    assert isinstance(summary, Summary)
    assert header == ["", "coef", "std err", "t", "P>|t|", "[0.05", "0.95]"]
    assert [row[0] for row in rows] == ["a", "b"]
    assert_allclose(np.array(rows)[:, 1:].astype(float), res.tidy(0.1), atol=6e-4)
    assert "coef" in summary.as_csv()


def test_results_print_as_their_summary(df):
    res = fit(df)
    assert str(res) == repr(res) == repr(res.summary()) == res.summary().as_text()
    assert res._repr_html_() == res.summary()._repr_html_()
    assert res._repr_latex_() == res.summary().as_latex()


def test_the_keywords_of_statsmodels(df):
    res = fit(df)
    summary = res.summary(yname="Wage", xname=["Training"], title="Table 2", slim=True)
    assert all(text in str(summary) for text in ["Wage", "Training", "Table 2"])
    assert len(summary.tables) == 2
    with pytest.raises(OptionError, match="one name for each of a"):
        res.summary(xname=["Intercept", "a", "x"])


def test_every_design_at_once_fits_a_screen(df):
    res = fit(df, absorb=["firm", "year"], weights="w", instruments="z")
    for fact in [
        "Clusters: firm (40)",
        "Fixed effects: firm (40), year (10)",
        "Weights: yes",
        "P>|t|",
        "t(39)",
    ]:
        assert fact in words(res)
    assert "First-stage F" in words(res) and "is weak" not in words(res)
    assert_one_screen(res)


def test_long_names_fit_the_width(df):
    outcome, treatment = "weekly_earnings_" * 4, "took_part_in_the_training_" * 3
    res = fit(df.rename(columns={"y": outcome, "a": treatment}), f"{outcome} ~ {treatment} | x")
    assert_one_screen(res)
    assert treatment in str(res.summary().tables[1])
    assert res.summary().tables[1].data[1][0] == treatment


def test_a_weak_instrument_is_noted_with_the_pieces_of_its_set(df):
    # An instrument that moves the outcome but not the treatment rejects every moderate effect.
    res = fit(df.assign(y=df.y + df.noise), instruments="noise")
    assert "The first stage is weak" in words(res)
    pieces = re.search(r"95% set is unbounded: \(-inf, (\S+)\] and \[(\S+), inf\)", words(res))
    for limit in pieces.groups():
        assert res.score_test(float(limit)).pvalue == pytest.approx(0.05, abs=0.015)
    assert res.summary().tables[1].data[1][-2:] == ["-inf", "inf"]


@pytest.mark.parametrize("scale", [1e-120, 1e-9, 1e-3, 1, 1e4, 1e6, 1e12])
def test_any_scale_stays_readable(df, scale):
    res = fit(df.assign(y=-scale * df.y))
    _, estimate, se, _, _, low, high = res.summary().tables[1].data[1]
    expected = res.tidy().iloc[0, [0, 1, 4, 5]]
    assert_allclose(np.array([estimate, se, low, high], dtype=float), expected, rtol=0.005)
    assert_one_screen(res)


def test_numbers_keep_three_digits():
    values = [0, 3.46262, 0.001234, 8910.25, 123456.78, -1.5e9, np.inf]
    written = ["0.0000", "3.4626", "0.00123", "8910.2500", "123456.8", "-1.500e+09", "inf"]
    assert [number(value) for value in values] == written


def test_names_stay_text_in_html_and_latex(df):
    names = {name: f"<b>{name}_1 & 5%" for name in ["y", "a", "z", "firm"]}
    y, a, z = (f'Q("{names[name]}")' for name in "yaz")
    res = fit(df.rename(columns=names), f"{y} ~ {a} | x", instruments=z, cluster=names["firm"])
    summary = res.summary(title="<b>R&D_1")
    for page in [summary.as_html(), summary.tables[1].as_html(), res.t_test().summary().as_html()]:
        assert "<b>" not in page
        assert "&lt;b&gt;a_1 &amp; 5%" in page
    latex = re.sub(r"^%.*", "", summary.as_latex(), flags=re.MULTILINE)  # less the comments
    assert r"$<$b$>$a\_1 \& 5\%" in latex
    assert r"$<$b$>$firm\_1 \& 5\%" in latex
    assert not re.search(r"(?<!\\)[_%]|<b>", latex)
