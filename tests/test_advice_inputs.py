"""What an error about the formula or the data recommends gives the right number."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ordinary import N, assert_ols, assert_same, fit, holed, ols, panel

from drinference import DRPLM
from drinference.errors import DRInferenceError

FEW = np.arange(N) < 3


@pytest.fixture
def df():
    return panel()


def advice(pattern, formula, data, **keywords):
    """Return the part of the call's error that the pattern's last group, or all of it, matches."""
    with pytest.raises(DRInferenceError) as error:
        fit(formula, data, **keywords)
    match = re.search(pattern, str(error.value))
    assert match, str(error.value)
    return match[match.lastindex or 0]


@pytest.mark.parametrize(
    ("template", "wrong", "pattern", "meant"),
    [
        ("y ~ d | {}", "x^2", r"Write (\S+)", "y ~ d + I(x**2)"),
        ("y ~ d | {}", "log(pos)^2", r"Write (\S+)", "y ~ d + I(np.log(pos)**2)"),
        ("y ~ d | {}", "`my var`^3", r"Write (.*?) for", "y ~ d + I(z**3)"),
        ("y ~ d | {}", "pos**0.5", r"write (\S+)\.", "y ~ d + np.sqrt(pos)"),
        ("y ~ d | {}", "x - z", r"write (.*)\.", "y ~ d + I(x - z)"),
        ("y ~ d | {}", "2*x", r"as in (.*?) or", "y ~ d + x"),
        ("y ~ d | {}", "1/x", r"as in (.*)\.", "y ~ d + I(1 / x)"),
        ("y ~ d {}", "| 0", r"write (.*) for", "y ~ d"),
        ("y ~ d | {}", "my_var", r"mean (.*)\?", "y ~ d + z"),
        ("y ~ d | {}", "code", r"write (.*)\.", "y ~ d + C(year)"),
        ("y ~ d | {}", "code.str.strip()", r"write (.*)\.", "y ~ d + C(year)"),
        ("y ~ d | {}", "day", r"write (.*) for", "y ~ d + C(year)"),
        ("y ~ d | {}", "day.dt.date", r"write (.*) for", "y ~ d + C(year)"),
        ("y ~ d | {}", "cased", r"write (.*)\.", "y ~ d + g"),
        ("{} ~ d | x", "g", r"as in (.*)\.", "I(1 * (g == 'c')) ~ d + x"),
        ("{} ~ d | x", "C(g)", r"as in (.*)\.", "I(1 * (g == 'c')) ~ d + x"),
        ("y ~ d | C(g, {})", "Treatment('t')", r"as in (.*)\.", "y ~ d + g"),
        ("y ~ d | C(year, {})", "Treatment(9)", r"as in (.*)\.", "y ~ d + C(year)"),
    ],
)
def test_the_spelling_in_the_message(df, template, wrong, pattern, meant):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(df.year, "D")
    df = df.assign(code=df.year.astype(str), day=day, cased=df.g.replace("b", "A"))
    df["my var"] = df.z
    right = advice(pattern, template.format(wrong), df)
    assert_ols(fit(template.format(right), df), ols(meant, df))


@pytest.mark.parametrize(
    ("wrong", "pattern", "right", "meant"),
    [
        ("y - z ~ d | x", r"I\(y1 - y0\)", "I(y - z) ~ d | x", None),
        ("y ~ d | (x + z)^2", r"\(x1 \+ x2\)\*\*2", "y ~ d | (x + z)**2", None),
        ("y ~ d | log(my pos)", "backticks", "y ~ d | log(`my pos`)", "y ~ d + np.log(pos)"),
        ("y ~ d | x + d:x", r"Remove d:x .* a \+ a:x", "y ~ d + d:x | x", None),
        ("y ~ d | x + I(y > 0)", r"in I\(y > 0\). Remove it", "y ~ d | x", None),
        ("y ~ d + d:x | z", "Add x to the controls", "y ~ d + d:x | z + x", None),
        ("y ~ d + d:x | z", r"I\(a \* x\)", "y ~ d + I(d * x) | z", None),
        ("y ~ d:g | z", "Add g to the controls", "y ~ d:g | z + g", None),
        ("y ~ d | s(x):g", r"s\(x, by=g\)", "y ~ d | s(x, by=g)", "y ~ d + x*g"),
        ("y ~ d | s(x, g)", r"s\(x, by=g\)", "y ~ d | s(x, by=g)", "y ~ d + x*g"),
        ("y ~ d | C(g, levels=['b'])", "Add them", "y ~ d | C(g, levels=['b', 'a', 'c'])", None),
        (
            "y ~ d | x.groupby(firm).rolling(2).mean()",
            r"x.groupby\(g\).transform\(f\)",
            "y ~ d | x.groupby(firm).transform(lambda v: v.rolling(2).mean())",
            "y ~ d + I(x + x.groupby(firm).shift())",
        ),
    ],
)
def test_the_pattern_in_the_message(df, wrong, pattern, right, meant):
    df["my pos"] = df.pos
    advice(pattern, wrong, df)
    assert_ols(fit(right, df), ols(meant or right, df))


def test_fixed_effects_and_instruments_go_to_their_keywords(df):
    advice("absorb=", "y ~ d | x | firm", df)
    advice("absorb=", "y ~ d | x + (1 | firm)", df)
    assert_ols(fit("y ~ d | x", df, absorb="firm"), ols("y ~ d + x + C(firm)", df))
    advice("It takes names", "y ~ d | x", df, absorb="C(firm) + C(year)")
    both = fit("y ~ d | x", df, absorb=["firm", "year"])
    assert_ols(both, ols("y ~ d + x + C(firm) + C(year)", df))
    advice("instruments=", "y ~ d | 1 ~ x", df)
    advice("give their names", "y ~ d | 1", df, instruments=df.x)
    wald = df.y.cov(df.x) / df.d.cov(df.x)
    assert fit("y ~ d | 1", df, instruments="x").params["d"] == pytest.approx(wald)


@pytest.mark.parametrize(
    ("spoil", "written", "option"),
    [
        (lambda f: f.assign(x=f.x.mask(FEW)), {"na_rep": "."}, {"na_values": ["."]}),
        (lambda f: f.assign(arm=f.arm.mask(FEW)), {"na_rep": "-"}, {"na_values": ["-"]}),
        (lambda f: f, {"decimal": ","}, {"decimal": ","}),
        (lambda f: f.assign(x=f.x * 1e4), {"float_format": "{:,.6f}".format}, {"thousands": ","}),
    ],
)
def test_options_for_reading_a_file(df, spoil, written, option):
    text = spoil(df).to_csv(**written)
    advice(f"{next(iter(option))}=", "y ~ arm | x", pd.read_csv(io.StringIO(text)))
    read = pd.read_csv(io.StringIO(text), index_col=0, **option)
    assert_ols(fit("y ~ arm | x", read), ols("y ~ arm | x", spoil(df)))


def test_whole_numbers_as_text_beside_a_stray_value_in_a_dropped_row(df):
    text = df.assign(year=df.year.astype(str).mask(FEW, "."), y=df.y.mask(FEW))
    advice(r"because of '\.'.*pd.to_numeric\(..., errors='coerce'\)", "y ~ d | year", text)
    text["year"] = pd.to_numeric(text.year, errors="coerce")
    assert_ols(fit("y ~ d | year", text), ols("y ~ d | year", df[~FEW]))


@pytest.mark.parametrize("term", ["log(pos)", "log(pos).diff()"])
def test_undefined_values(df, term):
    df["pos"], formula = df.pos.mask(FEW, 0), f"y ~ d | {term}"
    advice("set them to NaN .* subset=", formula, df)
    expected = ols(formula.replace("log", "np.log"), df[~FEW])
    assert_ols(fit(formula, df.assign(pos=df.pos.mask(FEW))), expected)
    assert_ols(fit(formula, df, subset=df.pos > 0), expected)


def test_missing_values(df):
    data = holed(df, x=7).assign(z=np.nan)
    advice("missing='drop'", "y ~ d | x", data, missing="raise")
    advice("z in 240 rows.*leave the emptiest column out", "y ~ d | x + z", data)
    assert_ols(fit("y ~ d | x", data, missing="drop"), ols("y ~ d | x", data))


def test_rare_and_unlisted_levels(df):
    df["g"] = df.g.mask(FEW, "0 rare")
    for term in ("g", "C(g, levels=['a', 'b', 'c'])"):
        formula = f"y ~ {term} | x"
        advice("subset=", formula, df)
        assert_ols(fit(formula, df, subset=df.g != "0 rare"), ols(formula, df[~FEW]))


def test_subset_and_weights(df):
    formula, ones = "y ~ d | x", 1 * ~FEW
    advice(r"\.astype\(bool\)", formula, df, subset=ones)
    assert_ols(fit(formula, df, subset=ones.astype(bool)), ols(formula, df[~FEW]))
    advice("set them to zero", formula, df, weights=2 * ones - 1)
    assert_ols(fit(formula, df, weights=ones), ols(formula, df[~FEW]))
    weights, expected = df.pos.reset_index(drop=True), fit(formula, df, weights="pos")
    advice(r"index of the data, or pass \.to_numpy\(\)", formula, df, weights=weights)
    for given in (weights.to_numpy(), weights.set_axis(df.index)):
        assert_same(fit(formula, df, weights=given), expected)


def test_containers(df):
    formula, lazy = "y ~ d | x", pl.from_pandas(df).lazy()
    advice("a frame of pandas", formula, df.to_numpy())
    assert_same(fit(formula, lazy), fit(formula, df))
    with pytest.raises(DRInferenceError, match="give the values themselves"):
        DRPLM(df.y, "d", df.x)
    arrays = DRPLM(df.y, df.d, df.x).fit(learner="ols", folds=1, method="dml")
    assert_ols(arrays, ols(formula, df))


def cube(x):
    return x**3


def test_predictions(df):
    def local(x):
        return x**3

    with pytest.raises(DRInferenceError, match=r"center\(\)"):
        fit("y ~ d | I(x - x.mean())", df).predict(df[:5])
    expected = ols("y ~ d | x", df).fittedvalues[:5]
    np.testing.assert_allclose(fit("y ~ d | center(x)", df).predict(df[:5]), expected)
    with pytest.raises(DRInferenceError, match="top level of a module"):
        pickle.loads(pickle.dumps(fit("y ~ d | local(x)", df))).predict(df)
    restored = pickle.loads(pickle.dumps(fit("y ~ d | cube(x)", df)))
    np.testing.assert_allclose(restored.predict(df), ols("y ~ d | cube(x)", df).fittedvalues)
