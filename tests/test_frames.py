"""Lazy frames give pandas' results, and are read only in the columns that a call uses."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from ordinary import assert_same, fit, holed, panel

from drinference import DataError, FormulaError, OptionError

LAZY = {
    "polars": lambda df: pl.from_pandas(df).lazy(),
    "dask": lambda df: dd.from_pandas(df, npartitions=3),
    "duckdb": lambda df: duckdb.from_arrow(pa.Table.from_pandas(df)),
}


@pytest.fixture
def df():
    return holed(panel(), x=17, g=23).reset_index(drop=True).rename(columns={"z": "my z"})


@pytest.mark.parametrize("lazy", LAZY.values(), ids=LAZY)
@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("y ~ d | x + g + flag + `my z`", {"cluster": "firm", "weights": "pos"}),
        ("y ~ arm | .", {"absorb": "firm[year]"}),
        ("y ~ lag(d) | log(pos)", {"time": "year", "unit": "firm"}),
        ("y ~ d | x", {"instruments": "Q('my z')", "subset": np.arange(240) % 7 > 0}),
    ],
)
def test_a_lazy_frame_is_read_as_pandas_is(df, lazy, formula, keywords):
    res, expected = (fit(formula, data, **keywords) for data in (lazy(df), df))
    assert_same(res, expected)
    assert_allclose(res.predict(lazy(df)), expected.predict(df))
    assert_same(res.fit(cluster="g:year"), expected.fit(cluster="g:year"))


def test_only_the_columns_used_are_computed(df):
    lazy = pl.from_pandas(df).lazy().with_columns(x2=pl.col("g").cast(pl.Int8))
    assert_same(fit("y ~ d | x", lazy), fit("y ~ d | x", df))
    with pytest.raises(Exception, match="conversion from"):
        fit("y ~ d | x2", lazy)
    with pytest.raises(FormulaError, match="Did you mean year"):
        fit("y ~ d | yaer", lazy)
    name = "pos"  # noqa: F841
    with pytest.raises(DataError, match="does not spell its name out"):
        fit("y ~ d | Q(name)", lazy)


@pytest.mark.parametrize("subset", [pl.col("x") > -1, lambda data: pl.col("x") > -1])
def test_a_polars_expression_picks_the_rows(df, subset):
    expected = fit("y ~ d | .", df, subset=df.x > -1, cluster=df.firm.to_numpy())
    for data in pl.from_pandas(df), pl.from_pandas(df).lazy():
        assert_same(fit("y ~ d | .", data, subset=subset, cluster=df.firm.to_numpy()), expected)
    for data in df, pa.Table.from_pandas(df):
        with pytest.raises(OptionError, match=r"pl.col\(\) for a polars one"):
            fit("y ~ d | x", data, subset=subset)


@pytest.mark.skipif(not hasattr(pd, "col"), reason="pandas has col() from version 3")
def test_a_pandas_expression_picks_the_rows(df):
    res = fit("y ~ d | x", df, subset=pd.col("year") > 3)
    assert_same(res, fit("y ~ d | x", df[df.year > 3]))
