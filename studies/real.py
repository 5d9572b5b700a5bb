"""Confounding learned from real tables: the default call, beside DoubleML with LightGBM.

Usage: real.py [REPLICATIONS [ROWS]]

Boosted trees or a neural network learn g from half of a table, and m from the other half. Those
fits are then the truth. A sample has the table's own rows, and its residuals with random signs.
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from paired import figures, write_table
from regressions import REGRESSIONS, dummies

from drinference import drplm

MOST_ROWS = 60_000
Estimator = Callable[[pd.DataFrame], tuple[float, float]]  # to an estimate and a half-length


class World(NamedTuple):
    frame: pd.DataFrame
    g: np.ndarray
    m: np.ndarray
    effect: float

    def measure(self, estimator: Estimator, n: int, number: int) -> list[float]:
        """Return the error and the half-length on one sample, and then the oracle's."""
        rng = np.random.default_rng([3, number])
        rows = rng.permutation(len(self.frame))[:n]
        frame, g, m = self.frame.iloc[rows], self.g[rows], self.m[rows]
        v, noise = np.array([frame.a - g, frame.y - self.effect * frame.a - m])
        v, noise = rng.choice([-1, 1], (2, len(rows))) * [v, noise]
        if self.frame.a.nunique() == 2:
            v = (rng.random(len(rows)) < g) - g
        a = (g + v).round(12)
        estimate, half = estimator(frame.assign(a=a, y=self.effect * a + m + noise))
        best = np.array([v @ noise, 1.96 * np.linalg.norm(v * noise)]) / (v @ v)
        return [estimate - self.effect, half, *best]


def world(name: str, kind: str) -> World:
    from lightgbm import LGBMRegressor, early_stopping
    from sklearn.neural_network import MLPRegressor

    frame = REGRESSIONS[name].frame().sample(frac=1, random_state=0)[:MOST_ROWS]
    x, halves = dummies(frame), np.array_split(np.arange(len(frame)), 2)
    x = ((x - x.mean()) / x.std()).fillna(0).clip(-5, 5).to_numpy()

    def learned(target: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scaled = (target - target.mean()) / target.std()
        if kind == "network":
            model = MLPRegressor(hidden_layer_sizes=(32, 16), alpha=0.05, early_stopping=True)
            model.set_params(random_state=0).fit(x[rows], scaled[rows])
        else:
            held, rows = np.split(rows, [len(rows) // 5])
            model = LGBMRegressor(n_estimators=600, learning_rate=0.05, num_leaves=12, verbose=-1)
            stop = {
                "eval_set": [(x[held], scaled[held])],
                "callbacks": [early_stopping(30, verbose=False)],
            }
            model.fit(x[rows], scaled[rows], **stop)
        return target.mean() + target.std() * model.predict(x)

    a, y = frame.a.to_numpy(), frame.y.to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        g = learned(a, halves[0]).clip(a.min(), a.max())
        effect = (a - g) @ (y - learned(y, halves[1])) / ((a - g) @ (a - g))
        return World(frame, g, learned(y - effect * a, halves[1]), effect)


def ours(frame: pd.DataFrame) -> tuple[float, float]:
    row = drplm("y ~ a | .", frame).tidy().iloc[0]
    return row.estimate, row.conf_high - row.estimate


def peer(frame: pd.DataFrame) -> tuple[float, float]:
    from doubleml import DoubleMLData, DoubleMLPLR
    from lightgbm import LGBMRegressor

    trees, data = LGBMRegressor(n_jobs=1, verbose=-1), (dummies(frame).to_numpy(), frame.y, frame.a)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = DoubleMLPLR(DoubleMLData.from_arrays(*data), trees, trees).fit()
    return fit.coef[0], 1.96 * fit.se[0]


def main(reps: int = 24, n: int = 2500) -> None:
    rows = [["Table", "Truth", "drinference", "DoubleML, LightGBM"]]
    for name in REGRESSIONS:
        for kind in ("trees", "network"):
            measure = delayed(world(name, kind).measure)
            found = (
                Parallel(-1)(measure(each, n, i) for i in range(reps)) for each in (ours, peer)
            )
            rows.append([name, kind, *(figures(each, rmse=True) for each in found)])
            print(*rows[-1], sep="  ", flush=True)
    write_table("real", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
