"""How weights reach every model and scorer in an estimator."""

import inspect
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from ...errors import LearnerError
from .parts import children, parts, settings

WEIGHT = "sample_weight"
USUAL_SCORES: dict[Any, str] = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}


def direct_weights(estimator: Any, name: str) -> tuple[str, bool]:
    """Prepare an estimator for weights. Return their keyword, and whether they must be routed.

    Only metadata routing takes them to a search's scorer, into a pipeline that is itself nested,
    or to the model in a transformer. A plain keyword does for the rest, and for the estimators
    that routing cannot serve.
    """
    every = list(parts(estimator))
    nested = any(map(_searches, every)) or any(
        isinstance(part, Pipeline) or (hasattr(part, "transform") and _models(part))
        for part in every[1:]
    )
    if not (nested or get_config()["enable_metadata_routing"]) or not all(map(_routable, every)):
        return _keyword(estimator, name), False
    with config_context(enable_metadata_routing=True):
        _route(estimator, True, name)
    return WEIGHT, True


def _route(part: Any, predicts: bool, name: str) -> None:
    """Fill in the requests that the user left open: every model gets weights, and no transformer.

    `predicts` says that the learner's predictions come from this part.
    """
    models = _models(part)
    if predicts and not models and not isinstance(part, Pipeline):
        _keyword(part, name)  # routing would pass in silence over a model that takes no weights
    for child in children(part):
        _route(child, predicts and any(child is model for model in models), name)
    if {"cv", "scoring"} <= settings(part).keys():
        part.set_params(scoring=_scorers(_scoring(part)))
    wanted = predicts or not hasattr(part, "transform")
    for method in ("fit", "score"):
        requests = _requests(part, method)
        if WEIGHT in requests and not isinstance(requests[WEIGHT], bool):
            aliased = requests[WEIGHT] is not None
            getattr(part, f"set_{method}_request")(sample_weight=wanted or aliased)


def _models(part: Any) -> list[Any]:
    """Return the parts, one level down, that the predictions come from."""
    if isinstance(part, Pipeline):
        return [last for _, last in part.steps[-1:] if hasattr(last, "fit")]
    return [c for c in children(part) if hasattr(c, "predict") or not hasattr(c, "transform")]


def _searches(part: Any) -> bool:
    return {"estimator", "cv", "scoring"} <= settings(part).keys()


def _routable(part: Any) -> bool:
    scoring = settings(part).get("scoring")
    return not (
        isinstance(part, AdaBoostClassifier | AdaBoostRegressor)
        or (hasattr(part, "predict") and not hasattr(part, "get_metadata_routing"))
        or inspect.isfunction(scoring)
    )


def _keyword(estimator: Any, name: str) -> str:
    """Return the keyword of `fit` that takes weights to the models, without routing."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_keyword(last, name)}"
    parameters = inspect.signature(estimator.fit).parameters
    if WEIGHT in parameters:
        return WEIGHT
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        keywords = {_keyword(model, name) for model in _models(estimator)}
        if len(keywords) == 1:
            return keywords.pop()
    raise LearnerError(
        f"{name} cannot take weights, because the fit of {type(estimator).__name__} has no "
        'sample_weight. Use a learner that has, such as "auto" or "boosting".'
    )


def _scoring(part: Any) -> Any:
    """Name the default scorer where we can: routing does not reach the `score` of an ensemble."""
    if isinstance(part, LogisticRegressionCV) and part.scoring in (None, "warn"):
        return "accuracy"
    if part.scoring is not None or not _searches(part):
        return part.scoring
    model = part.estimator
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    return USUAL_SCORES.get(getattr(type(model), "score", None))


def _scorers(scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _scorers(scorer) for name, scorer in scoring.items()}
    scorer = get_scorer(scoring)
    if hasattr(scorer, "set_score_request"):
        scorer.set_score_request(sample_weight=_requests(scorer, "score").get(WEIGHT) is not False)
    return scorer


def _requests(part: Any, method: str) -> dict[str, Any]:
    routing = get_routing_for_object(part)
    if isinstance(routing, MetadataRouter):
        routing = next((pair.router for key, pair in routing if key == "$self_request"), None)
    return {} if routing is None else getattr(routing, method).requests
