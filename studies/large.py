"""The bias at 100,000 rows, drawn with replacement from the truths of real.py.

At this size the gap from the oracle is nearly all bias, so a few samples measure it.
"""

import numpy as np
from paired import replicated, write_table

ROWS, COUNT = 100_000, 4
GUIDES = ["diamonds", "hotels", "computers", "flights", "countries", "credit", "churn", "earnings"]
OTHERS = ["savings", "wages", "budgets", "pharmacy", "hours"]


def cells(name: str) -> list[str]:
    error, half, oracle_error, oracle_half = replicated(name, ROWS, COUNT).T
    bias = np.mean(1.96 * (error - oracle_error) / oracle_half)
    return [f"{bias:+.1f}", f"{np.mean(half / oracle_half):.2f}"]


def main() -> None:
    rows = [["Table", "Bias, trees", "Length, trees", "Bias, network", "Length, network"]]
    for name in GUIDES + OTHERS:
        rows.append([name, *cells(f"{name}, trees"), *cells(f"{name}, network")])
        print(*rows[-1], sep="  ", flush=True)
    write_table("large", rows)


if __name__ == "__main__":
    main()
