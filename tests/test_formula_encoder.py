"""New rows are coded as the fitted rows were, also after pickling."""

import pickle

import numpy as np
import pandas as pd
import patsy
import pytest

from drinference.errors import DataError, FormulaError
from drinference.specification import build_design, design_from_arrays

N = 90


@pytest.fixture
def df():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(N, 4)), columns=["y", "a", "x", "z"])
    frame = frame.assign(g=rng.choice(["p", "q", "r"], N), unit=rng.permutation(N) // 3)
    return frame.set_index(frame.index + 100)


def build(formula, data, **keywords):
    return build_design(formula, data, env=patsy.EvalEnvironment.capture(1), **keywords)


@pytest.mark.parametrize(
    "controls",
    [
        "s(x, by=g) + np.exp(z)",
        "center(x) + standardize(z) + poly(x, 3) + C(g, Helmert)",
        "bs(x, df=5) + cr(z, df=4) + g",
        "g + pd.cut(x, [-9, 0, 1, 9]) + I(z > 0) + C(unit)",
    ],
)
def test_a_few_rows_are_coded_as_in_the_fit(df, controls):
    design, encoder = build(f"y ~ a + a:g | {controls}", df, absorb="unit")
    for rows in ([7], [40, 2, 11]):
        new = pickle.loads(pickle.dumps(encoder)).encode(df.iloc[rows].drop(columns="y"))
        np.testing.assert_allclose(new.controls, design.controls.values[rows], atol=1e-12)
        np.testing.assert_array_equal(new.treatments, design.treatments.values[rows])
        np.testing.assert_array_equal(new.absorb[0].codes, design.absorb[0].codes[rows])
        assert new.index.equals(df.index[rows])


def test_incomplete_rows_are_marked(df):
    encoder = build("y ~ a | x + g", df)[1]
    new = encoder.encode({"a": 1, "x": [0.5, None, 2], "g": ["r", "p", None]})
    assert new.complete.tolist() == [True, False, False]
    assert new.controls.tolist() == [
        [0.5, *(each.name == "g[T.r]" for each in encoder.controls[1:])]
    ]
    assert encoder.encode({"a": 1, "x": np.nan, "g": "p"}).controls.shape == (0, 3)


def test_dtypes_may_differ_from_the_fit(df):
    encoder = build("y ~ a | x + unit", df.astype({"unit": "category"}))[1]
    new = encoder.encode(pd.DataFrame({"a": [True], "x": ["2"], "unit": [1.0]}))
    assert new.treatments.tolist() == [[1]]
    dummies = [each.name == "unit[T.1]" for each in encoder.controls[1:]]
    assert new.controls.tolist() == [[2, *dummies]] and sum(dummies) == 1
    assert new.absorbed.toarray().tolist() == [dummies]


@pytest.mark.parametrize("spline", ["bs(x, df=5)", "cr(x, df=4)"])
def test_splines_go_on_as_straight_lines(df, spline):
    encoder = build(f"y ~ a | {spline}", df)[1]
    values = encoder.encode({"a": 0, "x": df.x.max() + np.array([-1e-4, 0, 1, 2])}).controls
    np.testing.assert_allclose(values[3] - values[2], values[2] - values[1], atol=1e-9)
    np.testing.assert_allclose(values[2] - values[1], (values[1] - values[0]) * 1e4, atol=1e-3)


def test_what_cannot_be_coded_is_named(df):
    encoder = build("y ~ a | g + x", df, absorb="unit")[1]
    with pytest.raises(DataError, match="g has the level 'new'"):
        encoder.encode(df.assign(g="new"))
    with pytest.raises(DataError, match="unit has the level 77"):
        encoder.encode(df.assign(unit=77))
    with pytest.raises(DataError, match="x must be numeric"):
        encoder.encode(df.assign(x="high"))
    with pytest.raises(FormulaError, match="no column 'x'"):
        encoder.encode(df.drop(columns="x"))


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x > np.median(x))", "pd.qcut(x, 3)"])
def test_a_term_that_depends_on_other_rows_is_not_recomputed(df, term):
    with pytest.raises(FormulaError, match="depends on the other rows"):
        build(f"y ~ a | {term}", df)[1].encode(df.head())


def test_a_local_function_does_not_stop_pickling(df):
    def cube(x):
        return x**3

    encoder = build("y ~ a | cube(x)", df)[1]
    restored = pickle.loads(pickle.dumps(encoder))
    assert encoder.encode({"a": 0, "x": 2}).controls.tolist() == [[8]]
    assert restored.index.equals(df.index)
    with pytest.raises(FormulaError, match=r"cube\(x\) calls a function that did not survive"):
        restored.encode(df)


def test_no_column_is_kept(df):
    saved = pickle.dumps(build("y ~ a | bs(x, df=4) + cr(z, df=3) + np.exp(x)", df)[1])
    assert not any(df[name].to_numpy()[:2].tobytes() in saved for name in "yaxz")


def test_align_cuts_a_vector_to_the_rows_used(df):
    used = df.x > -1
    encoder = build("y ~ a | x", df, subset=used)[1]
    assert encoder.index.equals(df.index[used])
    for vector in (df.unit.tolist(), df.unit[::-1], df.unit[used]):
        np.testing.assert_array_equal(encoder.align(vector, "folds"), df.unit[used])
    with pytest.raises(DataError, match="folds has 3 values"):
        encoder.align([1, 2, 3], "folds")


def test_an_array_holds_the_treatments_and_then_the_controls(df):
    encoder = design_from_arrays(df.y, df.a, df[["x", "z"]].to_numpy())[1]
    new = encoder.encode(np.array([[1.0, 2, 3]]))
    assert (new.treatments.tolist(), new.controls.tolist()) == ([[1]], [[2, 3]])
    with pytest.raises(DataError, match="need 3 columns"):
        encoder.encode(np.ones((4, 2)))
