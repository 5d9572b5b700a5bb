"""Count how often the averages and the joint bands of staggered adoption cover, and test the leads.

Usage: did.py [--reps 400] [DESIGN ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from paired import write_table

from drinference import drplm

PERIODS, STARTS = 6, np.array([2, 3, 5, 99])
DID = {"estimand": "did", "unit": "id", "time": "year"}
IMPUTATION = {"absorb": ["id", "year"]}


def panel(rng, units=600, curved=True, changing=False, missing=0.0, rows=1, clusters=0):
    """Return a table whose effects grow, and differ with z. Two traits shape starts and trends.

    With several `rows` for each unit and period, each row has traits of its own.
    """
    unit, year = np.divmod(np.arange(units * PERIODS).repeat(rows), PERIODS)
    x, z, pull = rng.normal(size=(3, units))
    shocks = rng.normal(size=(clusters or units, PERIODS)).cumsum(axis=1) / 2
    cluster = np.arange(units) % (clusters or units)
    index = 0.5 * x + (0.5 * (z**2 - 1) if curved else 0.5 * z)
    odds = np.outer(index.clip(-2, 2), [1, 0.7, 0.4, 0]) + [0, 0, 0, 0.5]
    choice = (odds + rng.gumbel(size=(units, 4))).argmax(axis=1)
    since = year - STARTS[choice[cluster] if clusters else choice][unit]
    x, z, n = x[unit], z[unit], len(unit)
    if rows > 1:
        x, z = x + rng.normal(size=n), (z + rng.normal(size=n)) / 1.4
    trend = year * (0.3 * x + (0.3 * z**2 if curved else 0.3 * z))
    df = pd.DataFrame({"id": unit, "year": year, "x": x, "z": z, "state": cluster[unit]})
    df["on"], df["since"] = 1 * (since >= 0), since
    df["y"] = pull[unit] + x + trend + shocks[cluster[unit], year] + rng.normal(size=n)
    if changing:
        df["u"] = rng.normal(size=n) + 0.5 * since.clip(-2, 2) + pull[unit]
        df["y"] += df.u + np.sin(df.u)
    df["effect"] = df.on * (1 + 0.5 * since + 0.5 * z)
    return df.assign(y=df.y + df.effect)[rng.random(n) >= missing]


# Each has the keywords of the table, and then those of the fit.
DESIGNS = {
    "curved trends": ({}, {}),
    "outcome learner wrong": ({}, {"outcome_learner": "ols"}),
    "treatment learner wrong": ({}, {"treatment_learner": "ols"}),
    "50 units": ({"units": 50, "curved": False}, {}),
    "a fifth of the rows missing": ({"missing": 0.2}, {}),
    "a control that changes": ({"units": 300, "changing": True}, {}),
    "30 clusters": ({"units": 300, "clusters": 30}, {"cluster": "state"}),
    "repeated cross-sections": ({"units": 60, "rows": 8}, {}),
}


def truth(table):
    """Return the average effects in the population: in all, and by the periods since the start."""
    draws = [panel(np.random.default_rng([9, i]), **table) for i in range(200)]
    treated = pd.concat(df[df.on == 1] for df in draws)
    return treated.effect.mean(), treated.groupby("since").effect.mean()


def one(table, keywords, target, seed):
    warnings.simplefilter("ignore")
    df = panel(np.random.default_rng([8, seed]), **table)
    res = drplm("y ~ on | x + z" + " + u" * ("u" in df), df, **keywords)
    (low, high), band = res.conf_int().loc["on"], res.event_study(joint=True)
    path = target[1].reindex(band.index, fill_value=0)
    whole = ((band.conf_low < path) & (path < band.conf_high)).all()
    rejects = res.pretrend_test().pvalue < 0.05
    return low < target[0] < high, whole, rejects, res.params["on"] - target[0], res.bse["on"]


def measured(name, label, estimator, count):
    table, keywords = DESIGNS[name]
    target, keywords = truth(table), estimator | keywords
    rows = np.array(Parallel(-1)(delayed(one)(table, keywords, target, i) for i in range(count)))
    shares, (error, se) = rows[:, :3].mean(axis=0), rows[:, 3:].T
    spreads = f"{error.mean():+.3f}", f"{error.std():.3f}", f"{np.median(se):.3f}"
    return [name, label, *(f"{share:.3f}" for share in shares), *spreads]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--reps", type=int, default=400)
    args = parser.parse_args()
    lines = [
        ["Design", "Estimand", "Average", "Joint band", "Leads' test", "Bias", "Spread", "Error"]
    ]
    for name in args.names or DESIGNS:
        for label, estimator in {"did": DID, "att": IMPUTATION}.items():
            lines.append(measured(name, label, estimator, args.reps))
            print(*lines[-1], sep="  ", flush=True)
    if not args.names and args.reps == 400:
        write_table("did", lines)


if __name__ == "__main__":
    main()
