"""Coverage of differences in differences, event studies and several instruments.

Usage: python studies/courses.py [replications] [design ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from paired import write_table

from drinference import IdentificationError, drplm
from drinference.simulation.confounding import LATENT, confound

CONTROLS = "x0 + x1 + x2 + x3 + x4"
LEARNERS = {
    "Default": {},
    "Outcome by ols": {"outcome_learner": "ols"},
    "Treatment by ols": {"treatment_learner": "ols"},
}


def controls(rng, shift):
    """Return curved confounding whose controls move with `shift`: a frame, g and m."""
    x, g, m = confound(
        "curved", rng.normal(size=(len(shift), LATENT)) + np.outer(shift, [1, 1, 0, 0, 0])
    )
    return pd.DataFrame(x).add_prefix("x"), g, m


def two_by_two(rng):
    """The mix of people changes in the treated group alone."""
    treated, post = rng.integers(0, 2, (2, 1000))
    df, _, m = controls(rng, 0.6 * treated * post - 0.3)
    y = treated * post + treated + 0.5 * post + m + rng.normal(size=1000)
    formula = f"y ~ treated:post | treated + post + {CONTROLS}"
    return formula, df.assign(y=y, treated=treated, post=post), {}, 1


def panel(rng, effect, trend=0.0):
    """100 units over 8 years, with persistent noise. `effect` gives it from the unit and year."""
    unit, year = np.divmod(np.arange(800), 8)
    df, _, m = controls(rng, 0.6 * (effect(unit, year) > 0) - 0.2)
    noise = (
        rng.normal(size=(100, 8)) @ np.linalg.cholesky(0.5 ** abs(year[:8, None] - year[:8])).T
    ).ravel()
    level, slope = rng.normal(size=(2, 100))[:, unit]
    y = effect(unit, year) + m + level + np.sin(year) + trend * (slope + (unit < 40)) * year + noise
    return df.assign(y=y, unit=unit, year=year, treated=1 * (unit < 40), post=1 * (year > 3))


def two_way(rng):
    df = panel(rng, lambda unit, year: 1.0 * (unit < 40) * (year > 3))
    return f"y ~ treated*post | {CONTROLS}", df, {"absorb": ["unit", "year"]}, 1


def trends(rng):
    df = panel(rng, lambda unit, year: 1.0 * (unit < 40) * (year > 3), trend=0.3)
    df = df.assign(region=df.unit % 5, y=df.y + np.cos(df.unit % 5 * df.year))
    return f"y ~ treated:post | {CONTROLS}", df, {"absorb": ["unit[year]", "region:year"]}, 1


def event_study(rng):
    df = panel(rng, lambda unit, year: 0.3 * (unit < 40) * (year - 3).clip(0))
    formula = f"y ~ treated:C(year, Treatment(3)) | {CONTROLS}"
    return formula, df, {"absorb": ["unit", "year"]}, 0.3 * np.r_[0, 0, 0, 1, 2, 3, 4]


def staggered(rng):
    """One unit alone has the furthest lead, and another the furthest lag."""
    first = np.r_[7, 1, 3 + np.arange(48) % 3, [np.inf] * 50]
    df = panel(rng, lambda unit, year: 1.0 * (year >= first[unit]))
    df["since"] = (df.year - first[df.unit]).clip(-1000).clip(upper=5).replace(-7, -6)
    formula = f"y ~ C(since, Treatment(-1)) | {CONTROLS}"
    return formula, df, {"absorb": ["unit", "year"]}, np.r_[[0] * 5, [1] * 6]


def instruments(count, strength):
    """`strength` is the first stage's expected F, less 1."""

    def draw(rng):
        df, g, m = controls(rng, np.zeros(1000))
        shocks, (hidden, own) = rng.normal(size=(count, 1000)), rng.normal(size=(2, 1000))
        a = (strength / 1000) ** 0.5 * shocks.sum(axis=0) + 2 * g + hidden
        z = {f"z{j}": shock + 2 * g * (j % 2 == 0) for j, shock in enumerate(shocks)}
        df = df.assign(a=a, y=a + m + 0.8 * hidden + 0.6 * own, **z)
        return f"y ~ a | {CONTROLS}", df, {"instruments": list(z)}, 1

    return draw


DESIGNS = {
    "Two groups, two periods": two_by_two,
    "Unit and year effects": two_way,
    "Unit trends, region by year": trends,
    "Event study, joint band": event_study,
    "Staggered, with thin ends, joint band": staggered,
    "3 instruments, F = 50": instruments(3, 49),
    "20 instruments, F = 3": instruments(20, 2),
    "20 instruments, F = 1.3": instruments(20, 0.3),
}


def replicate(name, options, number):
    """Return whether the interval covers, whether the design's test rejects, and the length."""
    formula, df, keywords, truth = DESIGNS[name](np.random.default_rng([15, number]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            res = drplm(formula, df, **keywords, **options)
        except IdentificationError:  # a refusal counts as a miss
            return False, np.nan, np.inf
    low, high = res.conf_int(joint=np.ndim(truth) > 0).to_numpy().T
    covers, rejects = ((low <= truth) & (truth <= high)).all(), np.nan
    if "instruments" in keywords:
        # A set of two rays is reported as the whole line, which would flatter it.
        covers, rejects = res.score_test(truth).pvalue > 0.05, res.overid_test().pvalue < 0.05
    elif np.ndim(truth):
        rejects = res.pretrend_test().pvalue < 0.05
    return covers, rejects, np.median(high - low)


def cell(name, options, count):
    runs = np.array(Parallel(-1)(delayed(replicate)(name, options, i) for i in range(count)))
    (covers, rejects), length = pd.DataFrame(runs[:, :2]).mean(), np.median(runs[:, 2])
    return f"{covers:.3f}, {length:.2f}" + f", {rejects:.3f}" * bool(np.isfinite(rejects))


if __name__ == "__main__":
    count, names = int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:]
    chosen = [name for name in DESIGNS if not names or any(part in name for part in names)]
    rows = [["Design", *LEARNERS]]
    for name in chosen:
        rows.append([name, *(cell(name, each, count) for each in LEARNERS.values())])
        print(*rows[-1], sep="  |  ", flush=True)
    if not names:
        write_table("courses", rows)
