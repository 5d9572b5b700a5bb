"""Time one contender on one case in this process, and print the result as JSON.

Usage: measure.py CASE CONTENDER
"""

import gc
import json
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from cases import CASES
from contenders import CONTENDERS

FOLDS, RUNS, WARM_UP_ROWS = 5, 3, 300
SLOW = 2.5  # seconds: a call that takes longer is timed once


def measure(name: str, contender: str) -> dict[str, Any]:
    case, fit = CASES[name], CONTENDERS[contender]
    problem = case.problem()
    repeats = case.repeats or (5 if len(problem.data) <= 50_000 else 1)
    fit(problem.head(WARM_UP_ROWS), 2, 1)
    times: list[float] = []
    while not times or (case.turns == 1 and len(times) < RUNS and times[0] < SLOW):
        gc.collect()
        start = time.perf_counter()
        estimate = float(fit(problem, FOLDS, repeats))
        times.append(time.perf_counter() - start)
    # Unlike ru_maxrss, this peak does not start from that of the parent process.
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return {
        "data": problem.name,
        "rows": len(problem.data),
        "controls": len(problem.controls),
        "repeats": repeats,
        "runs": len(times),
        "seconds": statistics.median(times),
        "peak_mb": int(kilobytes) * 1024 / 1e6,
        "estimate": estimate,
        "error": estimate - problem.truth,
    }


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
