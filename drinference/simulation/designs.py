"""Designs with one treatment and independent rows.

The experiments are those of Dukes, Vansteelandt and Whitney (2024).
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from . import confounding
from .draw import Draw, binary, chained, continuous


def interaction(rng: Generator, n: int, smoothness: float = 1.0) -> Draw:
    """Experiment 1: the slope of x0 changes sign with x1, so a linear model sees nothing.

    x0 enters to the power `smoothness`, with its sign. Below 1 that gives a cusp, and 0 a jump.
    """
    x, log_odds, m = confounding.interaction(rng.standard_normal((n, 2)), smoothness)
    return binary(rng, x, expit(log_odds), m)


def sigmoid(rng: Generator, n: int, smoothness: float = 1.0) -> Draw:
    """Experiment 2: a steep rise in the middle of x0, whose width is in step with `smoothness`."""
    x, log_odds, m = confounding.sigmoid(rng.standard_normal((n, 2)), smoothness)
    return binary(rng, x, expit(log_odds), m)


def sparse(
    rng: Generator,
    n: int,
    p: int = 200,
    sparsity: float = 2.0,
    treatment_scale: float = 0.82,
    outcome_scale: float = 0.82,
) -> Draw:
    """Experiment 3: `p` correlated controls, the j-th with coefficient scale / j ** sparsity."""
    x = chained(rng.standard_normal((n, p)))
    signal = x @ np.arange(1.0, p + 1) ** -sparsity
    return continuous(rng, x, treatment_scale * signal, outcome_scale * signal)


def linear(rng: Generator, n: int) -> Draw:
    """Both models are linear, so OLS is right and flexibility can only cost."""
    x = chained(rng.standard_normal((n, 5)))
    g, m = np.array([[0.8, -0.5, 0.3, 0.2, -0.1], [1.0, 0.5, -0.5, 0.25, 0.1]]) @ x.T
    return continuous(rng, x, g, m)


def curved(rng: Generator, n: int) -> Draw:
    """Both models bend in the same places, so the learners' errors add up."""
    x, log_odds, m = confounding.curved(rng.standard_normal((n, 5)))
    return continuous(rng, x, log_odds / 2, m)


def steps(rng: Generator, n: int) -> Draw:
    """Both models jump in the same places, which smooth learners blur."""
    x = chained(rng.standard_normal((n, 5)))
    high, corner, low = x[:, 0] > 0.3, (x[:, 1] > 0) & (x[:, 2] < 0.5), x[:, 3] < -0.7
    return continuous(rng, x, high + 0.8 * corner - 0.6 * low, 1.5 * high + corner - low)


def skewed(rng: Generator, n: int) -> Draw:
    """x0 is lognormal like an income, and scales noise that has heavy tails."""
    x = chained(rng.standard_normal((n, 5)))
    x[:, 0] = np.exp(0.6 * x[:, 0])
    income, other = x[:, 0], x[:, 1]
    g = expit(income * (0.8 - 0.1 * income) + 0.3 * other - 1.2)
    draw = binary(rng, x, g, 0.8 * income**2 + other)
    return replace(draw, noise=income * rng.standard_t(3, n))
