"""Seeded checks over many random inputs."""

import numpy as np
import pandas as pd
import pytest

from drinference import drplm
from drinference.errors import DRInferenceError

N = 120
DTYPES = {
    "y": ["Float64", "double[pyarrow]", object],
    "a": [bool, "boolean", "uint8", "category", "float32"],
    "x": ["Float64", object, "string"],
    "k": ["int8", "Int16", "float32", "int64[pyarrow]", object],
    "g": [object, "category", "string", "string[pyarrow]"],
    "unit": [str, "category", float, "Int64"],
}


def draw(rng):
    x, k = rng.normal(size=N), rng.integers(20, 60, N)
    a = (x + 2 * rng.normal(size=N) > 0).astype(int)
    y = a + x**2 + k / 20 + rng.normal(size=N)
    g, unit = rng.choice(["p", "q", "r"], N), rng.permutation(N) // 3
    return pd.DataFrame(dict(y=y, a=a, x=x, k=k, g=g, unit=unit))


def disguise(df, rng):
    """Return the same data in other units, dtypes, index, names and order, and the new names."""
    df = df.assign(x=df.x * 10.0 ** rng.integers(-6, 7), k=df.k + rng.integers(60))
    df = df.astype({name: kinds[rng.integers(len(kinds))] for name, kinds in DTYPES.items()})
    indexes = [
        rng.permutation(N),
        np.zeros(N),
        pd.MultiIndex.from_arrays([rng.integers(0, 3, N), rng.choice(["u", "v"], N)]),
        pd.date_range("2020", periods=N),
    ]
    pool = ["C", "I", "s", "Q", "é", "my var", "x.1", "50%", "class", "<b>", "it's", "x", "y"]
    names = dict(zip(df.columns, rng.choice(pool, df.shape[1], replace=False).tolist()))
    df = df.rename(columns=names).assign(empty=np.nan, notes=[[i] for i in range(N)])
    return df.set_axis(indexes[rng.integers(4)]).iloc[:, rng.permutation(df.shape[1])], names


@pytest.mark.parametrize("seed", range(12))
def test_the_form_of_the_data_never_changes_the_answer(seed):
    rng = np.random.default_rng(seed)
    df = draw(rng)
    formula = "`{y}` ~ `{a}` | s(`{x}`) + `{k}` + I(`{k}`**2) + `{g}`"
    keyword = ["cluster", "absorb"][seed % 2]
    options = dict(learner=["auto", "gam", "ols"][seed % 3], repeats=1)
    results = [
        drplm(formula.format(**names), data, **{keyword: names["unit"]}, **options)
        for data, names in [(df, {name: name for name in df}), disguise(df, rng)]
    ]
    np.testing.assert_allclose(results[0].params, results[1].params, rtol=1e-5)
    np.testing.assert_allclose(results[0].bse, results[1].bse, rtol=1e-5)


TERMS = [
    *["x", "k", "g", "a", "y", "unit", "1", "0", ".", "2", "nope", "`x`", "C(g)", "C(k > 40)"],
    *["s(x)", "s(x, k)", "s(x, by=g)", "s(k, k=5)", "s(g)", "s()", "log(k)", "log(x)", "I(x**2)"],
    *["poly(x, 2)", "poly(g)", "bs(x, df=4)", "C(g, Sum)", "C(g, 1)", "C()", "Q()", "(x + k)"],
]
JOINS = [" + "] * 8 + [":", "*", "/", " - ", "**", " | ", "^"]
NOISE = [*"()[]{}'\"`~|,.=#\\$;!@ \n0é", "lambda", "None", "**"]


def random_formula(rng):
    def side(first):
        pairs = (rng.choice(JOINS) + rng.choice(TERMS) for _ in range(rng.poisson(0.7)))
        return (first if rng.random() < 0.7 else rng.choice(TERMS)) + "".join(pairs)

    text = f"{'y' if rng.random() < 0.9 else rng.choice(TERMS)} ~ {side('a')} | {side('x')}"
    if rng.random() < 0.3:
        at = rng.integers(len(text))
        text = text[:at] + rng.choice(NOISE) + text[at + rng.integers(2) :]
    return str(text)


def test_a_random_formula_gives_a_fit_or_one_of_our_errors():
    rng = np.random.default_rng(0)
    df = draw(rng)
    fitted = 0
    for _ in range(400):
        formula = random_formula(rng)
        try:
            result = drplm(formula, df, learner="gam", method="dml", repeats=1)
        except DRInferenceError:
            continue
        assert np.isfinite(result.params).all() and (result.bse > 0).all(), formula
        fitted += 1
    assert fitted > 40
