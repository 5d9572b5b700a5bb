"""Designs and keywords drawn at random, on a table whose columns can be renamed and relabelled."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from drinference import drplm

LABELLED = ("firm", "state", "sector", "job", "judge")


def table(rng):
    """Firms within states over years. Sectors and jobs cross them."""
    firms, years = rng.choice([24, 48]), rng.choice([8, 24])
    firm, year = np.divmod(np.arange(firms * years), years)
    n, level = len(firm), rng.normal(size=firms)[firm]
    df = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "w", "z"])
    df = df.assign(firm=firm, state=firm // 3, year=year, sector=rng.integers(4, size=n))
    df = df.assign(job=rng.integers(years, size=n), judge=rng.integers(5, size=n))
    df = df.assign(weight=rng.uniform(0.5, 2, n), people=rng.uniform(1, 9, n))
    df["dose"] = df.x + df.z + df.judge / 2 + level / 2 + rng.normal(size=n)
    df["arm"] = 1 * (df.x / 2 + df.z / 2 + rng.normal(size=n) > 0)
    df["treated"], df["post"] = firm % 2, 1 * (year >= years // 2)
    df["since"] = np.where(firm % 3, year - years // 2 + firm % 3, -1).clip(-3, 2)
    df["y"] = df.dose + df.arm + np.sin(df.x) + df.sector / 3 + level + rng.normal(size=n)
    df["count"] = rng.poisson(df.people * np.exp(df.y / 8 - 1))
    df["event"] = 1 * (df.y / 4 + rng.logistic(size=n) > 0.5)
    df = df.astype(dict.fromkeys(LABELLED, "category"))
    return df.assign(x=df.x.mask(rng.random(n) < 0.03))


class Call(NamedTuple):
    """Each column's name stands in braces."""

    formula: str
    keywords: dict

    def fit(self, df, names=None, **changes):
        names = names or {name: name for name in df}

        def spelled(value):
            if isinstance(value, list):
                return [spelled(each) for each in value]
            return value.format(**names) if isinstance(value, str) else value

        keywords = {key: spelled(value) for key, value in (self.keywords | changes).items()}
        return drplm(spelled(self.formula), df.rename(columns=names), **keywords)


def draw(seed):
    rng = np.random.default_rng(seed)

    def one(*choices):
        return choices[rng.integers(len(choices))]

    two_way = {"absorb": ["{firm}", "{year}"]}
    absorbed = one(
        *[{}] * 3,
        two_way,
        {"absorb": ["{firm}", "{job}", "{year}"]},
        {"absorb": ["{state}:{year}", "{sector}:{year}"]},
        {"absorb": ["{firm}[{year}]", "{job}"]},
    )
    left, keywords = one(
        ("{y} ~ {dose}", absorbed),
        ("{y} ~ {arm} + {arm}:{x}", absorbed),
        ("{y} ~ s({dose})", absorbed),
        ("{y} ~ {dose}", absorbed | {"instruments": one("{z}", "{z} + {judge}")}),
        ("{y} ~ {arm}", {"estimand": one("ate", "att")}),
        ("{count} ~ {arm}", absorbed | {"family": "poisson", "exposure": "{people}"}),
        ("{event} ~ {arm}", {"family": "binomial"}),
        ("{y} ~ {treated}:{post}", two_way),
        ("{y} ~ C({since}, Treatment(-1))", two_way),
        ("{y} ~ lag({dose})", absorbed | {"time": "{year}", "unit": "{firm}"}),
    )
    errors = one(
        *[{}] * 3,
        {"cluster": "{firm}"},
        {"cluster": "{state}:{sector}"},
        {"cluster": ["{firm}", "{year}"]},
        {"cov_type": one("HC1", "HC3")},
        {"time": "{year}", "hac": 1} if "absorb" in keywords else {},
    )
    others = one({}, {}, {"weights": "{weight}"}) | one(
        {}, {}, {"learner": "ols"}, {"method": "dml"}
    )
    controls = one("{x} + {sector}", "s({x}) + {x}*{sector} + {w}", "{x} + {job}")
    bar = (
        one("|", "|", "|", "+") if left == "{y} ~ {dose}" and "instruments" not in keywords else "|"
    )
    return table(rng), Call(f"{left} {bar} {controls}", keywords | errors | others | {"repeats": 1})
