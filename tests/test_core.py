"""The core against slow, plain versions of its formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from drinference.correction.groups import Groups
from drinference.correction.kernel import CANDIDATES, SEARCH_BINS, criterion, nadaraya_watson
from drinference.fixed_effects.within import Within, indicators
from drinference.inference.inversion import invert


def kernel(index, h):
    return np.exp(-0.5 * ((index[:, None] - index) / h) ** 2)


def exact(index, response, h, weights=1):
    near = kernel(index, h) * weights
    return near @ response / near.sum(axis=1)


@pytest.mark.parametrize("skew", [0.1, 1, 2.5])
@pytest.mark.parametrize("share", [0.001, 0.012, 0.3, 1e5])
def test_the_binned_smoother_is_the_exact_one(skew, share):
    rng = np.random.default_rng(0)
    index, weights = np.exp(skew * rng.normal(size=600)), rng.uniform(0.2, 3, 600)
    response, fold = np.log(index) / skew + rng.normal(size=600), np.arange(600) % 2
    h = share * np.array([np.ptp(index[fold == k]) for k in (0, 1)])
    fitted = nadaraya_watson(index[None], response[None], Groups.of(fold[None], weights), h)[0][0]
    for k in (0, 1):
        rows = fold == k
        slow = exact(index[rows], response[rows], h[k], weights[rows])
        assert_allclose(fitted[rows], slow, atol=0.01)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_criterion_leaves_out_rows_or_whole_clusters(clustered):
    rng = np.random.default_rng(1)
    position = rng.integers(0, SEARCH_BINS, 400) / (SEARCH_BINS - 1)
    response, clusters = np.sin(6 * position) + rng.normal(size=400), rng.integers(0, 5, 400)
    groups = Groups.of(np.zeros((1, 400), int), np.ones(400), clusters if clustered else None)
    unit = clusters if clustered else np.arange(400)
    slow = []
    for h in CANDIDATES:
        near = kernel(position, h) * (unit[:, None] != unit)
        slow.append(np.sum((response - near @ response / near.sum(axis=1)) ** 2))
    assert_allclose(criterion(position[None], response[None], groups)[:, 0], slow, rtol=1e-6)


def test_a_constant_index_gives_the_mean():
    response = np.arange(10.0)[None]
    groups = Groups.of(np.zeros((1, 10), int), np.ones(10))
    assert_allclose(nadaraya_watson(np.full((1, 10), 3.0), response, groups)[0], 4.5)


@pytest.mark.parametrize(
    ("total", "pieces", "bounded"),
    [([0, 5], 1, True), ([4, 1], 2, False), ([-4, 1], 2, False), ([0.5, 1], 1, False)],
)
def test_inversion_finds_the_set_that_a_grid_finds(total, pieces, bounded):
    total, cov = np.array(total, float), np.array([[1, 0.3], [0.3, 1]])

    def z_at(value):
        step = np.array([1, -value])
        return total @ step / np.sqrt(step @ cov @ step)

    found = invert(z_at, lambda start, root, accepted: root, 0, total, cov, 1.96)
    assert (len(found), np.isfinite(found).all()) == (pieces, bounded)
    for value in np.linspace(-30, 30, 601):
        assert any(low <= value <= high for low, high in found) == (abs(z_at(value)) <= 1.96)


@pytest.mark.parametrize("counts", [[30], [30, 6], [5, 40, 7]])
@pytest.mark.parametrize("most_explicit", [0, 2000])
def test_fixed_effects_are_removed_as_by_dummies(counts, most_explicit, monkeypatch):
    monkeypatch.setattr("drinference.fixed_effects.within.MOST_EXPLICIT", most_explicit)
    rng = np.random.default_rng(3)
    codes = [rng.permutation(np.arange(300) % count) for count in counts]
    values, weights = rng.normal(size=(300, 3)), rng.uniform(0.1, 3, 300)
    dummies = np.hstack([np.eye(count)[c] for count, c in zip(counts, codes)])
    root = np.sqrt(weights)[:, None]
    slow = values - dummies @ np.linalg.lstsq(root * dummies, root * values, rcond=None)[0]
    assert_allclose(
        Within([indicators([c], [k]) for c, k in zip(codes, counts)], weights)(values),
        slow,
        atol=1e-8,
    )
