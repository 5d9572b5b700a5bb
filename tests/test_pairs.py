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
    root = np.sqrt(rng.uniform(0.5, 1.5, n))
    lines = np.column_stack([np.ones(n), x]) * root[:, None]
    M = np.eye(n) - lines @ np.linalg.pinv(lines)
    distances = cdist(np.arcsinh(x), np.arcsinh(x), "sqeuclidean")
    K = np.exp(-pairs.DISTANCE * distances / distances.mean()) * np.outer(root, root)
    monkeypatch.setattr(pairs, "_signs", lambda units: np.eye(n))  # the traces are then exact
    found = pairs.Pairs(x, lambda values: values @ M, root)
    leading = found.leading().T @ found.leading()
    assert np.linalg.norm(leading @ np.linalg.eigh(M @ K @ M)[1][:, -1]) > 0.98
    M2 = M - leading
    off = M2 @ K @ M2 - np.trace(M2 @ K) / np.trace(M2) * M2
    W = leading + np.trace(M2 @ K) / np.trace(off @ off) * off
    assert_allclose(found.shared(residuals), (residuals * root) @ W / root, atol=1e-4)


@pytest.mark.parametrize(("p", "shape"), [(60, np.square), (80, np.square), (60, np.abs)])
def test_a_bend_that_all_columns_share_is_not_overcorrected(p, shape):
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x, (shock, noise) = rng.normal(size=(2500, p)), rng.normal(size=(2, 2500))
        g = 0.3 * (bend := shape(x).sum(axis=1)) / bend.std()
        df = pd.DataFrame(x).add_prefix("x").assign(a=g + shock, y=2 * g + shock + noise)
        res = drplm(FORMULA, df)
        assert compared(res)
        errors.append((res.params["a"] - 1 - shock @ noise / (shock @ shock)) / res.bse["a"])
    assert abs(np.mean(errors)) < 1.2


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
        assert "The correction moves" not in str(res)
        errors.append((sign * res.compare().estimate[["dml", "dr"]] - oracle) / error)
    standard, corrected = np.mean(errors, axis=0)
    assert standard > 1.5
    assert abs(corrected) < 1.2


@pytest.mark.parametrize("units", ["absorb", "C(id)"])
def test_a_short_panel_keeps_its_units_whole(units):
    df, _, _ = interacting(0, n=10_000)
    df = df.assign(id=df.index // 2).sample(frac=1, random_state=0)
    formula, keywords = (
        (FORMULA, {"absorb": "id"}) if units == "absorb" else (FORMULA + "+C(id)", {})
    )
    res = drplm(formula, df, **keywords)
    assert compared(res)
    assert abs(res.params["a"] - 1) < 2.5 * res.bse["a"] < res.compare().estimate["dml"] - 0.98


def test_rows_of_little_weight_do_not_hide_the_interactions():
    for seed in range(3):
        df, _, _ = interacting(seed)
        light = df.index % 2 == 1
        df.loc[light, ["a", "y"]] += 30 * np.random.default_rng(seed).normal(size=(1250, 2))
        res = drplm(FORMULA, df, weights=np.where(light, 1e-4, 1))
        assert compared(res)
        assert res.bse["a"] < 0.045


def test_any_treatment_column_can_show_them():
    for seed in range(3):
        df = interacting(seed)[0]
        df["b"] = 3 * df.x1 + np.random.default_rng([seed, 1]).normal(size=len(df))
        assert compared(drplm("y ~ a + b | .", df))


def test_a_time_series_is_left_alone():
    assert not compared(drplm(FORMULA, interacting(0)[0], hac="auto"))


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
