"""Labels, levels and types survive the way from the user's table to the design."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ordinary import N, assert_ols, assert_same, fit, ols, panel

from drinference.errors import DataError, FormulaError

SPOILT = np.arange(N) % 20 == 0


@pytest.fixture
def df():
    return panel().reset_index(drop=True)


@pytest.mark.parametrize("junk", [".", "-", "--", "?", "NA", "n/a", "nan", ".a"])
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "formula", ["y ~ arm | x", "y ~ C(arm) | x", "y ~ I(arm == 'yes') | x", "arm ~ d | x"]
)
def test_a_placeholder_is_not_an_arm(df, junk, dtype, formula):
    spoilt = df.assign(arm=df.arm.mask(SPOILT, junk).astype(dtype))
    with pytest.raises(DataError) as error:
        fit(formula, spoilt)
    assert repr(junk) in str(error.value) and "12 rows" in str(error.value)
    assert_same(fit(formula, spoilt, subset=spoilt.arm != junk), fit(formula, df[~SPOILT]))


def test_a_placeholder_is_not_an_instrument(df):
    with pytest.raises(DataError, match="instrument arm takes '.'"):
        fit("y ~ d | x", df.assign(arm=df.arm.mask(SPOILT, ".")), instruments="arm")


def test_labels_that_are_meant(df):
    expected = fit("y ~ arm | x", df)
    dashed = df.assign(arm=df.arm.replace("no", "-"))
    assert_same(fit("y ~ C(arm, Treatment('-')) | x", dashed), expected)
    assert_same(fit("y ~ arm | x", df.assign(arm=df.arm.replace("no", "None"))), expected)
    signs = df.assign(arm=df.arm.map({"no": "+", "yes": "-"}))
    assert_same(fit("y ~ arm | x", signs), expected)
    assert_ols(fit("y ~ d:arm | arm", dashed), ols("y ~ d:arm | arm", dashed))


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("term", ["arm", "C(arm)", "I(arm == 'yes')"])
def test_a_blank_is_missing(df, blank, dtype, term):
    spoilt = df.assign(arm=df.arm.mask(SPOILT, blank).astype(dtype))
    assert_same(fit(f"y ~ {term} | x", spoilt), fit("y ~ arm | x", df[~SPOILT]))


@pytest.mark.parametrize("contrast", ["Treatment(1)", "Treatment(reference=-1)", "Sum(omit=0)"])
@pytest.mark.parametrize("dtype", [int, float, "category", str])
def test_an_absent_level_is_not_read_as_a_position(df, contrast, dtype):
    with pytest.raises(FormulaError, match="no level"):
        fit(f"y ~ C(year, {contrast}) | x", df.astype({"year": dtype}), subset=df.year > 1)


@pytest.mark.parametrize("term", ["C(year, Treatment(3))", "C(g, Treatment(1))", "C(g, Diff)"])
def test_a_level_that_is_there_and_a_position_among_words(df, term):
    formula = f"y ~ {term} | x"
    assert_ols(fit(formula, df[df.year > 1]), ols(formula, df[df.year > 1]))


def stata(df, **options):
    file = io.BytesIO()
    df.to_stata(file, write_index=False, **options)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("formula", ["y ~ year | x", "y ~ d | year", "y ~ d | I(year**2)"])
@pytest.mark.parametrize("labels", [{0: "0 or less"}, {0: "0 or less", 7: "7 or more"}])
def test_numbers_with_a_stata_label_do_not_become_dummies(df, formula, labels):
    file = stata(df, value_labels={"year": labels}).getvalue()
    labelled = pd.read_stata(io.BytesIO(file))
    with pytest.raises(DataError, match=r"'0 or less'.*convert_categoricals=False.*C\(year\)"):
        fit(formula, labelled)
    numbers = pd.read_stata(io.BytesIO(file), convert_categoricals=False)
    assert_same(fit(formula, numbers), fit(formula, df))
    assert_same(fit("y ~ C(year) | x", labelled), fit("y ~ C(year) | x", df))


@pytest.mark.parametrize("column", ["y", "x", "firm", "year"])
def test_statas_missing_values_are_missing(df, column):
    read = pd.read_stata(
        stata(df.assign(**{column: df[column].mask(SPOILT)})), convert_missing=True
    )
    formula = "y ~ d | I(x > 0) + C(year)"
    assert_same(fit(formula, read, cluster="firm"), fit(formula, df[~SPOILT], cluster="firm"))


def arrow_backed(df):
    return pd.read_parquet(io.BytesIO(df.to_parquet()), dtype_backend="pyarrow")


def chunked(df):
    return pa.concat_tables([pa.table(df[:100]), pa.table(df[100:])])


@pytest.mark.parametrize("convert", [arrow_backed, pa.table, chunked, "enum"])
@pytest.mark.parametrize("levels", [["lo", "mid", "hi"], ["3", "20", "100"]])
def test_categories_keep_their_order(df, convert, levels):
    df["size"] = pd.Categorical.from_codes(np.where(SPOILT, -1, df.index % 3), levels, ordered=True)
    enum = pl.col("size").cast(pl.String).cast(pl.Enum(levels))
    other = pl.from_pandas(df).with_columns(enum) if convert == "enum" else convert(df)
    for formula in ("y ~ size | x", f"y ~ I(size > '{levels[0]}') | x"):
        assert fit(formula, other).params.to_dict() == fit(formula, df).params.to_dict()


def test_polars_categories_are_categories_even_if_they_look_like_numbers(df):
    df["code"] = (7 - df.year).astype(str).astype("category")
    ours, expected = fit("y ~ code | x", pl.from_pandas(df)), fit("y ~ code | x", df)
    assert ours.params.to_dict() == expected.params.to_dict()


@pytest.mark.parametrize("convert", [arrow_backed, pa.table, pl.from_pandas])
def test_time_zones_are_kept(df, convert):
    when = pd.Series(pd.date_range("2020-03-01", periods=N, freq="7h", tz="America/New_York"))
    formula = "y ~ I(when.dt.hour) + C(when.dt.day_of_week) | x"
    expected = fit(formula, df.assign(when=when)[~SPOILT])
    assert_same(fit(formula, convert(df.assign(when=when.mask(SPOILT)))), expected)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, lambda f: f.astype(object), arrow_backed, pa.table, pl.from_pandas]
)
@pytest.mark.parametrize("gaps", [False, True])
def test_large_unsigned_ids_stay_apart(df, convert, gaps):
    ids = pd.array([2**63 + firm for firm in df.firm.tolist()], dtype="UInt64")
    ids[SPOILT & gaps] = pd.NA
    data, clean = convert(df.assign(firm=ids)), df.assign(firm=df.firm.mask(SPOILT & gaps))
    for formula, keywords in [
        ("y ~ d | x", {"absorb": "firm"}),
        ("y ~ d | C(firm) + x.groupby(firm).shift()", {}),
    ]:
        assert_same(fit(formula, data, **keywords), fit(formula, clean, **keywords))


def test_only_the_named_columns_of_polars_are_read():
    i = pl.int_range(60)
    df = pl.select(
        y=i % 7,
        a=(i % 2).cast(pl.String).cast(pl.Categorical),
        when=pl.from_epoch(i * 3600).dt.convert_time_zone("Asia/Tokyo"),
        id=pl.when(i > 0).then(i // 5).cast(pl.UInt64),
        unused=pl.struct(i),
    )
    assert fit("y ~ a | I(when.dt.hour)", df, cluster="id").nobs == 59
