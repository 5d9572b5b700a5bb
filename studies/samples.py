"""Samples with a known effect, each with the error of an oracle that knows g and m."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catalog import DESIGNS
from numpy.random import Generator
from regressions import REGRESSIONS, SKEWED, dummies

from drinference import drplm
from drinference.simulation import Draw
from drinference.simulation.draw import continuous

MOST_ROWS = 60_000
LIFT = 0.2  # of a skewed outcome, by the treatment


class Sample(NamedTuple):
    """The oracle's estimate is off by Σ scores / slope."""

    frame: pd.DataFrame
    effect: float
    scores: np.ndarray
    slope: float
    formula: str = "y ~ a | ."
    keywords: dict[str, Any] = {}

    @classmethod
    def linear(cls, frame: pd.DataFrame, effect: float, v: Any, noise: Any) -> "Sample":
        return cls(frame, effect, v * noise, v @ v)

    def beside_oracle(self, estimate: float, half: float) -> list[float]:
        """Return an estimator's error and half-length, and then the oracle's."""
        best = np.array([self.scores.sum(), 1.96 * np.linalg.norm(self.scores)]) / self.slope
        return [estimate - self.effect, half, *best]


Source = Callable[[Generator, int], Sample]


def ours(sample: Sample) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        row = drplm(sample.formula, sample.frame, **sample.keywords).tidy().iloc[0]
    return sample.beside_oracle(row.estimate, row.conf_high - row.estimate)


def dense(p: int, rng: Generator, n: int) -> Draw:
    """Every one of p controls confounds a little."""
    x = rng.normal(size=(n, p))
    return continuous(rng, x, m := 1.5 * x.sum(axis=1) / p**0.5, m)


def interacting(p: int, rng: Generator, n: int) -> Draw:
    """Every pair of p controls interacts a little."""
    x = rng.normal(size=(n, p))
    products = np.sum(x @ np.triu(rng.normal(size=(p, p)), 1) * x, axis=1)
    return continuous(rng, x, m := x[:, 0] + 0.3 * products / products.std(), m)


def faint_curves(rng: Generator, n: int) -> Draw:
    x = rng.normal(size=(n, 20))
    return continuous(rng, x, m := x**2 @ np.r_[0.5, 0.5, [0.025] * 18], m)


SIMULATED = DESIGNS | {"faint curves": faint_curves}
SIMULATED |= {f"dense {p}": partial(dense, p) for p in (40, 100, 200)}
SIMULATED |= {f"pairs {p}": partial(interacting, p) for p in (15, 40)}


def simulated(name: str, spread: float, rng: Generator, n: int) -> Sample:
    """Draw from a design. With a `spread`, the effect is 1 plus that many times a new control."""
    draw = SIMULATED[name](rng, n)
    v, gap = draw.a - draw.g, spread * rng.normal(size=len(draw.a))
    if spread:
        draw = replace(draw, x=np.column_stack([draw.x, gap]), m=draw.m + gap * draw.a)
    w = draw.columns.get(draw.keywords.get("weights"), 1)
    scores = w * v * (draw.noise + gap * v)
    return Sample(draw.frame(), 1, scores, w * v @ v, draw.formula, dict(draw.keywords))


def learned(kind: str, frame: pd.DataFrame, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return what boosted trees, or a neural network, learn of a target from some rows."""
    from lightgbm import LGBMRegressor, early_stopping
    from sklearn.neural_network import MLPRegressor

    x, scaled = dummies(frame), (target - target.mean()) / target.std()
    x = ((x - x.mean()) / x.std()).fillna(0).clip(-5, 5).to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if kind == "network":
            model = MLPRegressor(hidden_layer_sizes=(32, 16), alpha=0.05, early_stopping=True)
            model.set_params(random_state=0).fit(x[rows], scaled[rows])
        else:
            held, rows = np.split(rows, [len(rows) // 5])
            model = LGBMRegressor(n_estimators=600, learning_rate=0.05, num_leaves=12, verbose=-1)
            stop = [early_stopping(30, verbose=False)]
            model.fit(x[rows], scaled[rows], eval_set=[(x[held], scaled[held])], callbacks=stop)
        return target.mean() + target.std() * model.predict(x)


class World(NamedTuple):
    """A real table, with fits to it that serve as the true g and m."""

    frame: pd.DataFrame
    g: np.ndarray
    m: np.ndarray
    effect: float = 0

    def _drawn(self, rng: Generator, rows: np.ndarray) -> tuple[Any, ...]:
        """Return some rows, with their g and m, and their two residuals with random signs."""
        frame, g, m = self.frame.iloc[rows].reset_index(drop=True), self.g[rows], self.m[rows]
        residuals = np.array([frame.a - g, frame.y - self.effect * frame.a - m])
        v, noise = rng.choice([-1, 1], (2, len(rows))) * residuals
        if self.frame.a.nunique() == 2:
            v = (rng.random(len(rows)) < g) - g
        return frame.assign(a=(g + v).round(12)), g, m, v, noise

    def constant(self, rng: Generator, n: int) -> Sample:
        """Draw up to n different rows, or past 10,000 any n, with one effect for all."""
        count = len(self.frame)
        rows = rng.integers(count, size=n) if n > 10_000 else rng.permutation(count)[:n]
        frame, _, m, v, noise = self._drawn(rng, rows)
        return Sample.linear(
            frame.assign(y=self.effect * frame.a + m + noise), self.effect, v, noise
        )

    def lifted(self, estimand: str | None, rng: Generator, n: int) -> Sample:
        """Draw n rows whose treatment raises the outcome by a share."""
        weights = {None: self.g * (1 - self.g), "ate": None, "att": self.g}[estimand]
        effect = np.average(LIFT * self.m, weights=weights)
        frame, g, m, v, noise = self._drawn(rng, rng.integers(len(self.frame), size=n))
        a, gap = frame.a.to_numpy(), LIFT * m - effect
        frame, noise = frame.assign(y=(m + noise) * (1 + LIFT * a)), noise * (1 + LIFT * a)
        if estimand is None:
            return Sample.linear(frame, effect, v, noise + gap * v)
        averaged, chance = (np.ones(n), 1) if estimand == "ate" else (a, g)
        scores = averaged * gap + chance * v / (g * (1 - g)) * noise
        return Sample(frame, effect, scores, averaged.sum(), keywords={"estimand": estimand})


@cache
def world(name: str, kind: str) -> World:
    """Learn g from one half of a table, and m from the other."""
    frame = REGRESSIONS[name].frame().sample(frac=1, random_state=0)[:MOST_ROWS]
    first, second = np.array_split(np.arange(len(frame)), 2)
    a, y = frame.a.to_numpy(), frame.y.to_numpy()
    g = learned(kind, frame, a, first).clip(a.min(), a.max())
    effect = (a - g) @ (y - learned(kind, frame, y, second)) / ((a - g) @ (a - g))
    return World(frame, g, learned(kind, frame, y - effect * a, second), effect)


@cache
def skewed_world(name: str, kind: str) -> World:
    """The treatment is a coin in a "trial", and follows its own propensity if "observed"."""
    frame = SKEWED[name].frame().sample(frac=1, random_state=0)[:MOST_ROWS]
    g, m = (learned("trees", frame, frame[c].to_numpy(), np.arange(len(frame))) for c in "ay")
    return World(frame, np.full(len(g), 0.5) if kind == "trial" else g.clip(0.1, 0.9), m)


def source(name: str) -> Source:
    """Read "curved", "curved, varying", "hotels, trees", "firms, trial" or "firms, trial, ate"."""
    name, kind, estimand = (*name.split(", "), None, None)[:3]
    if kind in ("trees", "network"):
        return world(name, kind).constant
    if kind in ("trial", "observed"):
        return partial(skewed_world(name, kind).lifted, estimand)
    return partial(simulated, name, 1.0 if kind else 0.0)
