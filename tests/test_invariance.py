"""On designs drawn at random, names decide nothing, and every method works or says why not."""

import contextlib
import inspect
import io
import pickle

import numpy as np
import pytest
from drawn import LABELLED, draw
from matplotlib import pyplot
from numpy.testing import assert_allclose

from drinference import DRInferenceError

# Names that suggest a role, to be dealt to columns that have another.
MISLEADING = ["year", "time", "date", "id", "unit", "treated", "post", "lag0", *"abcdefghijkt"]


def outcome(fit):
    try:
        res = fit()
    except DRInferenceError as error:
        return type(error)
    return np.r_[res.tidy().to_numpy().ravel(), res.nobs, np.prod(res.n_clusters or 0)]


@pytest.mark.parametrize("seed", range(60))
def test_names_labels_and_the_order_of_absorb_change_nothing(seed):
    (df, call), rng = draw(seed), np.random.default_rng(seed)
    names = dict(zip(df, rng.permutation(MISLEADING)))
    other = df.assign(year=df.year + 1901)
    for name in LABELLED:
        labels = 1901 + rng.permutation(df[name].nunique())
        other[name] = other[name].cat.rename_categories(labels).astype(int)
        other[name] = other[name].map("n{}".format) if seed % 2 else other[name].astype("category")
    if "|" not in call.formula:  # a factor's own coefficients are measured from its first label
        other[["sector", "job"]] = df[["sector", "job"]]
    absorb = call.keywords.get("absorb")
    expected = outcome(lambda: call.fit(df))
    found = outcome(lambda: call.fit(other, names, absorb=absorb and absorb[::-1]))
    if isinstance(expected, type):
        assert found is expected
    else:
        assert_allclose(found, expected, rtol=1e-4, atol=1e-9)


def test_most_designs_fit():
    calls = (draw(seed) for seed in range(100, 130))
    assert sum(isinstance(outcome(lambda d=d: d[1].fit(d[0])), type) for d in calls) <= 6


@pytest.mark.parametrize("seed", range(200, 224))
def test_every_public_method_works_or_raises_one_of_our_errors(seed):
    df, call = draw(seed)
    try:
        res = call.fit(df)
    except DRInferenceError:
        pytest.skip("This design is refused.")
    arguments = {"save": [io.BytesIO()], "predict": [df], "load": [io.BytesIO(pickle.dumps(res))]}
    arguments |= {
        "effects": ["cohort"],
        "t_test_pairwise": ["job"],
        "info_criteria": ["aic"],
        "get_prediction": [df],
    }
    for name in (name for name in dir(res) if not name.startswith("_")):
        with contextlib.suppress(DRInferenceError):
            value = getattr(res, name)
            assert str(value(*arguments.get(name, [])) if inspect.ismethod(value) else value)
        pyplot.close("all")
    summary = res.summary()
    assert str(res) and summary.as_html() and summary.as_latex() and str(res.diagnostics())
