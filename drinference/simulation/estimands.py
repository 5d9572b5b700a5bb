"""Designs for average effects, links, curves and a formula with no bar.

Each takes its `confounding` from the design "curved", "interaction" or "sigmoid".
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.random import Generator
from scipy import stats

from ..design import Array
from ..estimands import FAMILIES
from ..formula.splines import CurveBasis
from .confounding import LATENT, confound
from .draw import Draw, binary, continuous

NODES, SHARES = np.polynomial.hermite_e.hermegauss(21)  # for a mean over standard normal noise
POPULATION = 400_000  # rows, in which the mean of an effect that varies is found


def average_effect(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """An effect that varies with the controls, and whose mean over all rows is wanted."""
    return _averaged(rng, n, confounding, "ate")


def effect_on_treated(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """The same, with its mean over the treated wanted."""
    return _averaged(rng, n, confounding, "att")


def counts(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """Counts that vary more than Poisson's, with a log link."""
    draw, luck = _tempered(rng, n, confounding), rng.random(n)
    outcome = lambda index: stats.nbinom.ppf(luck, 4, 4 / (4 + np.exp(index)))  # noqa: E731
    return _linked(replace(draw, m=draw.m / 2 - 0.5, outcome=outcome), "poisson")


def odds(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """A yes or no, with a logit link."""
    draw, luck = _tempered(rng, n, confounding), rng.logistic(size=n)
    return _linked(replace(draw, m=draw.m - 0.5, outcome=lambda i: 1.0 * (i > luck)), "binomial")


def dose_response(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """A curve in a continuous dose, each of whose spline coefficients is the effect."""
    x, propensity, m = confound(confounding, rng.standard_normal((n, LATENT)))
    draw = continuous(rng, x, 3 * propensity, m)
    basis = CurveBasis().fit(draw.a)
    g = sum(share * basis(draw.g + node) for node, share in zip(NODES, SHARES))
    a, g = basis(draw.a), g / SHARES.sum()
    return replace(draw, a=a, g=g, terms=f"s(dose, k={a.shape[1] + 1})", columns={"dose": draw.a})


def curved_effect(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """An effect that is a curve in the first control."""
    draw = _tempered(rng, n, confounding)
    modifier = np.column_stack([np.ones(n), CurveBasis().fit(draw.x[:, 0])(draw.x[:, 0])])
    a, g = draw.a[:, None] * modifier, draw.g[:, None] * modifier
    return replace(draw, a=a, g=g, terms=f"a + a:s(x0, k={a.shape[1]})", columns={"a": draw.a})


def no_bar(rng: Generator, n: int, confounding: str = "curved") -> Draw:
    """Three correlated regressors that each get a coefficient, beside controls in s()."""
    x, propensity, m = confound(confounding, rng.standard_normal((n, LATENT)))
    g = np.column_stack([2 * propensity, m / 2, -propensity])
    a = g + rng.standard_normal((n, 3)) + 0.5 * rng.standard_normal((n, 1))
    named = dict(zip(["a1", "a2", "a3"], a.T))
    return Draw(x, a, g, m, rng.standard_normal(n), "a1 + a2 + a3", named, bar=False)


def _tempered(rng: Generator, n: int, confounding: str) -> Draw:
    """Keep the propensity from 0.05 to 0.95, so that an average effect has a finite variance."""
    x, propensity, m = confound(confounding, rng.standard_normal((n, LATENT)))
    return binary(rng, x, 0.05 + 0.9 * propensity, m)


def _varying(x: Array) -> Array:
    return 0.5 * x[:, 0] + np.cos(x[:, 1])


@cache
def _mean_effect(confounding: str, estimand: str) -> float:
    draw = _tempered(np.random.default_rng(0), POPULATION, confounding)
    return float(np.average(_varying(draw.x), weights=draw.g if estimand == "att" else None))


def _averaged(rng: Generator, n: int, confounding: str, estimand: str) -> Draw:
    draw = _tempered(rng, n, confounding)
    a, g, tau = draw.a, draw.g, _varying(draw.x) - _mean_effect(confounding, estimand)
    share, target = (g, a) if estimand == "att" else (np.ones(n), np.ones(n))
    error = share * (a / g - (1 - a) / (1 - g)) * draw.noise + target * tau
    return replace(
        draw,
        noise=draw.noise + a * tau,
        keywords={"estimand": estimand},
        influence=lambda effect: (np.ones(n), error, target),
    )


def _linked(draw: Draw, family: str) -> Draw:
    return replace(draw, keywords={"family": family}, influence=partial(_efficient, draw, family))


def _efficient(draw: Draw, family: str, effect: Array) -> tuple[Array, Array, Array]:
    """Residualise the treatment with the model's variance as weights."""
    model = FAMILIES[family]
    means = model.mean(draw.m + np.array([[0], [effect.item()]]))
    variances = means * (1 - means / model.most)
    untreated, treated = variances * [1 - draw.g, draw.g]
    z, own = draw.a - treated / (treated + untreated), (draw.a.astype(int), np.arange(len(draw.a)))
    return z, draw.frame(effect).y.to_numpy() - means[own], variances[own] * z
