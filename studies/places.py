"""Confounding with detail at every scale, as places have. It is too fine for any learner."""

import numpy as np
from numpy.random import Generator

from drinference.simulation.draw import Draw, continuous


def districts(rng: Generator, n: int) -> Draw:
    """Five districts on a map, each the ground nearest to its centre, with a level of its own."""
    x = rng.random((n, 5))
    centres = np.array([[0.15, 0.2], [0.55, 0.1], [0.85, 0.5], [0.45, 0.55], [0.2, 0.9]])
    district = ((x[:, None, :2] - centres) ** 2).sum(axis=2).argmin(axis=1)
    level = np.array([-1, 0.4, 1, -0.3, 0.7])[district]
    return continuous(rng, x, 0.6 * level + 0.5 * x[:, 2], level + x[:, 2])


def terrain(rng: Generator, n: int) -> Draw:
    """A random surface on a map, whose correlation falls exponentially with distance."""
    x = rng.random((n, 5))
    frequencies = 4 * rng.standard_normal((400, 2)) / abs(rng.standard_normal((400, 1)))
    height = np.zeros(n)
    for frequency, phase in zip(frequencies, rng.uniform(0, 2 * np.pi, 400)):
        height += np.cos(x[:, :2] @ frequency + phase) / 200**0.5
    return continuous(rng, x, 0.5 * height, 0.9 * height)


def wedge(rng: Generator, n: int) -> Draw:
    """A jump for rows that pass two tests, each on a weighted sum, in three columns together."""
    x = rng.standard_normal((n, 6))
    passes = (x[:, 0] + x[:, 1] > -0.3) & (x[:, 2] - 0.6 * x[:, 0] < 0.5)
    return continuous(rng, x, 0.9 * passes, 1.4 * passes)
