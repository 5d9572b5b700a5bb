"""What formulas expand to, and the design that they give."""

import numpy as np
import pandas as pd
import patsy
import pytest

from drinference.errors import DataError, FormulaError, OptionError
from drinference.specification import build_design, design_from_arrays

N = 120


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 5)), columns=["y", "a", "x", "z", "v"])
    return frame.assign(
        pos=rng.uniform(1, 5, N),
        d=rng.integers(0, 2, N),
        # A control's reference is its commonest level, which here is patsy's too.
        k=rng.choice([1, 2, 3], N, p=[0.55, 0.3, 0.15]),
        g=rng.choice(["p", "q", "r"], N, p=[0.45, 0.3, 0.25]),
        h=rng.choice(["no", "yes"], N, p=[0.6, 0.4]),
        unit=np.arange(N) // 4,
    )


def design(formula, data, **keywords):
    return build_design(formula, data, env=patsy.EvalEnvironment.capture(1), **keywords)[0]


def columns(block):
    return dict(zip(block.names, block.values.T))


@pytest.mark.parametrize(
    ("treatments", "controls"),
    [
        ("a", "x + z + x:z + I(x**2) + np.log(pos)"),
        ("g", "x*h + C(k)"),
        ("h + h:g", "g"),
        ("a + a:g", "g + x:g"),
        ("a:C(k)", "C(k) + g:h"),
        ("C(g, Treatment('q'))", "C(k, Sum) + C(h, levels=['yes', 'no'])"),
        ("I(a > 0)", "(x + z + v)**2 - x:z + g/pos"),
        ("a", "bs(x, df=5) + cr(z, df=3) + center(v) + standardize(pos) + C(k, Poly)"),
    ],
)
def test_columns_and_names_are_patsys(df, treatments, controls):
    ours = design(f"y ~ {treatments} | {controls}", df)
    found = columns(ours.treatments) | columns(ours.controls)
    expected = patsy.dmatrix(f"{treatments} + {controls}", df, return_type="dataframe")
    assert set(found) == set(expected.columns) - {"Intercept"}
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-12)


def test_the_design_is_its_own_fortran_ordered_copy(df):
    data = {name: df[name].to_numpy() for name in df}
    ours = design("y ~ a | x + I(0 * z) + v", data, weights="pos")
    assert ours.controls.names == ("x", "v")
    assert ours.controls.values.flags.f_contiguous
    arrays = ours.y, ours.treatments.values, ours.controls.values, ours.weights
    assert not any(np.shares_memory(a, given) for a in arrays for given in data.values())


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ("x + I(x**2) + I(z**2)", {"I(x ** 2)": ["x"]}),
        ("x*z + x:v", {"x:z": ["x", "z"]}),
        ("x + log(pos) + x:log(pos)", {"x:log(pos)": ["x", "log(pos)"]}),
        ("x + z + I(x**2) + I(x**2):z", {"I(x ** 2)": ["x"], "I(x ** 2):z": ["x", "z"]}),
        ("C(k) + log(k)", {"log(k)": ["C(k)[T.2]", "C(k)[T.3]"]}),
        ("x*g", {"x:g[T.q]": ["x", "g[T.q]"], "x:g[T.r]": ["x", "g[T.r]"]}),
    ],
)
def test_parents(df, controls, expected):
    c = design(f"y ~ a | {controls}", df).controls
    assert {n: [c.names[j] for j in p] for n, p in zip(c.names, c.parents) if p} == expected


def test_smooths_point_at_their_columns(df):
    size = 7  # noqa: F841
    c = design("y ~ a | x + s(x, k=size) + s(x, z) + s(v, by=g) + s(z, by=d)", df).controls
    found = [([c.names[j] for j in s.columns + s.by], s.k, s.by_factor) for s in c.smooths]
    assert found == [
        (["x"], 7, False),
        (["x", "z"], None, False),
        (["v", "g[T.q]", "g[T.r]"], None, True),
        (["z", "d"], None, False),
    ]
    assert c.names == ("x", "z", "v", "g[T.q]", "g[T.r]", "v:g[T.q]", "v:g[T.r]", "d", "z:d")


@pytest.mark.parametrize(
    ("formula", "base", "source"),
    [
        ("y ~ a + a:x | s(x)", ("a",), (0, 0)),
        ("y ~ a*x | x", ("a",), (0, 0)),
        ("y ~ a + a:I(x - 1) | x", ("a",), (0, 0)),
        ("y ~ a:g | g", ("a",), (0, 0, 0)),
        ("y ~ g + g:x | x", ("g[T.q]", "g[T.r]"), (0, 1, 0, 1)),
        ("y ~ a*x | z", ("a", "x", "a:x"), (0, 1, 2)),
        ("y ~ a + a:x | I(x > 0)", ("a", "a:x"), (0, 1)),
    ],
)
def test_a_control_in_a_treatment_is_its_modifier(df, formula, base, source):
    t = design(formula, df).treatments
    assert (t.base_names, t.source) == (base, source)
    modifier = 1 if t.modifier is None else t.modifier
    np.testing.assert_array_equal(t.base[:, t.source] * modifier, t.values)


def test_instruments_are_coded_like_treatments(df):
    z = design("y ~ a + a:x | x", df, instruments="z + z:x").instruments
    assert (z.names, z.base_names) == (("z", "z:x"), ("z",))
    with pytest.raises(OptionError, match="one column for each treatment"):
        design("y ~ a + v | x", df, instruments="z")


def test_dot_is_every_column_with_no_other_role(df):
    formula = "y ~ a + a:x | . - g - h + C(k) + I(v**2)"
    c = design(formula, df, weights="pos", cluster=df.unit, instruments="z + z:x").controls
    assert c.names == ("x", "v", "d", "C(k)[T.2]", "C(k)[T.3]", "I(v ** 2)")


def test_functions_that_r_users_expect(df):
    log = None  # noqa: F841
    df = df.assign(**{"my var": df.v, "educ.years": df.z**3})
    formula = "y ~ a | log(pos) + sqrt(pos) + exp(x) + `my var` + I(2*educ.years) + factor(d)"
    expected = [np.log(df.pos), df.pos**0.5, np.exp(df.x), df.v, 2 * df.z**3, df.d]
    np.testing.assert_allclose(design(formula, df).controls.values.T, expected)


def test_poly_is_orthonormal_as_in_r():
    data = {"y": np.arange(10.0) % 3, "a": np.arange(10.0) % 2, "x": np.arange(2001, 2011)}
    t = np.arange(10) - 4.5
    expected = [t / np.sqrt(82.5), (t**2 - 8.25) / np.sqrt(528)]
    np.testing.assert_allclose(design("y ~ a | poly(x, 2)", data).controls.values.T, expected)


def test_logic_and_arithmetic_do_not_depend_on_dtype(df):
    formula = "y ~ a | I((x > 0) + (z > 0)) + I(d | (x > 0)) + I(~d) + I(d + d)"
    expected = [1 * (df.x > 0) + (df.z > 0), (df.d == 1) | (df.x > 0), 1 - df.d, 2 * df.d]
    for dtype in (int, bool, float):
        values = design(formula, df.astype({"d": dtype})).controls.values
        np.testing.assert_array_equal(values.T, expected)


def test_text_is_text_inside_an_expression(df):
    score = {"p": 1, "q": 2, "r": 5}
    ours = design("y ~ g.map(score) | I(h == 'yes')", df)
    np.testing.assert_array_equal(ours.treatments.values[:, 0], df.g.map(score))
    np.testing.assert_array_equal(ours.controls.values[:, 0], df.h == "yes")


def test_a_vector_of_the_callers_is_cut_to_the_rows_used(df):
    outside = df.pop("z")[::-1]
    ours = design("y ~ a | outside", df, subset=df.x > 0)
    np.testing.assert_array_equal(ours.controls.values[:, 0], outside.sort_index()[df.x > 0])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x)", "y ~ a | s(x)"),
        ("y ~ s(a, v) | x", "s(dose, k=6)"),
        ("a | x", "no outcome"),
        ("y ~ 1 | x", "no treatment"),
        ("y + z ~ a | x", "one outcome"),
        ("y ~ a | x^2", "I(x**2)"),
        ("y ~ a | I(x^2)", "I(x**2)"),
        ("y ~ a | x**2", "I(x**2)"),
        ("y ~ a | 2*x", "inside I()"),
        ("y ~ a | x - 1", "always has a constant"),
        ("y ~ a | x - z", "I(x - z)"),
        ("y ~ a | . - zz", "not there"),
        ("y ~ a | log(x", "cannot be read"),
        ("y ~ a | my var", "backticks"),
        ("y ~ a | poss", "Did you mean pos?"),
        ("y ~ a | log(POS)", "Did you mean pos?"),
        ("y ~ a | lg(pos)", "lg()"),
        ("y ~ a | log(g)", "g holds labels"),
        ("y ~ a | x.mean()", "one value for each"),
        ("y ~ a | s(g)", "numeric"),
        ("y ~ a | s(x, k=2)", "from 3 to"),
        ("y ~ a | s(x, k=4.5)", "whole number"),
        ("y ~ a | s(x, bs='cr')", "The forms are"),
        ("y ~ a | s(x):g", "by=g"),
        ("y ~ a | I(s(x))", "term of its own"),
        ("y ~ C(g, Treatment('t')) | x", "'p', 'q', 'r'"),
        ("y ~ a + a:x | z", "Add x to the controls"),
        ("y ~ a:g | z", "Add g to the controls"),
    ],
)
def test_errors_give_the_fix(df, formula, message):
    with pytest.raises(FormulaError) as error:
        design(formula, df)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("formula", "marked"),
    [
        ("y ~ a | x | z", "|"),
        ("y ~ a | x + (1 | g)", "|"),
        ("y ~ a + (1 | g)", "|"),
        ("y ~ a | x ~ z", "~"),
        ("y ~ . | x", "."),
    ],
)
def test_errors_point_at_the_text(df, formula, marked):
    with pytest.raises(FormulaError) as error:
        design(formula, df)
    text, carets = str(error.value).splitlines()[-2:]
    assert text[carets.index("^") : carets.rindex("^") + 1] == marked


def test_singletons_are_dropped_until_none_is_left(df):
    df["time"] = np.arange(N) % 4
    # Row 0 is alone in its period, which leaves row 1 alone in its unit.
    df.loc[[0, 1], "unit"], df.loc[0, "time"] = -1, 9
    ours = design("y ~ a | center(x)", df, absorb=["unit", "time"])
    assert (ours.dropped, ours.rows[0], ours.fold_units.name) == ({"singletons": 2}, 2, "unit")
    assert [factor.count for factor in ours.absorb] == [30, 4]
    np.testing.assert_allclose(ours.controls.values[:, 0], (df.x - df.x.mean())[2:])


def test_a_factor_nested_in_the_clusters_is_absorbed(df):
    df = df.assign(region=df.unit // 3, name="u" + df.unit.astype(str))
    for term, cluster in [("C(unit)", "unit"), ("name", "unit"), ("C(unit)", "region")]:
        ours = design(f"y ~ a | {term} + x", df, cluster=cluster)
        assert ours.controls.names == ("x",)
        assert ours.absorbed.terms == (term,) * 29
    assert design("y ~ a | C(unit % 3)", df, cluster="unit").absorbed.names == ()


def test_groups_are_numbered_as_they_appear(df):
    for labels in (-df.unit, df.unit.astype(str), df.unit + 2**60, df.unit.astype("category")):
        np.testing.assert_array_equal(
            design("y ~ a | x", df, cluster=labels).fold_units.codes, df.unit
        )


def test_weights(df):
    weights = df.pos.mask(df.index < 3, 0).mask(df.index == 5)
    ours = design("y ~ a | x", df, weights=weights)
    assert ours.dropped == {"missing values": 1, "zero weight": 3}
    np.testing.assert_allclose(ours.weights, weights[ours.rows] / weights[ours.rows].mean())
    with pytest.raises(DataError, match="'x' are negative"):
        design("y ~ a | z", df, weights="x")


def test_subset_is_a_mask_or_labels(df):
    df.index += 1000
    mask = df.x > 0
    for subset in (mask, mask[::-1], mask.tolist(), mask.astype("boolean"), df.index[mask]):
        ours = design("y ~ a | x", df, subset=subset)
        np.testing.assert_array_equal(ours.rows, np.flatnonzero(mask))
        assert (ours.n_given, ours.dropped) == (N, {})
    for subset in ("x > 0", 1 * mask, [1, 2]):
        with pytest.raises(OptionError, match="boolean mask"):
            design("y ~ a | x", df, subset=subset)


def test_arrays_give_the_design_of_the_formula(df):
    df.loc[3, "x"] = np.nan
    expected = design("y ~ a | x + g", df, absorb="unit", instruments="z", weights="pos")
    controls = df[["x", "g"]].assign(const=1.0)[::-1]
    ours, _ = design_from_arrays(
        df.y, df.a, controls, absorb=df.unit, instruments=df.z, weights=df.pos.to_numpy()
    )
    assert ours.controls.names == expected.controls.names
    np.testing.assert_array_equal(ours.controls.values, expected.controls.values)
    np.testing.assert_array_equal(ours.instruments.values, expected.instruments.values)
    np.testing.assert_array_equal(ours.weights, expected.weights)


def test_arrays_with_no_names(df):
    values = df[["y", "a", "x", "z"]].to_numpy()
    ours, _ = design_from_arrays(values[:, :1], values[:, 1].tolist(), values[:, 2:])
    assert (ours.outcome_name, *ours.treatments.names, *ours.controls.names) == (
        "y",
        "a",
        "x1",
        "x2",
    )
    assert design_from_arrays(df.y, df.a, None)[0].controls.values.shape == (N, 0)
    with pytest.raises(DataError, match="119 values"):
        design_from_arrays(values[:, 0], values[1:, 1], None)
