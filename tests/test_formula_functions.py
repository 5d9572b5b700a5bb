"""Functions see the rows of `subset` with their missing values, as in statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from ordinary import N, assert_ols, assert_same, fit, holed, ols, panel

from drinference.errors import DataError, FormulaError, IdentificationError


@pytest.fixture
def df():
    return panel()


def lag(x):
    return x.shift()


def filled(x):
    return x.fillna(0)


def absent(x):
    return x.isna()


def positive(x):
    return x > 0


def logged(x):
    return np.log(x)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ d.shift(fill_value=0) | x",
        "y ~ d | x + y.shift()",
        "y ~ d | x + lag(y) + lag(d)",
        "y ~ d + d.shift() | x + x.shift(-1)",
        "y ~ d.shift() | d",
        "y.diff() ~ d.diff() | x.diff() + y.shift(2)",
        "y ~ d | y.groupby(firm).shift()",
        "y ~ d | x + d.groupby(firm).transform('mean')",
        "y ~ d | x.groupby([firm, flag]).transform(filled) + x.groupby(by=g).cumsum()",
        "y ~ d | x.rolling(3).mean() + z.cumsum()",
        "y ~ d | np.log(pos).diff() + pos.pct_change()",
        "y ~ d | z.fillna(0) + z.isna()",
        "y ~ z.fillna(0) | z.isna()",
        "y ~ d | filled(z) + absent(z)",
        "y ~ d | np.where(z.isna(), 0, z) + pd.isna(z)",
        "y ~ d | np.nan_to_num(z) + np.isnan(z).astype(int)",
        "y ~ d | np.where(z.isna(), 0, z > 0)",
        "y ~ d | np.select([z.isna(), z > 0], [5, 1], 0)",
        "y ~ d | I(z.notna() & (z > 0)) + I(z.isna()|(z > 1))",
        "y ~ d | z.ffill() + z.fillna(z.mean()) + z.where(z.notna(), x)",
        "y ~ d | x.where(x > -1)",
        "y ~ d | I(pos / year).replace(np.inf, np.nan)",
        "y ~ g.fillna('none') | x",
        "y ~ d | C(g.fillna('none')) + flag.shift(fill_value=False)",
        "y ~ d + d:I(z - z.mean()) | z",
        "y ~ d + d:center(x) | bs(x, df=6)",
    ],
)
@pytest.mark.parametrize("some", [False, True])
def test_functions_give_what_they_give_in_statsmodels(df, formula, some):
    df = holed(df, y=11, z=7, g=13)
    subset = df.pos > 1.5 if some else None
    assert_ols(fit(formula, df, subset=subset), ols(formula, df, subset=subset))


@pytest.mark.parametrize(
    "term",
    [
        *["s(z)", "center(z)", "standardize(z)", "poly(z, 2)", "bs(z, df=5)", "cr(z, df=3)"],
        *[
            "te(cr(x, knots=[0], lower_bound=-5, upper_bound=5), cr(z, df=3))",
            "I(z > 0)",
            "I(~(z > 0))",
            "I((z > 0) & (x > 0))",
        ],
        *["I((z > 0) - (z < -1))", "I(x * (z != 0))", "C(z > 0)", "I(z > 0).astype(int)"],
        *["np.where(z > 0, 1, 0)", "np.where(z > 0, 'hi', 'lo')", "x.where(z > 0, 0)"],
        *["np.select([z < 0, z < 1], [1.5, 2.5])", "z.gt(0)", "z.between(0, 1)", "positive(z)"],
        *["np.digitize(z, [0, 1])", "np.logical_and(x > 0, z > 0)", "center(z > 0)"],
        *["z.apply(lambda v: 1.0 if v > 0 else 0.0)", "I(g == 'a')", "g.isin(['a'])", "C(g)"],
        *["g.str.contains('a')", "g.astype(str)", "pd.get_dummies(g)", "np.where(flag, x, 0)"],
        *["I([v > 0 for v in z])", "np.column_stack([z > 0, x])", "np.any([z > 0, x > 1], 0)"],
        *["g.astype('category').cat.codes", "I(~flag)", "C(year)", "I(year > 3)"],
    ],
)
@pytest.mark.parametrize("backend", [None, "numpy_nullable", "pyarrow"])
def test_a_missing_value_is_never_taken_for_a_value(df, term, backend):
    data = holed(df.astype({"flag": object}), z=7, g=7, flag=7, year=7)
    data = data.convert_dtypes(dtype_backend=backend) if backend else data
    assert_same(fit(f"y ~ d | {term}", data), fit(f"y ~ d | {term}", df[data.z.notna().tolist()]))


@pytest.mark.parametrize("term", ["I(z.shift() > 0)", "I(z > 0).shift()"])
def test_a_comparison_is_missing_in_the_row_that_it_is_moved_to(df, term):
    df = holed(df, z=7)
    df["before"] = (1.0 * (df.z > 0)).mask(df.z.isna()).shift()
    assert_same(fit(f"y ~ d | {term}", df), fit("y ~ d | before", df))
    kept = fit("y ~ d | I(z > 0).shift().fillna(0)", df)
    assert_same(kept, fit("y ~ d | before.fillna(0)", df))


@pytest.mark.parametrize(
    ("term", "value", "rows"),
    [
        *((term, -1, "1 row") for term in ["log(pos)", "sqrt(pos)", "I(pos**0.5)", "logged(pos)"]),
        *((term, -1, "1 row") for term in ["log(pos).shift()", "I(log(pos) > 1)", "pos.pow(0.5)"]),
        *((term, 0, "1 row") for term in ["log(pos)", "I(0 / pos)", "center(log(pos))"]),
        *((term, np.inf, "1 row") for term in ["I(pos > 2)", "bs(pos, df=4)", "I(0 * pos)"]),
        ("log(pos).diff()", -1, "2 rows"),
        ("log(pos).diff()", 0, "2 rows"),
        ("np.log(pos).rolling(2).mean()", 0, "2 rows"),
    ],
)
def test_an_undefined_value_is_an_error_unless_its_rows_are_dropped_anyway(df, term, value, rows):
    spoilt = df.assign(pos=df.pos.mask(np.arange(N) == 20, value))
    with pytest.raises(DataError, match=f"undefined in {rows}"):
        fit(f"y ~ d | {term}", spoilt)
    spoilt.loc[df.index[20:22], "y"] = np.nan
    expected = fit(f"y ~ d | {term}", spoilt.assign(pos=df.pos.mask(np.arange(N) == 20)))
    assert_same(fit(f"y ~ d | {term}", spoilt), expected)


def test_a_lambda_that_tests_for_missing_values_is_given_them(df):
    df = holed(df, z=7)
    ours = fit("y ~ d | z.apply(lambda v: 0 if pd.isna(v) else v)", df)
    assert_ols(ours, ols("y ~ d | z.fillna(0)", df))


def test_an_undefined_value_that_is_not_chosen_does_no_harm(df):
    expected = fit("y ~ d | v", df.assign(v=np.log(df.x.mask(df.x < 0, 1))))
    assert_same(fit("y ~ d | np.where(x > 0, log(x), 0)", df), expected)


def test_missing_raise_names_the_term_that_loses_rows(df):
    with pytest.raises(DataError, match=r"x.shift\(2\) in 2 rows"):
        fit("y ~ d | x.shift(2)", df, missing="raise")
    assert fit("y ~ d | z.fillna(0)", holed(df, z=7), missing="raise").nobs == N


def test_a_lag_is_not_a_function_of_its_own_row(df):
    stored = df.assign(before=df.x.shift())
    for learner in ("gam", "auto"):
        options = dict(learner=learner, folds=2, repeats=1)
        ours = fit("y ~ d | x + x.shift()", df, **options)
        assert_same(ours, fit("y ~ d | x + before", stored, **options))
    for term in ("d.abs()", "pd.qcut(d, 3)", "np.where(d.isna(), 0, d**2)"):
        with pytest.raises(IdentificationError, match="also among the controls"):
            fit(f"y ~ d | {term}", df)


def test_functions_see_the_frames_index(df):
    expected = fit("y ~ d | y.groupby(firm).shift()", df)
    indexed = df.set_index(["firm", "year"])
    assert_same(fit("y ~ d | y.groupby(level='firm').shift()", indexed), expected)
    assert_same(fit("y ~ d | y.groupby(firm).shift()", df.set_axis(df.year.to_numpy())), expected)


def test_a_result_is_matched_to_the_rows_by_its_index(df):
    def fresh(x):
        return pd.Series(x.to_numpy())

    for term in ("x.sort_values()", "fresh(x)"):
        assert_same(fit(f"y ~ d | {term}", df), fit("y ~ d | x", df))
    with pytest.raises(FormulaError, match="does not keep the index"):
        fit("y ~ d | fresh(x)", df.set_axis(df.index - 1000))


@pytest.mark.parametrize("size", [N, N // 2, 2 * N])
def test_subset_may_repeat_labels(df, size):
    labels = np.random.default_rng(1).choice(df.index, size)
    formula = "y ~ d | x + z.shift()"
    expected = smf.wls(formula.replace("|", "+"), df.loc[labels], weights=df.pos[labels]).fit()
    assert_ols(fit(formula, df, subset=labels, weights=df.pos), expected)
    vectors = dict(weights=df.pos[::-1], cluster=df.firm.to_numpy(), folds=df.firm % 3)
    by_name = fit(formula, df.loc[labels], weights="pos", cluster="firm", folds=df.firm[labels] % 3)
    assert_same(fit(formula, df, subset=labels, **vectors), by_name)


def test_inflation_may_be_called_inf(df):
    ours = fit("inf ~ d | inf.shift()", df.rename(columns={"y": "inf"}))
    assert_ols(ours, ols("y ~ d | y.shift()", df))


def test_subset_keeps_its_order(df):
    labels, formula = df.index[::-1], "y ~ d | x.shift(fill_value=0)"
    assert_ols(fit(formula, df, subset=labels), ols(formula, df.loc[labels]))


@pytest.mark.parametrize(
    "controls",
    [
        "z.fillna(0) + z.isna() + g.fillna('none')",
        "y.groupby(firm).shift() + x.rolling(3).mean()",
        "x.shift(-1) + z.diff() + center(x)",
    ],
)
def test_predictions_follow_the_same_rules(df, controls):
    df, formula = holed(df, z=7, g=13), f"y ~ d | {controls}"
    ours = pickle.loads(pickle.dumps(fit(formula, df)))
    np.testing.assert_allclose(ours.predict(df[50:90]), ols(formula, df).predict(df[50:90]))


def test_predictions_from_missing_and_undefined_values(df):
    result = fit("y ~ d | I(z > 0) + poly(x, 2) + log(pos)", df)
    new = df[:3].assign(z=[np.nan, 1, 1], x=[1, np.nan, 1])
    assert result.predict(new).isna().tolist() == [True, True, False]
    assert result.predict(new[1:2]).isna().all()
    with pytest.raises(DataError, match="undefined in 1 row"):
        result.predict(new.assign(pos=-1))
    with pytest.raises(FormulaError, match="depends on the other rows"):
        fit("y ~ d | z.fillna(z.mean())", holed(df, z=7)).predict(df)
