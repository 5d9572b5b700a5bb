"""Conley's standard errors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics.pairwise import haversine_distances
from sklearn.tree import DecisionTreeRegressor

from drinference import DataError, OptionError, drplm

CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}
WHERE = {"spatial": ("lat", "lon")}


def sample(lat=(40, 55), lon=(-10, 15), n=900):
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"lat": rng.uniform(*lat, n), "lon": rng.uniform(*lon, n)})
    df["a"] = np.sin(2 * df.lat) + rng.normal(size=n)
    df["b"], df["x"], df["w"] = rng.normal(size=n), rng.normal(size=n), rng.uniform(1, 3, n)
    return df.assign(y=df.a + df.x + 2 * np.sin(df.lon) + rng.normal(size=n))


def towns(count=60, size=8, spread=0.0):
    """Rows in towns that are far apart."""
    rng, town = np.random.default_rng(1), np.arange(count).repeat(size)
    a, y = rng.normal(size=(2, count))[:, town] + rng.normal(size=(2, len(town)))
    lat, lon = 3.1 * np.array(divmod(town, 10)) + 0.5 + rng.uniform(0, spread, (2, len(town)))
    return pd.DataFrame({"y": y, "a": a, "x": lat % 1, "lat": lat, "lon": lon, "town": town})


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "area", [{}, {"lon": (165, 195)}, {"lat": (78, 90), "lon": (-180, 180)}], ids=str
)
def test_it_is_the_sum_over_all_pairs_in_reach(area, weights):
    df = sample(**area)
    df["lon"] = (df.lon + 180) % 360 - 180
    near = 6371.0088 * haversine_distances(np.radians(df[["lat", "lon"]])) <= 150
    x, w = sm.add_constant(df[["a", "b", "x"]]), df.w if weights else np.ones(len(df))
    ols = sm.WLS(df.y, x, w).fit()
    rows = x.mul(w * ols.resid, axis=0).to_numpy() @ ols.normalized_cov_params.to_numpy()
    expected = (rows.T @ near @ rows / (1 - near.mean()))[1:3, 1:3]
    res = drplm("y ~ a + b | x", df, **WHERE, distance=150, weights=weights, **CLASSICAL)
    assert np.allclose(res.cov_params(), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"learner": DecisionTreeRegressor(max_depth=1)},
        {"absorb": "town", "formula": "y ~ a | 1"},
    ],
    ids=str,
)
def test_distant_towns_are_as_clusters(keywords):
    keywords = {"formula": "y ~ a | x", "data": towns(), "folds": towns().town % 5} | keywords
    res, clustered = drplm(**keywords, **WHERE, distance=20), drplm(**keywords, cluster="town")
    assert res.bse["a"] == pytest.approx(clustered.bse["a"], rel=0.03)
    assert res.cov_type == "spatial" and "within 20 km" in " ".join(str(res).split())


def test_the_folds_keep_neighbours_together():
    df = towns(spread=0.01)
    labels = drplm("y ~ a | x", df, **WHERE, distance=20)._fit.folds.labels[0]
    assert (pd.Series(labels).groupby(df.town).nunique() == 1).mean() > 0.9


def test_the_spelling_of_the_coordinates_does_not_matter():
    df = sample()
    first = drplm("y ~ a | x", df, **WHERE, distance=100)
    for spatial in (df.lat, df.lon % 360), df[["lat", "lon"]], df[["lat", "lon"]].to_numpy():
        assert np.allclose(drplm("y ~ a | x", df, spatial=spatial, distance=100).bse, first.bse)


def test_a_later_fit_changes_the_distance_or_the_kind():
    df = towns()
    res = drplm("y ~ a | x", df, cluster="town").fit(**WHERE, distance=20)
    assert np.allclose(res.fit(distance=400).bse, drplm("y ~ a | x", df, **WHERE, distance=400).bse)
    assert np.allclose(res.fit(**WHERE).bse, res.bse)
    assert res.fit(cov_type="HC1").cov_type == "HC1"


def test_rows_with_no_coordinates_are_dropped_and_a_dot_leaves_those_out():
    df = sample().drop(columns=["b", "w"])
    res = drplm("y ~ a | .", df.assign(lat=df.lat.mask(df.index < 7)), **WHERE, distance=100)
    assert res.nobs == len(df) - 7 and "Controls: x." in str(res)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"distance": None}, OptionError, "needs distance="),
        ({"distance": -1}, OptionError, "positive"),
        ({"spatial": None}, OptionError, "two columns"),
        ({"spatial": "lat"}, OptionError, "two columns"),
        ({"cluster": "b"}, OptionError, "give one"),
        ({"cov_type": "HC1"}, OptionError, "Give one"),
        ({"unit": np.arange(900) // 9}, DataError, "move over 99 km"),
        ({"spatial": ("metres", "lon")}, DataError, "in degrees"),
        ({"distance": 100_000}, DataError, "shorter distance"),
    ],
)
def test_other_settings_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        drplm(
            "y ~ a | x", sample().eval("metres = lat * 1e5"), **WHERE | {"distance": 99} | keywords
        )
