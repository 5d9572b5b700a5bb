"""On designs drawn at random, each keyword changes what it names, or is refused."""

import inspect

import numpy as np
import pytest
from drawn import draw

from drinference import DRInferenceError, drplm


def estimates(res):
    return res.params.to_numpy()


def errors(res):
    return res.bse.to_numpy()


def pvalues(res):
    return res.pvalues.to_numpy()


def correction(res):
    found = res.diagnostics()
    return np.r_[found.correction["dr"], found.bandwidths["h_G"]]


def rows(res):
    return res.nobs


def clustered(**entries):
    return {"cov_type": "cluster", "cov_kwds": {"groups": "firm", **entries}, "cluster": None}


def summed(**entries):
    kwds = {"maxlags": 1, "time": "year", **entries}
    return {"cov_type": "hac-groupsum", "cov_kwds": kwds, "cluster": None, "use_t": True}


INDEPENDENT = {"cluster": None, "hac": None}
BY_DEFAULT = INDEPENDENT | {"cov_type": None}
QUANTILE = {"estimand": "quantile"}
NEARBY = BY_DEFAULT | {"spatial": ("z", "w"), "distance": 30}
# The keyword, two settings of the call, and what must differ between them.
CASES = [
    ("learner", {"learner": "ols"}, {"learner": "lasso"}, estimates),
    ("outcome_learner", {"learner": "ols"}, {"learner": "ols", "outcome_learner": "lasso"}, errors),
    (
        "treatment_learner",
        {"learner": "ols"},
        {"learner": "ols", "treatment_learner": "lasso"},
        errors,
    ),
    ("method", {"method": "dr"}, {"method": "dml"}, errors),
    ("estimand", {"estimand": None}, {"estimand": "att"}, estimates),
    ("quantiles", QUANTILE | {"quantiles": 0.5}, QUANTILE | {"quantiles": 0.4}, estimates),
    ("spatial", NEARBY | {"spatial": ("z", "w")}, NEARBY | {"spatial": ("w", "judge")}, errors),
    ("distance", NEARBY, NEARBY | {"distance": 60}, errors),
    ("family", {"family": None, "exposure": None}, {"family": "poisson"}, estimates),
    ("folds", {"folds": 5}, {"folds": 3}, estimates),
    ("repeats", {"repeats": 1}, {"repeats": 2}, estimates),
    ("repeats", {"folds": 1, "repeats": 1}, {"folds": 1, "repeats": 2}, estimates),
    ("random_state", {"random_state": 0}, {"random_state": 1}, estimates),
    ("bandwidth", {"bandwidth": 0.3}, {"bandwidth": 3.0}, correction),
    ("cluster", {"cluster": False}, {"cluster": "state"}, errors),
    ("unit", BY_DEFAULT | {"unit": "firm"}, BY_DEFAULT | {"unit": "state"}, errors),
    ("hac", {"time": "year", "hac": 1}, {"time": "year", "hac": 3}, errors),
    ("time", {"time": "year", "hac": 1}, {"time": "job", "hac": 1}, errors),
    *(
        ("cov_type", INDEPENDENT | {"cov_type": one}, INDEPENDENT | {"cov_type": other}, errors)
        for one, other in [("HC0", "HC1"), ("HC1", "HC2"), ("HC2", "HC3")]
    ),
    ("cov_kwds", clustered(use_correction=True), clustered(use_correction=False), errors),
    ("cov_kwds", clustered(df_correction=True), clustered(df_correction=False), pvalues),
    ("cov_kwds", summed(use_correction="cluster"), summed(use_correction="hac"), errors),
    ("cov_kwds", summed(df_correction=True), summed(df_correction=False), pvalues),
    ("use_t", {"use_t": True}, {"use_t": False}, pvalues),
    ("weights", {"weights": None}, {"weights": "people"}, estimates),
    ("absorb", {"absorb": ["firm", "year"]}, {"absorb": ["state", "year"]}, errors),
    ("instruments", {"instruments": None}, {"instruments": "z"}, estimates),
    ("offset", {"offset": None}, {"offset": "weight"}, estimates),
    ("exposure", {"exposure": None}, {"exposure": "weight"}, estimates),
    ("subset", {"subset": None}, {"subset": lambda df: df.weight < 1.8}, rows),
    ("missing", {"missing": "drop"}, {"missing": "raise"}, rows),
]


def test_each_keyword_has_a_case():
    silent = {"formula", "data", "n_jobs", "progress", "unknown"}  # these name no number
    silent.add("control")  # these designs have no staggered adoption, so test_did.py has its case
    assert {case[0] for case in CASES} == set(inspect.signature(drplm).parameters) - silent


@pytest.mark.parametrize("turn", range(3))
@pytest.mark.parametrize("number", range(len(CASES)), ids=[case[0] for case in CASES])
def test_a_keyword_changes_what_it_names_or_is_refused(number, turn):
    _, first, second, named = CASES[number]
    for seed in range(1000 * number + 100 * turn, 1000 * number + 100 * (turn + 1)):
        df, call = draw(seed)
        try:
            before = call.fit(df, **first)
            break
        except DRInferenceError:
            continue
    try:
        after = call.fit(df, **second)
    except DRInferenceError:
        return
    before, after = named(before), named(after)  # a curve may get another count of knots
    assert np.shape(before) != np.shape(after) or not np.allclose(before, after, rtol=1e-9, atol=0)
