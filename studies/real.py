"""Confounding learned from real tables: the default call, beside DoubleML with LightGBM.

Usage: real.py [REPLICATIONS]

Boosted trees or a neural network learn g from half of a table, and m from the other half. Those
fits are then the truth. A sample has the table's own rows, and its residuals with random signs.
"""

import sys
import warnings

import numpy as np
from paired import figures, replicated, write_table
from regressions import REGRESSIONS, dummies
from samples import Sample


def peer(sample: Sample) -> list[float]:
    from doubleml import DoubleMLData, DoubleMLPLR
    from lightgbm import LGBMRegressor

    trees, frame = LGBMRegressor(n_jobs=1, verbose=-1), sample.frame
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = DoubleMLData.from_arrays(dummies(frame).to_numpy(), frame.y, frame.a)
        fit = DoubleMLPLR(data, trees, trees).fit()
    return sample.beside_oracle(fit.coef[0], 1.96 * fit.se[0])


def main(count: int = 24) -> None:
    rows, hits = [["Table", "Truth", "drinference", "DoubleML, LightGBM"]], []
    for name in REGRESSIONS:
        for kind in ("trees", "network"):
            case = f"{name}, {kind}", 2500, count
            found = replicated(*case), replicated(*case, peer)
            hits.append([np.mean(abs(each[:, 0]) < each[:, 1]) for each in found])
            rows.append([name, kind, *(figures(each, rmse=True) for each in found)])
            print(*rows[-1], sep="  ", flush=True)
    rows.append(["All", "counted coverage", *(f"{share:.3f}" for share in np.mean(hits, axis=0))])
    write_table("real", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
