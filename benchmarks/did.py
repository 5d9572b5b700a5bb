"""Time staggered adoption on a million rows, beside DoubleML with LightGBM and diff-diff.

Each runs in a process of its own, whose peak memory includes the data. It needs Linux.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "studies"))
from paired import write_table  # noqa: E402

UNITS, PERIODS, TRAITS = 100_000, 10, list("abcd")


def table():
    """The trends bend in b, as the chance of an early start does."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(UNITS, 4))
    odds = np.outer(0.5 * x[:, 0] + 0.3 * x[:, 1] ** 2, [1, 0.8, 0.6, 0.4, 0])
    starts = np.array([3, 5, 7, 9, np.inf])[(odds + rng.gumbel(size=odds.shape)).argmax(axis=1)]
    unit, t = np.divmod(np.arange(UNITS * PERIODS), PERIODS)
    df = pd.DataFrame(x[unit], columns=TRAITS).assign(id=unit, t=t, start=starts[unit])
    df["on"], effect = 1 * (t >= df.start), 1 + 0.2 * (t - df.start).clip(0)
    untreated = rng.normal(size=UNITS)[unit] + 0.2 * t * (df.a + df.b**2) + rng.normal(size=len(t))
    return df.assign(y=untreated + df.on * effect), effect[df.on == 1].mean()


def ours(**keywords):
    from drinference import drplm

    def run(df):
        res = drplm("y ~ on | a + b + c + d", df, progress=False, **keywords)
        res.event_study(joint=True)
        return res.params["on"]

    return run


def doubleml():
    from doubleml.data import DoubleMLPanelData
    from doubleml.did import DoubleMLDIDMulti
    from lightgbm import LGBMClassifier, LGBMRegressor

    def run(df):
        data = DoubleMLPanelData(df, "y", "start", "t", "id", x_cols=TRAITS)
        learners = LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)
        fit = DoubleMLDIDMulti(data, *learners, control_group="not_yet_treated").fit()
        fit.aggregate("eventstudy")
        cells = [(df.start == g).mean() * (t >= g) for g, _, t in fit.gt_combinations]
        return np.average(fit.coef, weights=cells)

    return run


def diff_diff():
    from diff_diff import CallawaySantAnna

    def run(df):
        df, model = df.replace(np.inf, 0), CallawaySantAnna(control_group="not_yet_treated")
        return model.fit(df, "y", "id", "t", "start", TRAITS, aggregate="event_study").overall_att

    return run


ESTIMATORS = {
    '`estimand="did"`': lambda: ours(estimand="did", unit="id", time="t"),
    "Imputation": lambda: ours(absorb=["id", "t"]),
    "diff-diff, with linear controls": diff_diff,
    "DoubleMLDIDMulti with LightGBM": doubleml,
}


def timed(name):
    warnings.simplefilter("ignore")
    run, (df, truth) = ESTIMATORS[name](), table()
    start = time.perf_counter()
    error, seconds = run(df) - truth, time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [name, f"{seconds:.1f}", f"{peak:.1f}", f"{error:+.3f}"]


if __name__ == "__main__":
    lines = [["Estimator", "Seconds", "GB", "Error"]]
    for name in ESTIMATORS:
        with ProcessPoolExecutor(1) as pool:
            lines.append(pool.submit(timed, name).result())
        print(*lines[-1], sep="  ", flush=True)
    write_table("performance-did", lines)
