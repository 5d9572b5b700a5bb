"""Count coverage with few units, two-way clusters and serial correlation, and test rare events.

The arguments, if any, are the number of replications and then the start of some cases' names.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator
from paired import write_table
from scipy.signal import lfilter
from scipy.stats import fisher_exact

from drinference import drplm
from drinference.simulation.confounding import LATENT, curved

FORMULA = "y ~ a | x0 + x1 + x2 + x3 + x4"
Sample = tuple[pd.DataFrame, np.ndarray, np.ndarray]  # with the two true residuals


def sample(normals: np.ndarray, treated: np.ndarray | None = None, **columns: Any) -> Sample:
    """Confound as the design "curved" does. The last two columns of `normals` are the noise."""
    x, g, m = curved(normals[:, :LATENT])
    v = normals[:, -2] if treated is None else treated - treated.mean()
    a, noise = 0.5 * g + v if treated is None else treated, normals[:, -1]
    return pd.DataFrame(x).add_prefix("x").assign(a=a, y=a + m + noise, **columns), v, noise


def normals(rng: Generator, *groups: np.ndarray) -> np.ndarray:
    """Give each grouping a quarter of every column's variance."""
    own = rng.standard_normal((len(groups[0]), LATENT + 2)) * (1 - len(groups) / 4) ** 0.5
    return own + sum(rng.standard_normal((g.max() + 1, LATENT + 2))[g] / 2 for g in groups)


def persistent(rng: Generator, units: int, periods: int) -> np.ndarray:
    shocks = rng.standard_normal((units, 50 + periods, LATENT + 2)) * (1 - 0.7**2) ** 0.5
    return lfilter([1], [1, -0.7], shocks, axis=1)[:, 50:].reshape(units * periods, -1)


def firms(rng: Generator) -> Sample:
    firm, year = np.divmod(np.arange(1200), 30)
    return sample(normals(rng, firm, year), firm=firm, year=year)


def clusters(count: int, size: int, treated: int = 0) -> Callable[[Generator], Sample]:
    def draw(rng: Generator) -> Sample:
        g = np.arange(count * size) // size
        values = normals(rng, g)
        # The treated clusters tend to be those with a high first control.
        need = np.bincount(g, values[:, 0]) / size + rng.standard_normal(count) / 2
        return sample(values, np.isin(g, need.argsort()[-treated:]) * 1.0 if treated else None, g=g)

    return draw


def panel(units: int, periods: int, common: float = 0) -> Callable[[Generator], Sample]:
    def draw(rng: Generator) -> Sample:
        unit, year = np.divmod(np.arange(units * periods), periods)
        shared = persistent(rng, 1, periods)[year] * common**0.5
        values = persistent(rng, units, periods) * (1 - common) ** 0.5 + shared
        frame, v, noise = sample(values, unit=unit, year=year)
        effects = rng.standard_normal(units)[unit] + rng.standard_normal(periods)[year] * (
            not common
        )
        return frame.assign(a=frame.a + effects, y=frame.y + 2 * effects), v, noise

    return draw


def series(rng: Generator) -> Sample:
    return sample(persistent(rng, 1, 500))


def feedback(rng: Generator) -> Sample:
    """The treatment answers the last period's shock, so it is exogenous only to the present one."""
    values = persistent(rng, 1, 500)
    values[:, -1] = rng.standard_normal(500)
    values[:, -2] += lfilter([0, 0.5], [1, -0.7], values[:, -1])
    return sample(values)


CASES: dict[str, tuple[Callable[[Generator], Sample], dict[str, Any]]] = {
    "40 firms × 30 years, two-way": (firms, {"cluster": ["firm", "year"]}),
    **{f"{k} treated of 40 clusters": (clusters(40, 25, k), {"cluster": "g"}) for k in (2, 4, 10)},
    "8 clusters": (clusters(8, 100), {"cluster": "g"}),
    "Panel 50 × 10, absorb year and unit": (panel(50, 10), {"absorb": ["year", "unit"]}),
    "Panel 15 × 40, absorb year and unit": (panel(15, 40), {"absorb": ["year", "unit"]}),
    'Panel 10 × 150 with common shocks, hac="auto"': (
        panel(10, 150, common=0.5),
        {"absorb": "unit", "time": "year", "hac": "auto"},
    ),
    'Series of 500, hac="auto"': (series, {"hac": "auto"}),
    "Series of 500, hac=5": (series, {"hac": 5}),
    'Series of 500 with feedback, hac="auto"': (feedback, {"hac": "auto"}),
}


def cover(name: str, number: int) -> list[float]:
    """Return the error and the half-length of the default, and then of standard DML."""
    draw, keywords = CASES[name]
    frame, v, noise = draw(np.random.default_rng([1, number]))
    table = drplm(FORMULA, frame, **keywords).compare().loc[["dr", "dml"]]
    return [*(table.estimate - 1), *(table.conf_high - table.estimate), v @ noise / (v @ v)]


def reject(treated: int, rates: tuple[float, float], number: int) -> list[bool]:
    rng, a = np.random.default_rng([2, number]), np.arange(2000) < treated
    frame = pd.DataFrame(rng.standard_normal((2000, LATENT))).add_prefix("x").assign(a=a)
    frame["y"] = rng.random(2000) < np.where(a, rates[1], rates[0])
    fit, exact = drplm(FORMULA, frame), fisher_exact(pd.crosstab(frame.a, frame.y))
    covers = abs(fit.params.iloc[0] - np.diff(rates)[0]) < np.ptp(fit.conf_int().iloc[0]) / 2
    return [
        *(np.array([fit.pvalues.iloc[0], fit.score_test().pvalue, exact.pvalue]) < 0.05),
        covers,
    ]


def main(reps: str = "400", *wanted: str) -> None:
    numbers = range(int(reps))
    rows: list[list[Any]] = [["Design", "Coverage", "Length", "Coverage, dml", "Length, dml"]]
    for name in (name for name in CASES if name.startswith(wanted or "")):
        found = np.array(Parallel(-1)(delayed(cover)(name, i) for i in numbers))
        coverage = np.mean(abs(found[:, :2]) < found[:, 2:4], axis=0)
        length = np.median(found[:, 2:4], axis=0) / (1.96 * found[:, 4].std())
        rows.append([name, *(f"{c:.3f} | {each:.2f}" for c, each in zip(coverage, length))])
        print(*rows[-1], sep="  ", flush=True)
    if wanted and "rare" not in wanted:
        return
    events: list[list[Any]] = [
        ["Treated rows", "Rate", "Treated rate", "Wald", "Score", "Fisher", "Coverage"]
    ]
    for treated, rates in RARE:
        found = np.mean(Parallel(-1)(delayed(reject)(treated, rates, i) for i in numbers), axis=0)
        events.append([treated, *rates, *(f"{share:.3f}" for share in found)])
        print(*events[-1], sep="  ", flush=True)
    if not wanted:
        write_table("dependence", rows)
        write_table("events", events)


RARE = [
    (20, (0.03, 0.03)),
    (200, (0.03, 0.03)),
    (20, (0.03, 0.2)),
    (20, (0.03, 0.4)),
    (200, (0.03, 0.08)),
]

if __name__ == "__main__":
    main(*sys.argv[1:])
