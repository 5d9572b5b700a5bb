"""The named learners, and the estimators that people bring."""

import numpy as np
import pandas as pd
import pytest
from doubleml import DoubleMLData, DoubleMLPLR
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, StackingRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

from drinference import LearnerError, OptionError, drplm
from drinference.learners.smoothers.lasso import _path

FORMULA = "y ~ a | x + z"
QUICK = {"repeats": 1, "folds": 3, "progress": False}


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    a = (rng.random(600) < expit(x)).astype(float)
    y = a + 2 * x + rng.normal(size=600)
    frame = pd.DataFrame({"y": y, "a": a, "x": x, "z": z, "high": y > 0.5})
    return frame.assign(w=rng.uniform(0.5, 2, 600), unit=np.arange(600) // 4)


def trees():
    return ExtraTreesRegressor(10, min_samples_leaf=5)


def splines():
    return make_pipeline(SplineTransformer(extrapolation="linear"), Ridge(0.01))


@pytest.mark.parametrize("design", [{}, {"weights": "w", "absorb": "unit"}], ids=["plain", "panel"])
@pytest.mark.parametrize(
    "learner",
    [
        *["gam", "lasso", "forest", "boosting", ["ols", "lasso", trees()]],
        LGBMRegressor(n_estimators=40, num_leaves=4, verbose=-1, n_jobs=1),
        XGBRegressor(n_estimators=20, max_depth=2, n_jobs=1),
        splines(),
        GridSearchCV(splines(), {"ridge__alpha": [0.01, 1]}, cv=2),
    ],
    ids=lambda learner: learner if isinstance(learner, str) else type(learner).__name__,
)
def test_each_learner_removes_the_confounding(df, learner, design):
    res = drplm(FORMULA, df, learner=learner, **QUICK, **design)
    assert abs(res.params["a"] - 1) < 3 * res.bse["a"] < 0.5
    assert np.corrcoef(res.predict(df), df.y)[0, 1] > 0.85


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        LGBMClassifier(n_estimators=30, num_leaves=4, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=15, max_depth=2, n_jobs=1),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_classifiers_serve_either_side(df, classifier):
    for formula, side in [(FORMULA, "treatment_learner"), ("high ~ a | x + z", "learner")]:
        res, default = drplm(formula, df, **QUICK, **{side: classifier}), drplm(formula, df)
        assert abs(res.params["a"] - default.params["a"]) < default.bse["a"]
        assert np.corrcoef(res.predict(df), default.predict(df))[0, 1] > 0.95


def test_a_classifier_keeps_the_units_of_its_two_values(df):
    first, second = (
        drplm(FORMULA, d, treatment_learner=LogisticRegression(), **QUICK)
        for d in (df, df.assign(a=3 + 2 * df.a))
    )
    assert first.params["a"] == pytest.approx(2 * second.params["a"])


@pytest.mark.parametrize(
    ("outcome", "treatment"),
    [
        (LinearRegression(), LinearRegression()),
        (splines(), RandomForestClassifier(10, min_samples_leaf=9, random_state=1)),
    ],
)
def test_partialling_out_is_doubleml(df, outcome, treatment):
    fold = np.arange(600) % 4
    theirs = DoubleMLPLR(DoubleMLData(df, "y", "a", ["x", "z"]), outcome, treatment)
    theirs.set_sample_splitting(
        [(np.where(fold != k)[0], np.where(fold == k)[0]) for k in range(4)]
    )
    theirs.fit()
    sides = {"outcome_learner": outcome, "treatment_learner": treatment}
    ours = drplm(FORMULA, df, method="partialling", folds=fold, **sides)
    assert_allclose(ours.params, theirs.coef, rtol=1e-9)
    assert_allclose(ours.bse, theirs.se * np.sqrt(600 / 599), rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
def test_our_least_squares_is_that_of_scikit_learn(df, weights):
    ours, theirs = (
        drplm(FORMULA, df, learner=k, weights=weights) for k in ("ols", LinearRegression())
    )
    assert_allclose(ours.tidy(), theirs.tidy(), rtol=1e-7)


@pytest.mark.parametrize("p", [5, 80])
def test_the_lasso_from_a_gram_matrix_is_the_lasso(p):
    rng = np.random.default_rng(1)
    x = rng.normal(1, 1, size=(50, p))
    y = 3 + x[:, 0] - x[:, 1] + rng.normal(size=50)
    matrix, theirs = np.column_stack([np.ones(50), x, y]), Lasso(0.2, tol=1e-10).fit(x, y)
    ours = _path(matrix.T @ matrix, np.array([0.2 * 50]))[:, 0]
    assert_allclose(ours, [theirs.intercept_, *theirs.coef_], atol=5e-3)


@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(SplineTransformer(), trees()),
        GridSearchCV(trees(), {"max_depth": [3, 4]}, cv=KFold(2, shuffle=True)),
        StackingRegressor([("trees", trees())], cv=2),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_the_seed_reaches_nested_estimators_and_leaves_the_original_alone(df, learner):
    before, fold = repr(learner), np.arange(600) % 2
    first, again, other = (
        drplm(FORMULA, df, learner=learner, folds=fold, random_state=seed).params["a"]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert repr(learner) == before
    assert not [name for name in vars(learner) if name.endswith("_")]


def test_a_search_keeps_clusters_whole(df):
    seen = []

    class Spy(RegressorMixin, BaseEstimator):
        def __init__(self, level=0):
            self.level = level

        def fit(self, X, y):
            self.units_ = set(X[:, 1])
            return self

        def predict(self, X):
            seen.append(self.units_ & set(X[:, 1]))
            return X[:, 0] / 2

    shuffled = df.assign(z=df.unit).sample(frac=1, random_state=0)
    drplm(FORMULA, shuffled, learner=GridSearchCV(Spy(), {"level": [0]}), cluster="unit", **QUICK)
    assert len(seen) > 9
    assert not any(seen)


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"treatment_learner": SVC()}, LearnerError, "no probabilities"),
        ({"learner": LogisticRegression()}, LearnerError, "classifier, but 'y' has 600 values"),
        ({"learner": Broken()}, LearnerError, "NaN"),
        ({"learner": KNeighborsRegressor(), "weights": "w"}, LearnerError, "cannot take weights"),
        ({"learner": Ridge}, LearnerError, r"Write Ridge\(\)"),
        ({"learner": Ridge(alpha=-1)}, LearnerError, "could not be fitted"),
        ({"learner": "forrest"}, OptionError, "Did you mean 'forest'"),
        ({"learner": []}, OptionError, "must be one of"),
    ],
)
def test_a_learner_that_cannot_do_the_job(df, keywords, error, message):
    with pytest.raises(error, match=message):
        drplm(FORMULA, df, **QUICK, **keywords)
