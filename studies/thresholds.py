"""How often `diagnostics()` raises an alarm on healthy data.

    OMP_NUM_THREADS=1 python studies/thresholds.py

It fits the default call to draws from designs where the model holds, and prints the tables in
docs/diagnostics.md. Choose thresholds on one seed, and measure them on another.
"""

import argparse

import numpy as np
import pandas as pd
from catalog import DESIGNS
from scipy.special import expit

from drinference import drplm
from drinference.simulation.draw import Draw, binary

SIZES = [100, 300, 1000, 3000]


def trial(rng: np.random.Generator, n: int) -> Draw:
    """A randomised trial whose controls predict nothing, so that R² hovers about zero."""
    return binary(rng, rng.normal(size=(n, 5)), np.full(n, 0.5), np.zeros(n))


def uneven(rng: np.random.Generator, n: int) -> Draw:
    """About a fifth of the rows are treated."""
    x = rng.normal(size=(n, 3))
    return binary(rng, x, expit(0.6 * x[:, 0] - 1.5), np.sin(x[:, 0]) + x[:, 1])


ANY_SIZE = ["linear", "interaction", "sigmoid", "curved", "steps", "two_treatments", "weights"]
# Below 1,000 rows these have few clusters, small arms or a weak first stage: true alarms.
LARGER = ["three_arms", "varying_effect", "clusters", "panel", "instrument"]
CELLS = [
    *((d, n) for d in [trial, uneven, *map(DESIGNS.get, ANY_SIZE)] for n in SIZES),
    *((DESIGNS[name], 1000) for name in LARGER),
    (DESIGNS["sparse"], 1000),
]


def simulate(replications: int, seed: int) -> pd.DataFrame:
    """Return every check of every fit."""
    checks = {}
    for cell, (design, n) in enumerate(CELLS):
        # Small samples are cheap, and noisy, so they get more of the draws.
        for replication in range(replications * (2 if n <= 300 else 1)):
            draw = design(np.random.default_rng([seed, cell, replication]), n)
            results = drplm(draw.formula, draw.frame(), progress=False, **draw.keywords)
            checks[design.__name__, n, replication] = results.diagnostics().checks
    return pd.concat(checks, names=["design", "n", "replication"]).reset_index()


def report(checks: pd.DataFrame) -> str:
    fit = ["design", "n", "replication"]
    by_check = checks.groupby(["check", *fit])["attention"].any().groupby("check")
    by_size = checks.groupby(fit)["attention"].any().groupby("n")
    counts = {"fits": "size", "alarms": "sum", "rate": "mean"}
    spread = checks.groupby(["check", "n"])["value"].describe(percentiles=[0.05, 0.95])
    tables = [spread, by_check.agg(**counts), by_size.agg(**counts), checks[checks["attention"]]]
    return "\n\n".join(table.round(3).to_string() for table in tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=8)
    parser.add_argument("--seed", type=int, default=2)
    print(report(simulate(**vars(parser.parse_args()))))
