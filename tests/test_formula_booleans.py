"""Booleans are coded as patsy codes them."""

import numpy as np
import patsy
import pytest
from ordinary import assert_ols, assert_same, fit, ols, panel

from drinference.specification import build_design


@pytest.fixture
def df():
    # A control's reference is its commonest level, which here is patsy's too.
    return panel().assign(other=lambda f: f.pos > 3, g=lambda f: f.g.mask(f.year < 2, "a"))


@pytest.mark.parametrize(
    "formula",
    [
        *["y ~ d | flag/x", "y ~ d | I(z > 0):x", "y ~ d | flag:other", "y ~ d | flag:g:x"],
        *["y ~ d | I(flag):x", "y ~ d | x + g:flag", "y ~ d | z.gt(0):x + I(flag & other):z"],
        *["y ~ d:flag | flag + x", "y ~ d + d:flag | flag", "y ~ flag*other | x"],
        *["y ~ flag:x | x", "y ~ flag:g | g", "y ~ d:I(z > 0) | I(z > 0)", "y ~ flag:other | x"],
    ],
)
@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]", object])
def test_columns_and_names_are_those_of_statsmodels(df, formula, dtype):
    ours, theirs = fit(formula, df.astype({"flag": dtype, "other": dtype})), ols(formula, df)
    assert_ols(ours, theirs)
    names = {"Intercept", *ours.params.index, *ours.model.design.controls.names}
    assert names == set(theirs.params.index)
    np.testing.assert_allclose(ours.predict(df[:1]), theirs.fittedvalues[:1])


def test_a_boolean_in_an_instrument(df):
    df["v"] = df.d + df.z
    ours = fit("y ~ d:flag | flag + x", df, instruments="v:flag")
    assert_same(ours, fit("y ~ d:C(flag) | C(flag) + x", df, instruments="v:C(flag)"))


@pytest.mark.parametrize(
    ("formula", "absorb"),
    [
        ("y ~ treated:post | x", ["firm", "year"]),
        ("y ~ treated:post | x + C(year)", "firm"),
        ("y ~ treated:post | C(firm) + C(year)", None),
        ("y ~ treated:post | treated + post", None),
        ("y ~ treated:C(year) | x", ["firm", "year"]),
        ("y ~ flag + flag:center(x) | s(x)", None),
        ("y ~ d | s(flag)", None),
        ("y ~ d | s(x, by=flag)", None),
    ],
)
def test_booleans_that_act_as_zeros_and_ones(df, formula, absorb):
    df = df.assign(treated=df.firm < 15, post=df.year > 3)
    numbers = df.astype({"treated": int, "post": int, "flag": int})
    assert_same(*(fit(formula, data, absorb=absorb, learner="gam") for data in (df, numbers)))


def test_a_difference_in_differences_has_one_column(df):
    df = df.assign(treated=df.firm < 15, post=df.year > 3)
    ours = fit("y ~ treated:post | x", df, absorb=["firm", "year"])
    expected = ols("y ~ I(1 * treated * post) + x + C(firm) + C(year)", df)
    name = "treated[T.True]:post[T.True]"
    assert ours.params.to_dict() == {name: pytest.approx(expected.params["I(1 * treated * post)"])}


def test_patsy_builds_no_matrix_of_a_plain_factors_levels(df, monkeypatch):
    sizes, original = [], patsy.ContrastMatrix.__init__

    def record(self, matrix, suffixes):
        sizes.append(len(matrix))
        original(self, matrix, suffixes)

    monkeypatch.setattr(patsy.ContrastMatrix, "__init__", record)
    design, _ = build_design("y ~ d | C(firm)/x", df, env=patsy.EvalEnvironment([]))
    assert len(design.control_names) == 59
    assert set(sizes) == {2}
