"""Check a formula with no bar: its intercept and predictions, and the search that terms share.

Usage: lines.py [intervals] [sharing] [small]
"""

import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from paired import figures, replicated, write_table
from samples import Sample, ours
from scipy import special

from drinference import drplm

SLOPES = np.array([0.5, -0.3, 0.2, 0])
NEW = pd.DataFrame([[1, 1, 1, 0.5], [2.5, 0, 1, 1]], columns=["a", "b", "c", "d"])
LINES = {
    "normal noise": [100, 1000],
    "skewed noise that grows with a": [1000],
    "40 clusters": [1000],
    "weights": [1000],
    "logit": [1000],
    "Poisson": [1000],
}
# Those where a term's own search gains most over the shared one come last.
SHAPES = ["linear", "curved", "steps", "wages, trees", "doctors, network", "diamonds, network"]
SHAPES += ["computers, trees", "pairs 15", "referrals", "network", "wedge"]


def linear(kind, n, rng):
    """Return a table whose index is 0.2 + x'SLOPES, and the keywords of its fit."""
    x = 1 + (rng.normal(size=(n, 4)) + rng.normal(size=(n, 1))) / 1.4
    x[:, 3] = x[:, 3] > 1
    df = pd.DataFrame(x, columns=NEW.columns).assign(g=np.arange(n) % 40, w=rng.uniform(1, 5, n))
    index, noise = 0.2 + x @ SLOPES, rng.normal(size=n)
    if kind == "logit":
        return df.assign(y=rng.binomial(1, special.expit(index))), {"family": "binomial"}
    if kind == "Poisson":
        return df.assign(y=rng.poisson(np.exp(index))), {"family": "poisson"}
    if kind == "40 clusters":
        return df.assign(y=index + noise + rng.normal(size=40)[df.g]), {"cluster": "g"}
    if kind.startswith("skewed"):
        noise = (rng.exponential(size=n) - 1) * np.exp(df.a / 2)
    return df.assign(y=index + noise), {"weights": "w"} if kind == "weights" else {}


def covered(kind, n, seed):
    warnings.simplefilter("ignore")
    df, keywords = linear(kind, n, np.random.default_rng([5, seed]))
    res = drplm("y ~ a + b + c + d", df, **keywords)
    mean = {"logit": special.expit, "Poisson": np.exp}.get(kind, np.asarray)(0.2 + NEW @ SLOPES)
    low, high = np.vstack([res.conf_int(), res.get_prediction(NEW).conf_int()]).T
    hits = (low < np.r_[0.2, SLOPES, mean]) & (np.r_[0.2, SLOPES, mean] < high)
    return hits[0], hits[1:5].mean(), *hits[5:]


def intervals():
    yield ["Design", "n", "Intercept", "Slopes", "Mean at the centre", "Mean far from it"]
    for kind, n in ((kind, n) for kind, sizes in LINES.items() for n in sizes):
        hits = Parallel(-1)(delayed(covered)(kind, n, seed) for seed in range(400))
        yield [kind, f"{n:,}", *(f"{share:.3f}" for share in np.mean(hits, axis=0))]


def without_a_bar(sample: Sample) -> list[float]:
    warnings.simplefilter("ignore")
    row = drplm("y ~ .", sample.frame).tidy().loc["a"]
    return sample.beside_oracle(row.estimate, row.conf_high - row.estimate)


def sharing():
    yield ["Design", "n", "With a bar", "Without", "Without, if every term shared the search"]
    always = "learners.auto.survey.Survey._may_confound", lambda *arguments: False
    for name, n in ((name, n) for name in SHAPES for n in (500, 2000)):
        ways = (ours, None), (without_a_bar, None), (without_a_bar, always)
        yield [name, f"{n:,}", *(figures(replicated(name, n, 24, *way)) for way in ways)]


def error(n, bend, seed):
    """Return the errors in a slope if it is learned, and by least squares."""
    warnings.simplefilter("ignore")
    x, z, v, e = np.random.default_rng([6, seed]).normal(size=(4, n))
    df = pd.DataFrame({"x": x, "z": z, "a": x + bend * x**2 + v, "y": x + bend * x**2 + e})
    with patch("drinference.fit.line.LEAST_ROWS", 0):
        return drplm("y ~ a + x + z", df).compare().xs("a", level=1).estimate[["dr", "ols"]]


def small():
    yield ["n", "Straight: learned, as written", "Curved: learned, as written"]
    for n in 15, 20, 30, 50:
        each = (Parallel(-1)(delayed(error)(n, bend, i) for i in range(100)) for bend in (0, 0.5))
        rmse = (np.sqrt(np.mean(np.square(errors), axis=0)) for errors in each)
        yield [n, *(f"{learned:.2f}, {written:.2f}" for learned, written in rmse)]


if __name__ == "__main__":
    for table in (intervals, sharing, small):
        if table.__name__ in sys.argv or not sys.argv[1:]:
            rows = [print(*row, sep="  ", flush=True) or row for row in table()]
            write_table(f"lines-{table.__name__}", rows)
