"""Folds, keywords, score intervals, workers and the progress bar."""

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
)

from drinference import DRPLM, DataError, OptionError, drplm
from drinference.folds import make_folds
from drinference.simulation import draw_sample
from drinference.workers import Workers

FORMULA = "y ~ a | x0 + x1"


@pytest.fixture
def df():
    return draw_sample("sigmoid", 600).frame().assign(unit=np.arange(600) % 60)


def labels(df, folds=5, repeats="auto", seed=0, **keywords):
    design = DRPLM.from_formula(FORMULA, df, **keywords).design
    return make_folds(design, folds, repeats, seed).labels


def test_the_same_call_gives_the_same_numbers(df):
    first, again, other = (drplm(FORMULA, df, random_state=seed).tidy() for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert 0 < abs(first - other).estimate["a"] < 0.5 * first.std_error["a"]


def test_folds_spread_a_rare_treatment(df):
    rare = df.assign(a=df.index < 10)
    for split in labels(rare):
        assert np.bincount(split[:10]).tolist() == [2] * 5


def test_splits_differ_even_in_a_tiny_sample(df):
    splits = labels(df.assign(a=df.a + df.x0 * df.x1)[:15])
    assert len({tuple(split) for split in splits}) == 5


@pytest.mark.parametrize("folds", [5, GroupKFold(3)])
def test_folds_keep_clusters_whole(df, folds):
    for split in labels(df, folds, cluster="unit"):
        assert pd.Series(split).groupby(df.unit).nunique().max() == 1


def test_a_splitter_labels_and_a_column_are_the_same_folds(df):
    df = df.drop(columns="unit")
    fold = np.arange(600) // 200
    expected = drplm(FORMULA, df, folds=KFold(3)).tidy()
    assert_array_equal(drplm(FORMULA, df, folds=fold).tidy(), expected)
    assert_array_equal(drplm(FORMULA, df, folds=pd.Series(fold)[::-1]).tidy(), expected)
    assert_array_equal(drplm("y ~ a | .", df.assign(f=fold), folds="f").tidy(), expected)


def test_splitters_are_seeded_and_may_repeat(df):
    assert labels(df, RepeatedKFold(n_splits=3, n_repeats=2)).shape == (2, 600)
    assert_array_equal(*(labels(df, StratifiedKFold(shuffle=True)) for _ in range(2)))


@pytest.mark.parametrize("folds", [2, 150, LeaveOneOut()])
def test_the_number_of_folds_hardly_matters(df, folds):
    res, usual = drplm(FORMULA, df, folds=folds, repeats=1), drplm(FORMULA, df)
    assert abs(res.params["a"] - usual.params["a"]) < 0.5 * usual.bse["a"]
    assert res.bse["a"] == pytest.approx(usual.bse["a"], rel=0.1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"clusters": "unit"}, "Did you mean cluster="),
        ({"cov_type": "nonrobust"}, "one variance for all rows"),
        ({"method": "DR"}, "method must be one of"),
        ({"repeats": 0}, "repeats must be"),
        ({"folds": 0}, "1 or more"),
        ({"folds": 2.5}, "folds must be"),
        ({"folds": "nowhere"}, "not a column"),
        ({"folds": np.zeros(600)}, "one fold"),
        ({"folds": KFold(3), "repeats": 4}, "fixes 1"),
        ({"folds": KFold(3), "cluster": "unit"}, "splits a cluster"),
        ({"folds": KFold(700)}, "cannot split"),
        ({"folds": GroupKFold()}, "needs groups"),
        ({"folds": ShuffleSplit()}, "each row once"),
        ({"bandwidth": -1}, "bandwidth must be"),
        ({"random_state": "x"}, "random_state must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_keyword(df, keywords, message):
    with pytest.raises(OptionError, match=message):
        drplm(FORMULA, df, **keywords)


def test_too_few_rows_for_the_folds(df):
    with pytest.raises(DataError, match="too few for 400 folds"):
        drplm(FORMULA, df, folds=400)


@pytest.mark.parametrize(
    ("design", "keywords"),
    [
        *[(name, {}) for name in ("curved", "steps", "clusters", "panel", "instrument")],
        *[("sigmoid", {"method": method}) for method in ("dr", "dml", "partialling", "plugin")],
        ("interaction", {"outcome_learner": "ols"}),
    ],
)
def test_the_score_test_is_on_the_edge_at_each_limit_of_its_interval(design, keywords):
    draw = draw_sample(design, 600)
    res = drplm(draw.formula, draw.frame(), progress=False, **draw.keywords, **keywords)
    for limit in res.conf_int(method="score").loc["a"]:
        assert res.score_test(limit).pvalue == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("design", [{}, {"absorb": "unit"}])
def test_an_interaction_does_not_depend_on_the_origin_of_the_years(df, design):
    year = np.random.default_rng(0).integers(1990, 2011, 600)
    raw, centred = (
        drplm("y ~ a + a:year | x0 + x1 + year", df.assign(year=year - origin), **design)
        for origin in (0, 2000)
    )
    assert_allclose(raw.tidy().loc["a:year"], centred.tidy().loc["a:year"], rtol=1e-5)


def test_fixed_effects_that_span_clusters_cost_their_rows():
    draw = draw_sample("panel", 2000)
    df = draw.frame().assign(row=range(2000))
    by_row, by_unit = (drplm(draw.formula, df, absorb="unit", cluster=c) for c in ("row", "unit"))
    assert by_row.bse["a"] == pytest.approx(by_unit.bse["a"], rel=0.1)


@pytest.fixture
def many_blocks(monkeypatch):
    monkeypatch.setattr("drinference.learners.smoothers.blocks.BLOCK_CELLS", 1000)
    monkeypatch.setattr("drinference.learners.smoothers.sample.THREADS_FROM", 0)


def fit_both_kinds(df, **keywords):
    learner = ["auto", ExtraTreesRegressor(5, min_samples_leaf=9)]
    return drplm(FORMULA, df, learner=learner, repeats=1, progress=False, **keywords).tidy()


def test_workers_change_no_number(df, many_blocks):
    assert_array_equal(fit_both_kinds(df, n_jobs=2), fit_both_kinds(df, n_jobs=1))


def test_the_same_call_runs_on_dask(df, many_blocks):
    settings = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            distributed = fit_both_kinds(df)
            nested = list(Workers().map(joblib.effective_n_jobs, [(None,)] * 2, 2))
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_array_equal(distributed, fit_both_kinds(df))
    assert sum(done.values()) > 5
    assert nested == [1, 1]


def test_an_interrupt_stops_the_fit_at_once(df):
    calls = []

    class Interrupted(ExtraTreesRegressor):
        def fit(self, X, y):
            calls.append(1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drplm(FORMULA, df, learner=Interrupted())
    assert len(calls) == 1


def test_the_comparison_leaves_ols_blank_where_it_cannot_be_fitted():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 72))).add_prefix("x")
    estimates = drplm("x0 ~ x1 | .", data, repeats=1).compare().estimate
    assert estimates.isna().tolist() == [True, False, False, False, False]
