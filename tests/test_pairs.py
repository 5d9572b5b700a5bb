"""Comparing alike rows, where many controls interact faintly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from drinference import drplm
from drinference.correction import pairs

FORMULA = "y ~ a | ."


def interacting(seed, n=2500, p=24, strength=0.3):
    """Return the frame, and the oracle's estimate and standard error. The effect is 1."""
    rng = np.random.default_rng(seed)
    x, (shock, noise) = rng.normal(size=(n, p)), rng.normal(size=(2, n))
    products = np.sum(x @ np.triu(rng.normal(size=(p, p)), 1) * x, axis=1)
    g = x[:, 0] + strength * products / products.std()
    df = pd.DataFrame(x).add_prefix("x").assign(a=g + shock, y=2 * g + shock + noise)
    return df, 1 + shock @ noise / (shock @ shock), n**-0.5


def compared(res):
    return "compared with those that are like it" in " ".join(res.summary().extra_txt.split())


def test_it_is_the_formula_with_whole_matrices(monkeypatch):
    rng, n = np.random.default_rng(0), 300
    x, residuals = rng.normal(size=(n, 6)), rng.normal(size=(2, n))
    lines = np.column_stack([np.ones(n), x])
    M = np.eye(n) - lines @ np.linalg.pinv(lines)
    distances = cdist(x, x, "sqeuclidean")
    MKM = M @ np.exp(-pairs.DISTANCE * distances / distances.mean()) @ M
    off = MKM - np.trace(MKM) / np.trace(M) * M
    monkeypatch.setattr(pairs, "_signs", lambda units: np.eye(n))  # the traces are then exact
    found = pairs.Pairs(x, lambda values: values @ M).shared(residuals)
    assert_allclose(found, np.trace(MKM) / np.trace(off @ off) * residuals @ off, atol=1e-4)


@pytest.mark.parametrize("kind", ["plain", "weights", "clusters", "two blocks", "opposite"])
def test_it_removes_the_bias_that_standard_dml_keeps(kind):
    errors = []
    for seed in range(3):
        df, oracle, error = interacting(seed, n=5000 if kind == "two blocks" else 2500)
        keywords = {
            "weights": {"weights": 1 + df.index.to_numpy() % 2 / 4},
            "clusters": {"cluster": df.index.to_numpy() // 5},
        }.get(kind, {})
        sign = -1 if kind == "opposite" else 1
        res = drplm(FORMULA, df.assign(y=sign * df.y), **keywords)
        assert compared(res)
        errors.append((sign * res.compare().estimate[["dml", "dr"]] - oracle) / error)
    standard, corrected = np.mean(errors, axis=0)
    assert standard > 1.5
    assert abs(corrected) < 1.2


def test_it_is_idle_without_interactions():
    assert sum(compared(drplm(FORMULA, interacting(s, 600, strength=0)[0])) for s in range(10)) < 2


def test_noise_that_a_cluster_shares_is_no_evidence():
    fired = 0
    for seed in range(6):
        df = interacting(seed, 400, 12, strength=0)[0]
        df = df.loc[df.index.repeat(4)]
        df[["a", "y"]] += np.random.default_rng(seed).normal(size=(1600, 2))
        fired += compared(drplm(FORMULA, df, cluster=df.index.to_numpy()))
    assert fired < 2


def test_units_and_workers_do_not_matter():
    df = interacting(0, n=4000)[0]
    expected = drplm(FORMULA, df)
    assert compared(expected)
    moved = drplm(FORMULA, df.assign(x3=7 - 1e5 * df.x3, y=df.y + 3 * df.a), n_jobs=2)
    assert_allclose(moved.params - 3, expected.params, rtol=1e-4)
    assert_allclose(moved.bse, expected.bse, rtol=1e-3)
