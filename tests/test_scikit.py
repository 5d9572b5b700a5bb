"""Outside estimators are fitted as scikit-learn itself would fit them."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from drinference import LearnerError, drplm
from drinference.learners.external import Estimator

FORMULA = "y ~ d | x + z"
N = 240
FOLD = np.arange(N) % 2


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    x, z, noise, e = rng.normal(size=(4, N))
    d = 0.7 * x + noise
    columns = {"x": x, "z": z, "d": d, "y": d + x + e, "w": np.exp(1.5 * z)}
    return pd.DataFrame(columns).assign(g=rng.integers(0, 40, N), a=1 * (d > 0))


def fitted(learner, df, target="y", weights=None, clusters=None):
    estimator = Estimator(learner, "learner", 0, weights is not None)
    x = df[["x", "z"]].to_numpy()
    model = estimator.fit(x, df[target].to_numpy(), weights, clusters)
    return model, estimator.predict(model, x)


def piped(model):
    return Pipeline([("same", FunctionTransformer()), ("m", model)])


def search(model, grid=None, **keywords):
    return GridSearchCV(model, grid or {}, error_score="raise", **{"cv": 2} | keywords)


class DuckLogit:
    def fit(self, x, y):
        self.model_ = LogisticRegression().fit(x, y)
        return self

    def predict(self, x):
        return self.model_.predict(x)

    def predict_proba(self, x):
        return self.model_.predict_proba(x)


class MixinLast(BaseEstimator, ClassifierMixin, DuckLogit):
    pass


@pytest.mark.parametrize(
    "logit", [DuckLogit(), MixinLast(), piped(MixinLast()), search(MixinLast())]
)
def test_probabilities_are_used_wherever_they_exist(df, logit):
    ours, usual = (
        drplm("y ~ a | x", df, outcome_learner="ols", treatment_learner=each, folds=FOLD).tidy()
        for each in (logit, LogisticRegression())
    )
    assert_allclose(ours, usual)


def test_classes_without_probabilities_are_refused_inside_a_pipeline(df):
    with pytest.raises(LearnerError, match="no probabilities"):
        fitted(piped(RidgeClassifier()), df, "a")


# Each takes the model to nest, and with a bare model scikit-learn weights it by a plain keyword.
NESTINGS = {
    "pipeline": lambda m: m,
    "voting": lambda m: VotingRegressor([("m", m), ("ols", LinearRegression())]),
    "stacking": lambda m: StackingRegressor([("m", m)], cv=2),
    "bagging": lambda m: BaggingRegressor(m, 2, random_state=0),
    "target": lambda m: TransformedTargetRegressor(m, transformer=StandardScaler()),
    "two deep": lambda m: VotingRegressor([("m", TransformedTargetRegressor(m))]),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_weights_reach_a_nested_model(df, nest, routing):
    x, w = df[["x", "z"]].to_numpy(), df.w.to_numpy()
    expected = nest(Ridge()).fit(x, df.y, sample_weight=w).predict(x)
    with sklearn.config_context(enable_metadata_routing=routing):
        for model in (Ridge(), piped(Ridge())):
            assert_allclose(fitted(nest(model), df, weights=w)[1], expected)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_calibrated_pipeline(df, routing):
    x, w = df[["x", "z"]].to_numpy(), df.w.to_numpy()
    plain = CalibratedClassifierCV(LogisticRegression(), cv=2).fit(x, df.a, sample_weight=w)
    with sklearn.config_context(enable_metadata_routing=routing):
        ours = fitted(CalibratedClassifierCV(piped(LogisticRegression()), cv=2), df, "a", w)[1]
    assert_allclose(ours, plain.predict_proba(x)[:, 1])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, "r2"])
@pytest.mark.parametrize("model", [Ridge(), piped(Ridge()), VotingRegressor([("m", Ridge())])])
def test_a_search_scores_with_the_weights(df, model, scoring, routing):
    x, y, w = df[["x", "z"]].to_numpy(), df.y.to_numpy(), df.w.to_numpy()
    scores = [
        r2_score(y[b], Ridge().fit(x[a], y[a], w[a]).predict(x[b]), sample_weight=w[b])
        for a, b in KFold(2).split(x)
    ]
    with sklearn.config_context(enable_metadata_routing=routing):
        ours = fitted(search(model, scoring=scoring), df, weights=w)[0]
    assert ours.best_score_ == pytest.approx(np.mean(scores))


def test_a_search_over_a_pipeline_gives_the_estimate_of_the_bare_search(df):
    tree, depths = DecisionTreeRegressor(random_state=0), [1, 2, 4]
    bare, nested = (
        drplm(FORMULA, df, weights="w", learner=each, folds=FOLD).tidy()
        for each in (
            search(tree, {"max_depth": depths}),
            search(piped(tree), {"m__max_depth": depths}),
        )
    )
    assert_allclose(nested, bare)


@pytest.mark.parametrize("asked", [None, False, True])
def test_a_transformer_gets_weights_only_on_request(df, asked):
    with sklearn.config_context(enable_metadata_routing=True):
        learner = make_pipeline(StandardScaler().set_fit_request(sample_weight=asked), Ridge())
        scaler = fitted(learner, df, weights=df.w.to_numpy())[0][0]
    assert scaler.mean_[1] == pytest.approx(np.average(df.z, weights=df.w if asked else None))


def test_weights_reach_the_model_in_a_transformer(df):
    x, w = df[["x", "z"]].to_numpy(), df.w.to_numpy()
    ours = fitted(make_pipeline(SelectFromModel(LassoCV(cv=2)), Ridge()), df, weights=w)[0]
    with sklearn.config_context(enable_metadata_routing=True):
        lasso, ridge = (m.set_fit_request(sample_weight=True) for m in (LassoCV(cv=2), Ridge()))
        plain = make_pipeline(SelectFromModel(lasso), ridge).fit(x, df.y, sample_weight=w)
    assert_allclose(ours[0].estimator_.coef_, plain[0].estimator_.coef_)


def test_weights_reach_a_model_that_routing_cannot_serve(df):
    boost, x, w = AdaBoostRegressor(n_estimators=3, random_state=0), df[["x", "z"]], df.w.to_numpy()
    with sklearn.config_context(enable_metadata_routing=True):
        ours = fitted(search(piped(boost)), df, weights=w)[1]
    assert_allclose(ours, clone(boost).fit(x, df.y, w).predict(x))


def test_no_member_of_an_ensemble_goes_without_weights(df):
    vote = VotingRegressor([("ridge", Ridge()), ("near", piped(KNeighborsRegressor()))])
    with pytest.raises(LearnerError, match="KNeighborsRegressor has no sample_weight"):
        drplm(FORMULA, df, weights="w", learner=vote)


class Spy(RegressorMixin, BaseEstimator):
    """Fails if it is tested on a cluster that it has seen. The last column is the cluster."""

    tests = 0

    def fit(self, X, y):
        self.seen_ = set(X[:, -1])
        return self

    def predict(self, X):
        Spy.tests += 1
        assert not self.seen_ & set(X[:, -1])
        return X[:, 0]


@pytest.mark.parametrize("target", ["y", "sorted"])
@pytest.mark.parametrize(
    "learner",
    [
        *[search(Spy(), cv=cv) for cv in (None, 3, KFold(3), GroupKFold(3), ShuffleSplit(2))],
        search(piped(search(Spy(), cv=KFold(2, shuffle=True))), cv=5),
        search(StackingRegressor([("m", search(Spy()))], cv=2)),
        search(TransformedTargetRegressor(search(Spy()), transformer=StandardScaler())),
        search(piped(Ridge()), {"m": [search(Spy())]}),
        search(search(Spy()), {"cv": [2, 3]}),
    ],
)
def test_tuning_never_splits_a_cluster(df, learner, target):
    df = df.assign(sorted=1.0 * (df.g < 20)).sort_values("g")
    before, estimator = Spy.tests, Estimator(learner, "learner", 0, False)
    estimator.fit(df[["x", "g"]].to_numpy(), df[target].to_numpy(), None, df.g.to_numpy())
    assert Spy.tests > before


@pytest.mark.parametrize("model", [RidgeCV([1, 10, 100]), LassoCV()])
def test_a_tuned_model_gets_grouped_folds(df, model):
    x = df[["x", "z"]].to_numpy()
    plain = clone(model).set_params(cv=list(GroupKFold().split(x, groups=df.g))).fit(x, df.y)
    for learner in (model, search(piped(model))):
        assert_allclose(fitted(learner, df, clusters=df.g.to_numpy())[1], plain.predict(x))


def test_a_stack_is_grouped_down_to_its_final_estimator(df):
    x, folds = df[["x", "z"]].to_numpy(), list(GroupKFold().split(df, groups=df.g))
    stack = fitted(StackingRegressor([("m", Ridge())]), df, clusters=df.g.to_numpy())[0]
    final = RidgeCV(cv=folds).fit(cross_val_predict(Ridge(), x, df.y, cv=folds)[:, None], df.y)
    assert stack.final_estimator_.best_score_ == pytest.approx(final.best_score_)


def test_nested_cross_validation_with_clusters_and_weights(df):
    stack = StackingRegressor([("lasso", LassoCV(cv=2)), ("ridge", piped(Ridge()))], cv=2)
    ours, ols = (
        drplm(FORMULA, df, cluster="g", weights=1 + FOLD, learner=each, folds=2, repeats=1)
        for each in (stack, "ols")
    )
    assert ours.params["d"] == pytest.approx(ols.params["d"], abs=0.03)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_workers_get_the_configuration_and_change_no_number(df, backend, monkeypatch):
    monkeypatch.setattr("drinference.learners.smoothers.blocks.BLOCK_CELLS", 200)
    forest = RandomForestRegressor(4, min_samples_leaf=9, n_jobs=2)
    needs_a_frame = make_pipeline(StandardScaler(), FunctionTransformer(pd.DataFrame.copy), forest)
    keywords = {"learner": ["ols", needs_a_frame], "folds": FOLD}
    with sklearn.config_context(transform_output="pandas"):
        one = drplm(FORMULA, df, n_jobs=1, **keywords)
        with joblib.parallel_config(backend=backend):
            two = drplm(FORMULA, df, n_jobs=2, **keywords)
    assert_array_equal(two.tidy(), one.tidy())
    assert_array_equal(two.predict(df), one.predict(df))


@pytest.mark.parametrize("cause", ["missing", "subset", "weights"])
def test_a_predefined_split_labels_the_rows_given_or_those_used(df, cause):
    kept, fold = df.index % 7 != 3, np.arange(N) % 4
    data, keywords = {
        "missing": (df.assign(y=df.y.where(kept)), {}),
        "subset": (df, {"subset": kept}),
        "weights": (df, {"weights": 1.0 * kept}),
    }[cause]
    expected = drplm(FORMULA, df[kept], learner="ols", folds=fold[kept]).tidy()
    for labels in (fold, fold[kept]):
        res = drplm(FORMULA, data, learner="ols", folds=PredefinedSplit(labels), **keywords)
        assert_allclose(res.tidy(), expected)
