"""Each diagnostic fires on data made to trip it, and is silent on clean data."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from drinference import DRInferenceWarning, drplm

FORMULA = "y ~ a | x1 + x2"


def sample(n=600, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(n, 5)), columns=["x1", "x2", "z", "v", "e"])
    df["a"] = 0.7 * df.x1 + df.z + df.v
    df["b"] = rng.binomial(1, expit(0.5 * df.x2))
    df["y"] = df.a + df.x1 - df.x2 + df.e
    df = df.assign(g=np.arange(n) % 60, w=rng.uniform(0.5, 2, n), coin=rng.random(n))
    return df.set_axis([f"id{i}" for i in range(n)])


@pytest.fixture
def df():
    return sample()


def check(df, formula=FORMULA, **keywords):
    return drplm(formula, df, **{"learner": "ols"} | keywords).diagnostics()


def message(found, name, subject="a"):
    """Return what a check says, having seen that the report says it too."""
    text = found.flags.loc[(name, subject), "message"]
    assert text in " ".join(str(found).split())
    return text


@pytest.mark.parametrize(
    "formula, keywords",
    [
        (FORMULA, {"learner": "auto"}),
        (FORMULA, {"method": "partialling", "repeats": 1}),
        (FORMULA, {"folds": 1}),
        (FORMULA, {"cluster": "g", "weights": "w"}),
        (FORMULA, {"absorb": "g"}),
        (FORMULA, {"instruments": "z"}),
        ("y ~ a + b | x1 + x2", {}),
        ("y ~ a + a:x2 + b | x1 + s(x2)", {"learner": "gam"}),
        ("e ~ b | 1", {}),
    ],
)
def test_silent_on_clean_data(df, formula, keywords):
    found = check(df, formula, **keywords)
    assert found.flags.empty and len(found.checks) >= 6
    assert "No check needs attention" in str(found)
    assert "cannot show that a learner is right" in " ".join(str(found).split())


def test_a_learner_that_fits_noise(df):
    found = check(df, "y ~ b | x1 + x2", treatment_learner=DecisionTreeRegressor())
    assert "worse than its mean" in message(found, "learner", "b")


def test_a_flexible_learner_without_cross_fitting(df):
    with pytest.warns(DRInferenceWarning, match="folds=5"):
        found = check(df, learner=DecisionTreeRegressor(max_depth=3), folds=1)
    assert "folds=5" in message(found, "cross-fitting", "folds")


def test_a_treatment_with_little_variation_left(df):
    found = check(df.assign(a=df.x1 + 0.1 * df.v))
    assert "near copy" in message(found, "variation")
    assert found.overlap.share_left["a"] == pytest.approx(0.01, rel=0.2)


def test_arms_that_barely_overlap(df):
    found = check(
        df.assign(a=1 * (df.coin < expit(6 * df.x1))), treatment_learner=LogisticRegression()
    )
    assert "all but decide a" in message(found, "overlap")


def test_a_rare_arm(df):
    df["a"] = (np.arange(len(df)) < 5) * 1
    assert "about 5 of the 600 rows" in message(check(df, method="dml"), "effective units")
    assert check(df).flags.empty  # the jackknife's interval allows for them


@pytest.mark.parametrize("method", ["dr", "dml"])
def test_a_learner_that_misses_the_pattern(method):
    df = sample(2000)
    df["a"] = df.x1 + df.x1**2 + df.v
    df["y"] = df.a + 2 * df.x1 + df.x1**2 + df.e
    found = check(df, "y ~ a | x1", method=method)
    assert ("uncorrected" in message(found, "correction")) == (method == "dml")


def test_estimates_that_depend_on_the_split():
    # A stump must choose between two equally good controls, and only one is a confounder.
    df = sample(1000)
    df["a"] = df.x1 + df.x2 + df.v
    df["y"] = df.a + 3 * df.x1 + df.e
    found = check(
        df,
        treatment_learner=DecisionTreeRegressor(max_depth=1),
        outcome_learner=DummyRegressor(),
        folds=2,
    )
    assert "Raise repeats=" in message(found, "splits")


@pytest.mark.parametrize("column", ["y", "a"])
def test_a_mistyped_value_is_named_by_its_label(df, column):
    df.loc["id2", "x1"] = np.nan
    label = df.z.idxmax()
    df.loc[label, column] *= 100
    found = check(df)
    assert f"row {label} " in message(found, "influence")
    assert found.influence.index[0] == ("a", label)


def test_an_influential_cluster(df):
    df["y"] += np.where(df.g == 7, 30 * (df.z + df.v), 0)
    df["a"] += np.where(df.g == 7, 4 * (df.z + df.v), 0)
    found = check(df, cluster="g")
    assert "cluster with g = 7 " in message(found, "influence")


def test_a_weak_instrument(df):
    assert "is weak" in message(check(df, instruments="coin"), "first stage")


def test_few_units(df):
    assert "only 30 rows" in message(check(df[:30], method="dml"), "sample", "rows")
    assert "only 25 rows" in message(check(df[:25]), "sample", "rows")
    few = check(df.assign(g=df.g % 8), cluster="g")
    assert "only 8 clusters of g" in message(few, "sample", "clusters of g")


def test_the_change_is_what_leaving_the_row_out_does(df):
    df = df.set_index(["g", "coin"])
    found = check(df, "y ~ a + b | x1 + x2", folds=1, method="dml", weights="w").influence

    def fit(data):
        return smf.wls("y ~ a + b + x1 + x2", data, weights=data.w).fit().params

    for (term, label), change in found.change.iloc[[0, 1, 5, 6]].items():
        assert change == pytest.approx((fit(df.drop([label])) - fit(df))[term], rel=0.06)


def test_the_tables_match_the_results(df):
    res = drplm("y ~ a + b | x1 + x2", df, learner=["ols", "gam"], method="dml", repeats=3)
    found = pickle.loads(pickle.dumps(res.diagnostics()))
    assert_allclose(found.correction.dr, res.compare().estimate["dr"])
    whole = res.fit(learner="ols", folds=1)
    assert_allclose(whole.diagnostics().correction.dml, whole.params)
    assert_allclose(found.stack_weights.sum(axis=1), 1)
    assert_allclose(found.overlap.share_left, 1 - found.learners.r2["treatment"])
    assert found.overlap.p_min.notna().tolist() == [False, True]
    assert found.bandwidths.index.levshape == (2, 3, 1)
    assert (found.splits["min"] < res.params).all() and (res.params < found.splits["max"]).all()


def test_fixed_bandwidths_are_reported_for_pooled_folds(df):
    found = check(df[:200], bandwidth=(0.4, 0.9)).bandwidths
    assert set(found.index.get_level_values("fold")) == {"all"}
    assert_allclose(found[["h_G", "h_M"]], [[0.4, 0.9]] * 5)
