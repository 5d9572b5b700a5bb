"""Time one contender on one case in this process, and print the result as JSON.

Usage: measure.py CASE CONTENDER [PENSION_FILE]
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
SLOW = 5.0  # seconds: a call that takes longer is timed once


def measure(name: str, contender: str, pension: Path | None) -> dict[str, Any]:
    case, fit = CASES[name], CONTENDERS[contender]
    problem = case.problem(pension)
    fit(problem.head(WARM_UP_ROWS), 2, 1)
    times: list[float] = []
    while not times or (case.turns == 1 and len(times) < RUNS and times[0] < SLOW):
        gc.collect()
        start = time.perf_counter()
        estimate = float(fit(problem, FOLDS, case.repeats))
        times.append(time.perf_counter() - start)
    # Unlike ru_maxrss, this peak does not start from that of the parent process.
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return {
        "data": problem.name,
        "rows": len(problem.data),
        "controls": len(problem.controls),
        "repeats": case.repeats,
        "runs": len(times),
        "seconds": statistics.median(times),
        "peak_mb": int(kilobytes) * 1024 / 1e6,
        "estimate": estimate,
        "error": estimate - problem.truth,
    }


if __name__ == "__main__":
    name, contender, *pension = sys.argv[1:]
    print(json.dumps(measure(name, contender, Path(pension[0]) if pension else None)))
