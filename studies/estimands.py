"""Coverage of average effects, links, curves and a formula with no bar, beside standard DML's.

Usage: python studies/estimands.py [replications] [design ...]
"""

import sys
import warnings

import numpy as np
from courses import LEARNERS
from joblib import Parallel, delayed
from paired import write_table

from drinference import drplm
from drinference.simulation import DESIGNS

NAMES = ["average_effect", "effect_on_treated", "counts", "odds", "dose_response", "curved_effect"]
NAMES += ["no_bar"]


def shape(values):
    """A true curve that is no spline."""
    return np.tanh(values - 1) + 0.3 * np.sin(values)


def replicate(name, options, number):
    """Return whether each of dr and dml covers, with its length and its error."""
    draw = DESIGNS[name](np.random.default_rng([16, number]), 1000)
    df, truth = draw.frame(0.7), 0.7
    if name == "dose_response":
        df = draw.frame(0).assign(y=lambda f: f.y + shape(f.dose))
    if name == "curved_effect":
        df = draw.frame(0).assign(y=lambda f: f.y + f.a * shape(f.x0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        res = drplm(draw.formula, df, **draw.keywords, **options)
        if not name.startswith(("dose", "curved")):
            tables = [res.compare().loc[[method]] for method in ("dr", "dml")]
        else:
            tables = [each.curve(joint=True) for each in (res, res.fit(method="dml"))]
            truth = shape(tables[0].index) - (shape(df.dose).mean() if "dose" in df else 0)
    found = []
    for table in tables:
        inside = (table.conf_low <= truth) & (truth <= table.conf_high)
        covers = inside.all() if np.ndim(truth) else inside.mean()
        found.append(
            [covers, (table.conf_high - table.conf_low).mean(), (table.estimate - truth).mean()]
        )
    return found


def cells(name, options, count):
    runs = np.array(Parallel(-1)(delayed(replicate)(name, options, i) for i in range(count)))
    return [f"{c:.3f}, {length:.2f}, {bias:+.2f}" for c, length, bias in runs.mean(axis=0)]


if __name__ == "__main__":
    count, names = int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:]
    rows = [["Design", "Learners", "dr", "dml"]]
    for name in names or NAMES:
        for label, options in LEARNERS.items():
            rows.append([f"`{name}`", label, *cells(name, options, count)])
            print(*rows[-1], sep="  |  ", flush=True)
    if not names:
        write_table("estimands", rows)
