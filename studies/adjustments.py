"""Leave out each adjustment of the default method, on designs where it acts."""

import warnings
from collections.abc import Callable
from functools import cache
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from paired import figures, write_table
from regressions import REGRESSIONS, dummies
from sklearn.ensemble import HistGradientBoostingRegressor

from drinference import DRPLM
from drinference.estimands.linear import contrasts, steps
from drinference.estimands.linear.corrected import Corrected
from drinference.fit import LinearFit
from drinference.inference import solve
from drinference.options import Options
from drinference.sampling import critical_value
from drinference.simulation import DESIGNS, Draw
from drinference.simulation.draw import continuous
from drinference.simulation.oracle import Oracle


def dense(p: int) -> Callable[..., Draw]:
    """Every one of p controls confounds a little."""

    def draw(rng: np.random.Generator, n: int) -> Draw:
        x = rng.normal(size=(n, p))
        m = 1.5 * x.sum(axis=1) / p**0.5
        return continuous(rng, x, m, m)

    return draw


def interacting(p: int) -> Callable[..., Draw]:
    """Every pair of p controls interacts a little."""

    def draw(rng: np.random.Generator, n: int) -> Draw:
        x = rng.normal(size=(n, p))
        products = np.sum(x @ np.triu(rng.normal(size=(p, p)), 1) * x, axis=1)
        m = x[:, 0] + 0.3 * products / products.std()
        return continuous(rng, x, m, m)

    return draw


@cache
def real(name: str) -> Callable[..., Draw]:
    """A table's controls and residuals, with boosted trees' fits to it as the truth."""
    df, trees = REGRESSIONS[name].frame(), HistGradientBoostingRegressor(random_state=0)
    x, y = dummies(df).to_numpy(), df.y.to_numpy()
    g, m = (trees.set_params(max_depth=3).fit(x, t).predict(x) for t in (df.a, y))

    def draw(rng: np.random.Generator, n: int) -> Draw:
        rows = rng.choice(len(x), n, replace=False)
        chance, noise = g[rows].clip(0, 1), (y - m)[rows] * rng.choice([-1, 1], n)
        return Draw(x[rows], rng.binomial(1, chance).astype(float), chance, m[rows], noise)

    return draw


OWN = {"dense 40": dense(40), "dense 200": dense(200)}
OWN |= {f"pairs {p}": interacting(p) for p in (15, 40)}
# The design, its rows and its replications.
CASES = {
    "pooled_folds": [("linear", 100, 150), ("savings", 300, 100), ("weights", 1000, 40)],
    "paired_halves": [("linear", 100, 150), ("savings", 300, 100)],
    "leverage_weights": [("skewed", 300, 100), ("houses", 1000, 60), ("lalonde", 2500, 60)],
    "whole_fits": [("dense 40", 100, 100), ("dense 200", 300, 24)],
    "shrinkage_bias": [("dense 200", 100, 40)],
    "compare_neighbours": [("districts", 1000, 40), ("curved", 1000, 40), ("savings", 2500, 40)],
    "compare_pairs": [("pairs 15", 1000, 40), ("pairs 40", 2500, 40), ("sparse", 1000, 100)],
}
IDLE = {"leverage_weights": 1.0}
NAMES = {"compare_neighbours": "neighbours", "compare_pairs": "alike rows"}


def replicate(step: str, source: Callable[..., Draw], n: int, number: int) -> list[list[float]]:
    """Return the paired figures' row with the step, and without it."""
    draw = source(np.random.default_rng([0, n, number]), n)
    design = DRPLM.from_formula(draw.formula, draw.frame(), **draw.keywords).design
    left_out = patch.object(
        contrasts if step in NAMES else steps, step, lambda *arguments: IDLE.get(step)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = LinearFit(design, Options(progress=False))
        with left_out:
            without = solve(Corrected(fit.nuisances, fit.sampling), fit.sampling)
    oracle = Oracle(draw, design, np.ones(1))
    best = solve(oracle, oracle.sampling)
    beside = best.params[0] - 1, 1.96 * best.standard_errors[0]
    return [
        [e.params[0] - 1, critical_value(0.05, e.df[0]) * e.standard_errors[0], *beside]
        for e in (fit.estimate, without)
    ]


def main() -> None:
    rows = [["Adjustment", "Design", "n", "Replications", "With", "Without"]]
    for step, cases in CASES.items():
        for name, n, reps in cases:
            source = real(name) if name in REGRESSIONS else (DESIGNS | OWN)[name]
            found = Parallel(-1)(delayed(replicate)(step, source, n, i) for i in range(reps))
            label = NAMES.get(step, step.replace("_", " "))
            rows.append(
                [label, name, f"{n:,}", reps, *(figures(each, True) for each in zip(*found))]
            )
            print(*rows[-1], sep="  ", flush=True)
    write_table("adjustments", rows)


if __name__ == "__main__":
    main()
