"""Measure the size of the 5% test under the default cluster, beside clustering by the unit.

The treatment has no effect in any design. The arguments, if any, are the number of replications
and then the start of some cases' names.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator
from paired import write_table
from scipy.signal import lfilter

from drinference import CheckWarning, drplm

Sample = tuple[pd.DataFrame, dict[str, Any]]


def persistent(rng: Generator, units: int, periods: int, rho: float) -> np.ndarray:
    shocks = rng.standard_normal((units, 30 + periods)) * (1 - rho**2) ** 0.5
    return lfilter([1], [1, -rho], shocks, axis=1)[:, 30:]


def panel(
    rng: Generator,
    units: int,
    periods: int,
    rho: float = 0,
    common: float = 0,
    law: bool = False,
    rough: bool = False,
) -> Sample:
    unit, year = np.divmod(np.arange(units * periods), periods)
    a, y, x = (persistent(rng, units, periods, rho).ravel() for _ in range(3))
    loading = common * rng.standard_normal(units)[unit]
    a, y = (each + loading * rng.standard_normal(periods)[year] for each in (a, y))
    if law:
        a = 1.0 * (year >= np.where(unit % 2, periods, periods // 2))
    frame = pd.DataFrame({"unit": unit, "year": year, "a": a, "y": y + x, "x": x})
    if rough:
        frame = frame.assign(a=a * np.exp(x), y=y * np.exp(x) + x).sample(
            frac=0.7, random_state=rng
        )
    return frame, {"absorb": ["year", "unit"]}


def workers(rng: Generator, states: int, rho: float) -> Sample:
    state, year = np.divmod(np.arange(states * 100) // 10, 10)
    x, noise = rng.standard_normal((2, len(state)))
    frame = pd.DataFrame({"unit": state, "year": year, "job": rng.integers(50, size=len(state))})
    y = x + noise + persistent(rng, states, 10, rho)[state, year] / 2
    a = 1.0 * (state % 2 == 0) * (year >= 5)
    return frame.assign(a=a, y=y, x=x), {"absorb": ["unit", "year", "job"]}


def gravity(rng: Generator, family: str | None) -> Sample:
    pair, year = np.divmod(np.arange(25 * 25 * 4), 4)
    origin, destination = np.divmod(pair, 25)
    a, x, shock = rng.standard_normal((3, 25 * 25))[:, pair]
    size = rng.standard_normal(25)
    y = size[origin] + size[destination] - x + (shock + rng.standard_normal(len(pair))) / 2
    frame = pd.DataFrame({"unit": pair, "o": origin, "d": destination, "year": year})
    frame = frame.assign(a=1.0 * (a > 0.5), x=x, y=np.exp(y) if family else y)
    return frame[origin != destination], {"absorb": ["o:year", "d:year"], "family": family}


CASES: dict[str, Callable[[Generator], Sample]] = {
    "120 units × 8, independent errors": partial(panel, units=120, periods=8),
    "40 × 25, independent errors": partial(panel, units=40, periods=25),
    "60 × 6, unbalanced, with heavy tails": partial(panel, units=60, periods=6, rough=True),
    "50 × 10, a law, persistent errors": partial(panel, units=50, periods=10, rho=0.5, law=True),
    "50 × 10, a law, independent errors": partial(panel, units=50, periods=10, law=True),
    "15 × 40, a law, persistent errors": partial(panel, units=15, periods=40, rho=0.5, law=True),
    "20 × 40, all persistent": partial(panel, units=20, periods=40, rho=0.5),
    "100 × 15, shocks common to a year": partial(panel, units=100, periods=15, common=0.5),
    "A law in 30 states, occupations absorbed too": partial(workers, states=30, rho=0),
    "The same in 12 states, persistent errors": partial(workers, states=12, rho=0.5),
    "Gravity, 25 countries, in logs": partial(gravity, family=None),
    "Gravity, Poisson": partial(gravity, family="poisson"),
}


def replicate(name: str, number: int) -> list[float]:
    frame, keywords = CASES[name](np.random.default_rng([3, number]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CheckWarning)
        fit = partial(drplm, "y ~ a | x", frame, learner="ols", repeats=1, **keywords)
        default = fit()
        own = default if default.n_clusters == frame.unit.nunique() else fit(cluster="unit")
    lengths = [np.ptp(each.conf_int().loc["a"]) for each in (default, own)]
    return [default.pvalues["a"] < 0.05, own.pvalues["a"] < 0.05, lengths[0] / lengths[1]]


def main(reps: str = "400", *wanted: str) -> None:
    rows = [["Design", "Size, default", "Size, by unit or pair", "Length"]]
    for name in (name for name in CASES if name.startswith(wanted or "")):
        found = np.mean(Parallel(-1)(delayed(replicate)(name, i) for i in range(int(reps))), axis=0)
        rows.append([name, f"{found[0]:.3f}", f"{found[1]:.3f}", f"{found[2]:.2f}"])
        print(*rows[-1], sep="  ", flush=True)
    if not wanted:
        write_table("clusters", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
