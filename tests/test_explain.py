"""Why the estimate differs from OLS, and what the summary and the checks say of it."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import wooldridge
from matplotlib import pyplot
from numpy.testing import assert_allclose

from drinference import OptionError, datasets, drplm
from drinference.simulation import draw_sample

matplotlib.use("agg")
FORMULA = "y ~ a | x0 + x1 + x2 + log(pos) + g"
PLANTED = {
    "x1": lambda f: f.x1**2,
    "x2": lambda f: 2.0 * (f.x2 > 0.5),
    "log(pos)": lambda f: 1.5 * abs(np.log(f.pos)),
    "x0 × x2": lambda f: f.x0 * f.x2,
    "x1 × g": lambda f: 1.5 * f.x1 * (f.g == "b"),
}


def sample(seed, shape, n=1000):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("x")
    df = df.assign(pos=rng.lognormal(size=n), g=rng.choice(list("abc"), n), unit=np.arange(n) // 10)
    df["a"] = df.x0 + shape(df) + rng.normal(size=n)
    return df.assign(y=df.a + df.x0 + shape(df) + rng.normal(size=n), w=1 + df.index % 3)


def words(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_shape_is_named(name, seed):
    df = sample(seed, PLANTED[name])
    found = drplm(FORMULA, df).explain()
    assert found.parts.index[0] == name and found.beyond_chance
    assert found.parts.change.sum() == pytest.approx(found.estimate - found.ols)
    assert smf.ols(found.formula, df).fit().params["a"] == pytest.approx(found.formula_estimate)
    assert abs(found.formula_estimate - found.estimate) < 0.6 * abs(found.gap)


def test_the_parts_are_gelbachs():
    df = sample(0, lambda f: f.x1**2 + f.x0 * f.x2)
    found = drplm(FORMULA, df, weights="w", absorb="unit", learner="boosting", repeats=1).explain()
    long = smf.wls(found.formula, df, weights=df.w).fit()
    part = long.params["x0:x2"] * df.x0 * df.x2
    short = smf.wls(
        "part ~ a + x0 + x1 + x2 + np.log(pos) + g + C(unit)", df.assign(part=part), weights=df.w
    )
    assert found.parts.change["x0 × x2"] == pytest.approx(-short.fit().params["a"])


def test_a_gap_that_is_chance_is_called_so():
    found = [drplm(FORMULA, sample(seed, lambda f: f.x1, 500)).explain() for seed in range(30)]
    assert sum(each.beyond_chance for each in found) <= 3
    assert all("more than chance" not in words(f) for f in found if not f.beyond_chance)


def test_income_on_the_savings_data():
    found = drplm("nettfa ~ e401k | inc + age + fsize + marr", datasets.load_401ksubs()).explain()
    assert "mainly from a curve in inc" in words(found)
    ax = found.plot()
    assert_allclose([bar.get_width() for bar in ax.patches], found.parts.change)
    pyplot.close("all")


def test_codes_are_a_cause():
    df = sample(0, lambda f: np.random.default_rng(1).normal(size=100)[f.unit])
    found = drplm("y ~ a | x0 + unit", df).explain()
    assert found.parts.kind.iloc[0] == "codes"
    assert smf.ols(found.formula, df).fit().params["a"] == pytest.approx(found.formula_estimate)


def test_a_large_standard_error_is_explained():
    df = sample(0, lambda f: 10 * f.x1**2)
    df["y"] -= 10 * df.x1**2
    found = drplm(FORMULA, df).explain()
    assert found.error_ratio > 10
    assert "of the variation that straight lines leave, above all through x1" in words(found)
    with pytest.raises(OptionError, match="compare"):
        drplm("y ~ a | x0", df, instruments="x1").explain()


def test_the_summary_has_ols_the_controls_and_any_alarm():
    df = sample(1, PLANTED["x1"])
    res, ols = drplm("y ~ a | x0 + s(x1)", df), smf.ols("y ~ a + x0 + x1", df).fit()
    assert f"{ols.params['a']:.4f}" in res.summary().tables[4].as_text()
    assert "Controls: x0, s(x1)." in words(res) and "Attention" not in words(res)
    spoilt = drplm("y ~ a | x0 + s(x1)", df.assign(y=df.y.mask(df.index == 7, 500)))
    assert "Attention: Leaving out row 7" in words(spoilt)
    assert "<strong>Attention:</strong>" in spoilt.summary().as_html()


def test_what_trees_leave_in_common_is_reported():
    draw = draw_sample("curved", 1000)
    trees = drplm(draw.formula, draw.frame(), learner="boosting", method="dml", repeats=1)
    found = trees.diagnostics()
    mended = trees.params["a"] + found.leftover["shift"]["a"]
    assert ("leftover", "a") in found.flags.index
    assert abs(mended - drplm(draw.formula, draw.frame()).params["a"]) < trees.bse["a"]
    assert 'learner="auto"' in words(trees)


def test_the_quick_start_raises_no_alarm():
    controls = "sex + race + education + exercise + active + age + smokeintensity + smokeyrs + wt71"
    for options in {}, {"learner": "boosting", "repeats": 1}:
        res = drplm(f"wt82_71 ~ qsmk | {controls}", datasets.load_nhefs(), **options)
        assert res.diagnostics().flags.empty


def test_no_cause_is_named_while_most_of_the_gap_is_left():
    formula = "lrprice ~ y81*nearinc | age + rooms + baths + lintst + lland + larea"
    found = drplm(formula, wooldridge.data("kielmc")).explain("y81:nearinc")
    assert found.parts.change["everything else"] / found.gap > 0.8
    assert "mainly" not in words(found)
