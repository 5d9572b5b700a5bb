"""A treatment that raises a skewed, real outcome by a fifth. Coverage is counted.

Usage: varying.py [REPLICATIONS]
"""

import sys
import warnings

import numpy as np
import statsmodels.formula.api as smf
from paired import replicated, write_table
from regressions import SKEWED
from samples import Sample


def ols(sample: Sample) -> list[float]:
    terms = " + ".join(sample.frame.columns.drop("y"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = smf.ols(f"y ~ {terms}", sample.frame).fit(cov_type="HC3")
    return sample.beside_oracle(fit.params["a"], 1.96 * fit.bse["a"])


def covered(errors: np.ndarray, halves: np.ndarray) -> str:
    return f"{np.mean(abs(errors) < halves):.2f}"


def main(count: int = 100) -> None:
    rows = [["Table", "Treatment", "Default", "Its length", "ate", "att", "OLS", "Oracle"]]
    for name in SKEWED:
        for kind in ("trial", "observed"):
            case = f"{name}, {kind}"
            default = replicated(case, 1000, count).T
            others = [replicated(f"{case}, {each}", 1000, count) for each in ("ate", "att")]
            others.append(replicated(case, 1000, count, ols))
            length = np.linalg.norm(default[1]) / np.linalg.norm(default[3])
            cells = [covered(*each.T[:2]) for each in others] + [covered(*default[2:])]
            rows.append([name, kind, covered(*default[:2]), f"{length:.2f}", *cells])
            print(*rows[-1], sep="  ", flush=True)
    write_table("varying", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
