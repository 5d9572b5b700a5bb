"""Results beside OLS in the table packages that people use for papers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from maketables import ETable
from stargazer.stargazer import Stargazer
from statsmodels.iolib.summary2 import summary_col

from drinference import datasets, drplm


@pytest.fixture(scope="module", params=[{}, {"cluster": "firm"}, {"instruments": "z"}])
def models(request):
    rng = np.random.default_rng(5)
    x, z, shock, noise = rng.normal(size=(4, 250))
    df = pd.DataFrame({"x": x, "z": z, "training": x**2 + z + shock, "firm": np.arange(250) % 50})
    df["wage"] = df.training + x**2 + noise
    ours = drplm("wage ~ training | s(x)", df, learner="gam", **request.param)
    return [smf.ols("wage ~ training + x", df).fit(), ours]


def assert_shows_both(text, models):
    for model in models:
        assert f"{model.params['training']:.3f}" in text
        assert f"({model.bse['training']:.3f})" in text
    assert "wage" in text
    assert text.count("250") >= 2


def test_summary_col(models):
    info = {"N": lambda model: f"{model.nobs:.0f}", "AIC": lambda model: f"{model.aic:.0f}"}
    table = summary_col(models, float_format="%.3f", stars=True, info_dict=info)
    assert_shows_both(table.as_text(), models)
    assert_shows_both(table.as_latex(), models)
    ours = table.tables[0].iloc[:, 1]
    assert ours["training"].endswith("***")
    assert ours["x"] == ours["R-squared"] == ours["AIC"] == ""


def test_stargazer(models):
    table = Stargazer(models)
    assert_shows_both(table.render_html(), models)
    assert_shows_both(table.render_latex(), models)
    table.show_confidence_intervals(True)
    low, high = models[1].conf_int().loc["training"]
    assert f"({low:.3f} , {high:.3f})" in table.render_html()


def test_maketables(models):
    table = ETable(models, coef_fmt="b:.3f \n (se:.3f)")
    assert_shows_both(table.make(type="tex"), models)
    assert_shows_both(table.make(type="gt").as_raw_html(), models)
    assert models[1].params.index.name is None


def test_maketables_shows_the_design_with_no_rows_added():
    df = datasets.load_wagepan()
    controls = ["1", "married", "married + hours"]
    fits = [drplm(f"lwage ~ union | {each}", df, absorb=["nr", "year"]) for each in controls]
    fits.append(drplm("lwage ~ union | educ", df, absorb="south:year", cluster=False))
    rows = {label[-1]: row.tolist() for label, row in ETable(fits).df.iterrows()}
    assert rows["nr"] == ["x", "x", "x", "-"] and rows["south×year"] == ["-", "-", "-", "x"]
    assert rows["Controls"] == ["-", "married", "married, hours", "educ"]
    assert rows["S.E. type"] == ["by: nr"] * 3 + ["robust"]
    assert rows["Clusters"] == ["545"] * 3 + ["-"]


@pytest.mark.parametrize("asked", [{"estimand": "ate"}, {"family": "binomial"}])
def test_each_estimand_goes_into_each_table(asked):
    res = drplm("death ~ qsmk | age + sex", datasets.load_nhefs(), **asked)
    tables = summary_col([res], float_format="%.3f"), Stargazer([res]).render_latex()
    for table in *tables, ETable([res], coef_fmt="b:.3f").make(type="tex"):
        assert f"{res.params['qsmk']:.3f}" in str(table)
