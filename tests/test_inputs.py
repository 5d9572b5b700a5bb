"""Data as people bring them give the clean frame's numbers, or an error that names the cause."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from drinference import OptionError, datasets, drplm
from drinference.errors import DataError, FormulaError

N = 150
FORMULA = "y ~ a | x + age + I(age**2) + g"


def clean():
    rng = np.random.default_rng(0)
    x, age = rng.normal(size=N).round(3), rng.integers(20, 70, N)
    a = (x + rng.normal(size=N) > 0).astype(int)
    y = (a + np.sin(2 * x) + (age - 45) ** 2 / 300 + rng.normal(size=N)).round(3)
    g, w = rng.choice(["north", "south", "west"], N), rng.uniform(1, 3, N).round(2)
    return pd.DataFrame(dict(y=y, a=a, x=x, age=age, g=g, w=w, unit=np.arange(N) // 5))


@pytest.fixture
def df():
    return clean()


def fit(data, formula=FORMULA, **keywords):
    return drplm(formula, data, **{"learner": "ols", "repeats": 1, **keywords})


def assert_same(first, second, scale=1.0, rtol=1e-7):
    assert first.nobs == second.nobs
    np.testing.assert_allclose(first.params, scale * second.params, rtol=rtol)
    np.testing.assert_allclose(first.bse, abs(scale) * second.bse, rtol=rtol)


@pytest.mark.parametrize(
    ("column", "dtype"),
    [
        *(("age", t) for t in ["int8", "uint8", "float32", "Int64", "UInt8", "int8[pyarrow]"]),
        *(("x", t) for t in ["Float64", "double[pyarrow]", "Sparse[float]", object, "string"]),
        *(("a", t) for t in [bool, "boolean", "bool[pyarrow]", "category", "string", object]),
        *(("g", t) for t in [object, "string", "string[pyarrow]", "category"]),
    ],
)
def test_dtypes(df, column, dtype):
    assert_same(fit(df.astype({column: dtype})), fit(df))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", None])
def test_missing_values_in_every_dtype(df, backend):
    holed = df.astype({"a": bool}).astype(object)
    for row, column in enumerate(["y", "a", "x", "age", "g"]):
        holed.loc[row, column] = pd.NA
    if backend:
        holed = holed.convert_dtypes(dtype_backend=backend)
    assert_same(fit(holed), fit(df[5:]))


def test_decimals(df):
    decimals = df.x.map(lambda x: Decimal(str(x)))
    assert_same(fit(df.assign(x=decimals)), fit(df))
    assert_same(fit(df.assign(x=decimals.astype(pd.ArrowDtype(pa.decimal128(9, 3))))), fit(df))


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table, dict])
def test_other_containers(df, container):
    lists = df.to_dict("list")
    lists["age"][0] = lists["g"][1] = lists["x"][2] = None
    assert_same(fit(container(lists), cluster="unit"), fit(df[3:], cluster="unit"))


def test_a_binary_outcome_may_be_boolean_or_text(df):
    high = df.y > 1
    expected = fit(df.assign(y=high.astype(int)))
    assert_same(fit(df.assign(y=high)), expected)
    assert_same(fit(df.assign(y=np.where(high, "yes", "no"))), expected)


def test_a_labelled_treatment_is_named_with_its_level(df):
    labelled = pd.Categorical.from_codes(df.a, ["usual care", "drug", "unused"], ordered=True)
    cases = {"a[T.yes]": np.where(df.a, "yes", "no"), "a[T.drug]": labelled, "a[T.True]": df.a > 0}
    for name, values in cases.items():
        result = fit(df.assign(a=values))
        assert list(result.params.index) == [name]
        assert_same(result, fit(df))


@pytest.mark.parametrize("stray", [".", "NA", "1,5", "<0.1"])
@pytest.mark.parametrize("term", ["x", "s(x)", "I(x > 0)", "x:age", "."])
def test_stray_text_among_numbers_is_shown(df, stray, term):
    df["x"] = df.x.astype(object).mask(df.index == 4, stray)
    with pytest.raises(DataError, match=f"'x' looks numeric.* 1 row: '{stray}'"):
        fit(df, f"y ~ a | {term}")


def test_whole_numbers_as_text_may_be_amounts_or_codes(df):
    df["band"] = df.age // 20
    with pytest.raises(DataError, match=r"pd.to_numeric.*C\(band\)"):
        fit(df.astype({"band": str}), "y ~ a | band")
    spoilt = df.assign(band=df.band.astype(str).replace("3", "3+"))
    assert_same(fit(spoilt, "y ~ a | C(band)"), fit(df, "y ~ a | C(band)"))


@pytest.mark.parametrize(
    "form",
    [
        lambda d: d,
        lambda d: d.dt.date,
        lambda d: d.dt.tz_localize("UTC"),
        lambda d: d.dt.to_period("D"),
        lambda d: d.dt.strftime("%d/%m/%Y"),
        lambda d: d - d.min(),
    ],
)
def test_dates_are_categories_only_inside_c(df, form):
    df["day"] = df.age % 4
    dated = df.assign(day=form(pd.Timestamp("2020-01-01") + pd.to_timedelta(df.day, "D")))
    with pytest.raises(DataError, match=r"'day' holds dates.*C\(day\)"):
        fit(dated, "y ~ a | day")
    assert_same(fit(dated, "y ~ a | C(day)"), fit(df, "y ~ a | C(day)"))


def test_labels_lose_their_spaces(df):
    assert_same(fit(df.assign(g=df.g.mask(df.a == 1, " " + df.g + " "))), fit(df))
    spaced = fit(df.assign(g=" " + df.g), "y ~ a | I(g == ' west')")
    assert_same(spaced, fit(df, "y ~ a | I(g == 'west')"))


@pytest.mark.parametrize("twin", ["SÜD OST", "süd\xa0ost", "su\u0308d ost", "süd ost.", "ｓüd ost"])
def test_two_spellings_of_a_label_are_not_two_levels(df, twin):
    df["g"] = df.g.replace("south", "süd ost").mask(df.index == 0, twin)
    with pytest.raises(DataError, match=r"differ only in case, spacing.*C\(g\)"):
        fit(df)


@pytest.mark.parametrize("term", ["s(x)", "center(x)", "I(x > 0)", "bs(x, knots=[0])"])
def test_a_missing_value_inside_a_transform_drops_its_row(df, term):
    holed = df.assign(unused=np.nan).astype({"unit": float})
    holed.loc[0, "x"] = holed.loc[1, "unit"] = holed.loc[2, "w"] = np.nan
    keywords = dict(formula=f"y ~ a | {term}", cluster="unit", weights="w")
    result = fit(holed, **keywords)
    assert_same(result, fit(df[3:], **keywords))
    assert result.model.design.dropped == {"missing values": 3}
    with pytest.raises(DataError, match="x in 1 row"):
        fit(holed, missing="raise", **keywords)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a | big",
        "big ~ a | x",
        "y ~ a | center(big)",
        "y ~ a | np.log(zero)",
        "y ~ log(zero - 1) | x",
    ],
)
def test_values_that_are_not_finite_are_counted(df, formula):
    df = df.assign(big=df.w.mask(df.index < 3, np.inf), zero=df.age.mask(df.index < 3, 0))
    with pytest.raises(DataError, match="infinite or undefined in 3 rows"):
        fit(df, formula)


def test_vectors_are_matched_by_index(df):
    expected = fit(df, cluster="unit", weights="w")
    df.index = np.random.default_rng(0).permutation(N)
    assert_same(fit(df, cluster=df.unit.sort_index(), weights=df.w[::-1]), expected)
    assert_same(fit(df.set_index(["unit", "w"]), cluster="unit", weights="w"), expected)
    with pytest.raises(DataError, match="weights= has no value for the rows"):
        fit(df, weights=df.w.iloc[1:])
    with pytest.raises(DataError, match="repeated labels"):
        fit(df.set_axis(df.index // 2), weights=df.w)


def test_two_columns_with_one_name(df):
    assert_same(fit(pd.concat([df, df.w], axis=1)), fit(df))
    with pytest.raises(DataError, match="2 columns named 'x'"):
        fit(pd.concat([df, df.x], axis=1))


@pytest.mark.parametrize("learner", ["ols", "auto"])
def test_redundant_controls_and_rare_levels_fit(df, learner):
    expected = fit(df, learner=learner)
    df = df.assign(copy=df.x, one=1, total=df.x + df.age, only="same")
    df["g"] = pd.Categorical(df.g.mask(df.index == 0, "once"), ["unused", "once", *sorted({*df.g})])
    result = fit(df, FORMULA + " + copy + one + total + only", learner=learner)
    assert result.params["a"] == pytest.approx(expected.params["a"], abs=expected.bse["a"])


@pytest.mark.parametrize("learner", ["ols", "auto"])
def test_units(df, learner):
    def changed(**columns):
        return fit(df.assign(**columns), weights="w", learner=learner)

    expected = changed()
    assert_same(changed(age=df.age + 2000, x=df.x * 1e6, w=df.w * 1e-6), expected, rtol=1e-4)
    assert_same(changed(y=df.y + 1e9), expected, rtol=1e-4)
    assert_same(changed(y=df.y * 1e9), expected, scale=1e9, rtol=1e-4)
    assert_same(changed(a=df.a * 1e-6), expected, scale=1e6, rtol=1e-4)


def test_awkward_smooths_and_row_orders_stay_near_the_clean_fit(df):
    formula = "y ~ a | s(x) + s(age)"
    expected = fit(df, formula, learner="gam")
    for data in (
        df.assign(x=df.x.mask(df.index == df.x.idxmax(), 1e6)),
        df.assign(age=df.age.sub(45).abs() // 9),
        df.sort_values("a"),
    ):
        result = fit(data, formula, learner="gam")
        assert result.params["a"] == pytest.approx(expected.params["a"], abs=expected.bse["a"])


def test_an_identifier_is_pointed_to_absorb(df):
    with pytest.raises(DataError, match="name has 150 different values.*absorb="):
        fit(df.assign(name=[f"person {i}" for i in range(N)]), "y ~ a | x + name")


def test_the_frame_is_never_modified(df):
    def spoil(x):
        x[:] = x**2
        return x

    df.loc[0, "x"] = np.nan
    for data in (df, df.dropna()):
        before = data.copy(deep=True)
        drplm("y ~ a | spoil(x) + g", data, weights="w", absorb="unit", learner="ols")
        pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("my var", 'Q("my var")'),
        ("a|b ~ c^2", "`a|b ~ c^2`"),
        *((name, name) for name in ["größe", "年齢", "dose_µg", "C", "I", "s", "np", "log"]),
    ],
)
def test_column_names(df, name, written):
    formula = "y ~ a | s({0}) + I({0}**2) + log({0}) + np.sqrt({0}) + C(g)"
    renamed = df.rename(columns={"age": name})
    assert_same(fit(renamed, formula.format(written)), fit(df, formula.format("age")))


def test_the_callers_own_functions(df):
    def square(values):
        return values**2

    result = drplm("y ~ a | x + age + square(age) + g", df, learner="ols", repeats=1)
    assert_same(result, fit(df))


def test_no_controls_gives_the_difference_in_means(df):
    difference = df.y[df.a == 1].mean() - df.y[df.a == 0].mean()
    assert fit(df, "y ~ a | 1", folds=1, method="dml").params["a"] == pytest.approx(difference)


def test_two_thousand_terms():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(300, 2001))).add_prefix("x").rename(columns={"x0": "a"})
    formula = "y ~ a | " + " + ".join(wide.columns[1:])
    result = fit(wide.assign(y=wide.a + wide.x1 + rng.normal(size=300)), formula, learner="auto")
    assert result.params["a"] == pytest.approx(1, abs=0.25)


def test_unit_dummies_with_clusters_are_fixed_effects():
    formula = "lwage ~ union | expersq + married + C(year) + C(nr)"
    result = fit(datasets.load_wagepan(), formula, cluster="nr", folds=1, method="dml")
    assert result.params["union"] == pytest.approx(0.0800, abs=5e-5)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_a_file_with_spaces_after_its_commas(df):
    assert_same(fit(read(df.to_csv(index=False).replace(",", " , "))), fit(df))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace(",", ";"), "columns are 'y;a;x;"),
        (lambda text: text.replace(",", "\t"), r"columns are 'y\\ta"),
        (lambda text: "Survey,,,,,,\n" + text, "columns are 'Survey', 'Unnamed: 1'"),
        (lambda text: text.replace("\n", "\n,,,years,,,\n", 1), "1 row: 'years'"),
        (lambda text: text + text, "1 row: 'age'"),
    ],
)
def test_a_misread_file_shows_what_was_read(df, change, message):
    with pytest.raises((DataError, FormulaError), match=message):
        fit(read(change(df.to_csv(index=False))))


def test_decimal_commas(df):
    with pytest.raises(DataError, match="decimal="):
        fit(read(df.to_csv(index=False, sep=";", decimal=","), sep=";"))


def test_the_dot_leaves_out_a_saved_index(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.arange(200) // 100, "x": rng.normal(size=200)})
    frame["y"] = frame.a + frame.x + rng.normal(size=200)
    frame.to_csv(tmp_path / "saved.csv")
    saved, clean = (drplm("y ~ a | .", d) for d in (pd.read_csv(tmp_path / "saved.csv"), frame))
    assert saved.params["a"] == pytest.approx(clean.params["a"])
    with pytest.raises(OptionError, match="computed column"):
        drplm("y ~ a | 1", frame, absorb="log(x)")
    by_id = drplm("y ~ a | x + g", frame.assign(g=frame.index % 40), cluster="g", learner="ols")
    assert 'absorb="g"' in str(by_id)
