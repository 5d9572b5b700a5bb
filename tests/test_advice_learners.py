"""The call that a message about learners, folds or results recommends gives the right number."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC, LinearSVC

from drinference import DRPLM, DRInferenceError, DRInferenceWarning, drplm

FORMULA = "y ~ a | x"
N = 400
BY_G = {"cluster": "g"}


@pytest.fixture(scope="module")
def df():
    x, noise, e = np.random.default_rng(0).normal(size=(3, N))
    a, row = 1 * (0.5 * x + noise > 0), np.arange(N)
    columns = {"x": x, "a": a, "y": a + x + 0.3 * e}
    return pd.DataFrame(columns | {"g": row % 50, "w": 1 + row % 3, "f": row % 2})


@pytest.fixture(scope="module")
def res(df):
    return fit(df)


def fit(df, formula=FORMULA, **keywords):
    return drplm(formula, df, **{"learner": "ols", "folds": 2} | keywords)


def right(res):
    return res.params.iloc[0] == pytest.approx(1, abs=0.1) and res.bse.iloc[0] < 0.1


def refused(advice):
    return pytest.raises(DRInferenceError, match=re.escape(advice))


class NotANumber(LinearRegression):
    def predict(self, X):
        return np.full(len(X), np.nan)


# What both calls share, the mistake, words of the advice, and each way to follow it.
ADVICE = [
    (
        {"repeats": 1},
        {"treatment_learner": SVC()},
        "Use a regressor, or a classifier with predict_proba, such as one wrapped in Calibrated",
        [
            {"treatment_learner": LinearRegression()},
            {"treatment_learner": CalibratedClassifierCV(SVC(), cv=2)},
        ],
    ),
    (
        BY_G | {"weights": "w", "repeats": 1},
        {"treatment_learner": LinearSVC()},
        "CalibratedClassifierCV",
        [{"treatment_learner": CalibratedClassifierCV(LinearSVC(), cv=2)}],
    ),
    (
        {},
        {"learner": LogisticRegression()},
        "Use a regressor, or set outcome_learner= and treatment_learner= apart",
        [
            {"learner": LinearRegression()},
            {"outcome_learner": "ols", "treatment_learner": LogisticRegression()},
        ],
    ),
    ({}, {"learner": NotANumber()}, "use another learner", [{"learner": "gam"}]),
    (
        {"weights": "w", "repeats": 1},
        {"learner": KNeighborsRegressor()},
        'such as "auto" or "boosting"',
        [{"learner": "auto"}, {"learner": "boosting"}],
    ),
    *[
        (BY_G | {"repeats": 1}, {"learner": RidgeCV(cv=cv)}, "cv=5", [{"learner": RidgeCV(cv=5)}])
        for cv in (PredefinedSplit(np.arange(N) % 2), list(KFold().split(range(N))))
    ],
    (
        BY_G | {"repeats": 1},
        {"learner": AdaBoostRegressor(RidgeCV())},
        "Use it by itself, or put an estimator without cv in its place",
        [
            {"learner": RidgeCV()},
            {"learner": AdaBoostRegressor(LinearRegression(), n_estimators=3)},
        ],
    ),
    (
        BY_G,
        {"folds": GroupKFold(3), "repeats": 2},
        "Leave repeats out, or give folds as a count.",
        [{"folds": GroupKFold(3)}, {"folds": 3, "repeats": 2}],
    ),
    ({}, {"folds": np.zeros(N)}, "write folds=1", [{"folds": 1}]),
    (
        BY_G,
        {"folds": KFold()},
        "a count, or use GroupKFold",
        [{"folds": 5}, {"folds": GroupKFold()}],
    ),
    ({"folds": GroupKFold()}, {}, "Name them with cluster=", [BY_G]),
    (
        {},
        {"folds": ShuffleSplit()},
        "use KFold or RepeatedKFold",
        [{"folds": KFold()}, {"folds": RepeatedKFold(n_repeats=2)}],
    ),
    (BY_G, {"folds": ShuffleSplit()}, "use GroupKFold", [{"folds": GroupKFold()}]),
    ({}, {"folds": 300}, "Use fewer folds", [{"folds": 10}]),
    ({}, {"cov_type": "cluster"}, "or cluster=", [BY_G | {"cov_type": "cluster"}]),
    ({}, {"groups": "g"}, 'Write cluster="column"', [BY_G]),
    ({}, {"clusters": "g"}, "Did you mean cluster=", [BY_G]),
    ({}, {"seed": 1}, "Write random_state=", [{"random_state": 1}]),
]


@pytest.mark.parametrize(
    ("shared", "mistake", "advice", "ways"), ADVICE, ids=[a[2] for a in ADVICE]
)
def test_advice_on_a_keyword(df, shared, mistake, advice, ways):
    with refused(advice):
        fit(df, **shared, **mistake)
    for way in ways:
        assert right(fit(df, **shared, **way))


def test_advice_to_split(df):
    with pytest.warns(DRInferenceWarning, match="Use folds=5"):
        fit(df, learner=KNeighborsRegressor(), folds=1)
    assert right(fit(df, learner=KNeighborsRegressor(), folds=5, repeats=1))


def test_advice_to_give_a_keyword_with_the_data(df):
    with refused("give it to from_formula"):
        DRPLM.from_formula(FORMULA, df).fit(folds="f")
    assert right(DRPLM.from_formula(FORMULA, df, folds="f").fit(learner="ols"))


@pytest.mark.parametrize(
    ("name", "advice", "follow"),
    [
        ("HC1_se", "fit(cov_type=...)", lambda res: res.fit(cov_type="HC1").params["a"]),
        ("remove_data", "save tidy()", lambda res: res.tidy().estimate["a"]),
        ("t_test_pairwise", "t_test()", lambda res: float(res.t_test("a").effect)),
        ("fvalue", "f_test()", lambda res: res.f_test().fvalue ** 0.5 * res.bse["a"]),
        (
            "get_prediction",
            "predict(newdata)",
            lambda res: res.predict({"a": [0, 1], "x": 0}).diff()[1],
        ),
    ],
)
def test_advice_on_what_results_lack(res, name, advice, follow):
    with refused(advice):
        getattr(res, name)
    assert follow(res) == pytest.approx(res.params["a"])


def test_advice_to_move_a_control_left(df, res):
    with refused("move it left of |"):
        res.params["x"]
    expected = smf.ols("y ~ a + x", df).fit().params["x"]
    assert fit(df, "y ~ a + x | 1").params["x"] == pytest.approx(expected)


@pytest.mark.parametrize("treatment", ["a", "C(a)", "I(a ** 2)", "C(a, Treatment(0))"])
def test_advice_on_a_hypothesis(df, treatment):
    res = fit(df, f"y ~ {treatment} | x")
    with refused("Write a string such as") as error:
        res.wald_test(0)
    example = re.search('such as "(.*?)"', str(error.value))[1]
    with refused("use wald_test()"):
        res.score_test(example)
    assert res.wald_test(example).statistic == pytest.approx(res.tvalues.iloc[0] ** 2)


def test_advice_to_absorb_a_cluster_that_enters_as_a_number(df):
    u = np.random.default_rng(1).normal(size=50)[df.g]
    df = df.assign(a=df.a + u, y=df.y + 3 * u)
    assert 'write absorb="g"' in fit(df, "y ~ a | x + g", **BY_G).summary().extra_txt
    assert right(fit(df, "y ~ a | x + g", absorb="g", **BY_G))
