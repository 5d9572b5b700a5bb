"""Designs with several treatments, clusters, weights, fixed effects or instruments.

Each takes its `confounding` from the design "curved", "interaction" or "sigmoid".
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from ..design import Array
from .confounding import LATENT, confound
from .draw import Draw, binary


def two_treatments(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """A binary treatment, and a continuous one that depends on it."""
    first = _independent(rng, n, confounding)
    trend = 2 * first.g**2
    dose = trend + 0.5 * first.a + rng.standard_normal(n)
    return replace(
        first,
        a=np.column_stack([first.a, dose]),
        g=np.column_stack([first.g, trend + 0.5 * first.g]),
        terms="a1 + a2",
        columns={"a1": first.a, "a2": dose},
    )


def three_arms(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """A reference arm and two others, whose propensities all depend on the controls."""
    draw = _independent(rng, n, confounding)
    odds = np.column_stack([1 - draw.g, draw.g, np.full(n, 0.5) - 0.3 * draw.g])
    propensities = odds / odds.sum(axis=1, keepdims=True)
    arm = (rng.random((n, 1)) > propensities.cumsum(axis=1)[:, :2]).sum(axis=1)
    dummies = np.eye(3)[arm, 1:]
    return replace(draw, a=dummies, g=propensities[:, 1:], terms="C(arm)", columns={"arm": arm})


def varying_effect(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """The effect is linear in the first control."""
    draw = _independent(rng, n, confounding)
    modifier = np.column_stack([np.ones(n), draw.x[:, 0]])
    a, g = draw.a[:, None] * modifier, draw.g[:, None] * modifier
    return replace(draw, a=a, g=g, terms="a + a:x0", columns={"a": draw.a})


def clusters(rng: Generator, n: int, confounding: str = "curved", count: int = 50) -> Draw:
    """Clusters of unequal size, the largest about ten times the smallest."""
    return _clustered(rng, _unequal(rng, n, count), confounding, shared=0.3)


def cluster_controls(rng: Generator, n: int, confounding: str = "curved", size: int = 10) -> Draw:
    """The first two controls are constant within clusters, so a learner could memorise them."""
    return _clustered(rng, np.arange(n) // size, confounding, shared=np.array([1, 1, 0, 0, 0]))


def cluster_trial(rng: Generator, n: int, confounding: str = "curved", count: int = 50) -> Draw:
    """The treatment and every control are constant within clusters, so only the clusters count."""
    cluster, draw = np.arange(n) % count, _independent(rng, count, confounding)
    return Draw(
        draw.x[cluster],
        draw.a[cluster],
        draw.g[cluster],
        draw.m[cluster],
        noise=_shared_normals(rng, cluster, 0.3)[:, 0],
        columns={"cluster": cluster},
        keywords={"cluster": "cluster"},
    )


def panel(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """Units seen twice, with unit effects in the controls, the treatment and the outcome."""
    return _panel(rng, np.arange(n) // 2, confounding)


def two_way_panel(rng: Generator, n: int, confounding: str = "curved", periods: int = 8) -> Draw:
    """Unit and period effects, in an unbalanced panel whose errors drift within each unit."""
    units = 2 * n // periods + 1
    presence = np.repeat(rng.uniform(0.1, 1, units), periods)
    cells = rng.choice(units * periods, n, replace=False, p=presence / presence.sum())
    unit, period = np.divmod(cells, periods)
    draw, time = _panel(rng, unit, confounding), period / (periods - 1) - 0.5
    treatment_drift, outcome_drift = rng.standard_normal((2, units))[:, unit] * time
    return replace(
        draw,
        a=draw.a + time + treatment_drift,
        g=draw.g + time,
        m=draw.m + np.sin(3 * time),
        noise=draw.noise + outcome_drift,
        columns={"unit": unit, "period": period},
        keywords={"absorb": ["unit", "period"]},
    )


def weights(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """A survey that favours rows by their outcome, so that an unweighted fit is biased."""
    population = _independent(rng, _population(n), confounding)
    return _surveyed(rng, population, n, population.a - population.g)


def instrument(rng: Generator, n: int, confounding: str = "curved", strength: float = 1.0) -> Draw:
    """A hidden confounder, and a binary instrument that moves the treatment by `strength`."""
    draw = _independent(rng, n, confounding)
    return _instrumented(draw, rng.standard_normal(n), strength)


def weak_instrument(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """As `instrument`, with a first-stage F of about 4 at any n."""
    return instrument(rng, n, confounding, strength=4 / n**0.5)


def combined(rng: Generator, n: int, confounding: str = "curved", count: int = 50) -> Draw:
    """Unequal clusters, survey weights and a strong instrument together."""
    cluster = _unequal(rng, _population(n), count)
    draw = _clustered(rng, cluster, confounding, shared=0.3)
    population = _instrumented(draw, _shared_normals(rng, cluster, 0.3)[:, 0], strength=1.0)
    return _surveyed(rng, population, n, draw.a - draw.g)


def _independent(rng: Generator, n: int, confounding: str) -> Draw:
    return binary(rng, *confound(confounding, rng.standard_normal((n, LATENT))))


def _unequal(rng: Generator, n: int, count: int) -> Array:
    shares = np.geomspace(1, 10, count)
    others = rng.choice(count, n, p=shares / shares.sum())
    # Each cluster is given one row first, so that none is empty.
    return np.concatenate([np.arange(count), others])[:n]


def _shared_normals(rng: Generator, group: Array, share: float | Array, width: int = 1) -> Array:
    """Return standard normal columns, with a `share` of their variance common to each group."""
    common = rng.standard_normal((group.max() + 1, width))[group]
    return share**0.5 * common + (1 - share) ** 0.5 * rng.standard_normal((len(group), width))


def _clustered(rng: Generator, cluster: Array, confounding: str, shared: float | Array) -> Draw:
    x, g, m = confound(confounding, _shared_normals(rng, cluster, shared, LATENT))
    # A uniform that is correlated within clusters leaves each row's chance of treatment at g.
    luck, noise = _shared_normals(rng, cluster, 0.3, 2).T
    a = (ndtr(luck) < g).astype(np.float64)
    return Draw(x, a, g, m, noise, columns={"cluster": cluster}, keywords={"cluster": "cluster"})


def _panel(rng: Generator, unit: Array, confounding: str) -> Draw:
    n, ability = len(unit), rng.standard_normal(unit.max() + 1)[unit]
    normals = _shared_normals(rng, unit, 0.3, LATENT)
    normals[:, 0] = 0.6 * ability + 0.8 * rng.standard_normal(n)
    x, chance, m = confound(confounding, normals)
    # The treatment is continuous, because a unit's effect must add to its mean.
    g, (spread, noise) = 2 * chance + ability, rng.standard_normal((2, n))
    named = {"unit": unit}
    return Draw(x, g + spread, g, m + ability, noise, columns=named, keywords={"absorb": "unit"})


def _instrumented(draw: Draw, hidden: Array, strength: float) -> Draw:
    """Make the draw's treatment the instrument of a new one, which shares noise with y."""
    return replace(
        draw,
        a=strength * draw.a + 2 * draw.g + hidden,
        g=(strength + 2) * draw.g,
        noise=0.6 * hidden + 0.8 * draw.noise,
        columns={**draw.columns, "z": draw.a},
        keywords={**draw.keywords, "instruments": "z"},
        g_z=draw.g,
    )


def _population(n: int) -> int:
    """Return a size from which a survey that takes half the rows is sure to get n."""
    return 3 * n + 100


def _surveyed(rng: Generator, population: Draw, n: int, surprise: Array) -> Draw:
    """Sample n rows, favouring those whose noise has the sign of `surprise`, and weight them."""
    chance = 0.15 + 0.7 * expit(3 * surprise * population.noise)
    rows = np.flatnonzero(rng.random(len(chance)) < chance)[:n]
    arrays: dict[str, Any] = {
        name: v[rows] for name, v in vars(population).items() if isinstance(v, np.ndarray)
    }
    columns = {name: values[rows] for name, values in population.columns.items()}
    return Draw(
        **arrays,
        columns=columns | {"weight": 1 / chance[rows]},
        keywords={**population.keywords, "weights": "weight"},
    )
