"""Run the benchmark, and write the tables that docs/performance.md includes."""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from cases import CASES, IMPORTS, NAMES
from tables import write_tables

HERE = Path(__file__).parent
IMPORT_RUNS = 5
LIBRARIES = [
    "drinference",
    "numpy",
    "scikit-learn",
    "statsmodels",
    "DoubleML",
    "econml",
    "lightgbm",
]


def fresh_python(arguments: list[str], threads: int) -> Any:
    """Run Python in a new process, and return the JSON on the last line that it prints."""
    limits = {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "OPENBLAS", "MKL")}
    output = subprocess.check_output([sys.executable, *arguments], env=os.environ | limits)
    return json.loads(output.splitlines()[-1])


def time_fits(name: str, threads: int) -> list[dict[str, Any]]:
    script, case = str(HERE / "measure.py"), CASES[name]
    turns = [
        [fresh_python([script, name, contender], threads) for contender in case.contenders]
        for _ in range(case.turns)
    ]
    return [
        {"contender": contender}
        | own[0]
        | {"runs": sum(turn["runs"] for turn in own)}
        | {"seconds": statistics.median(turn["seconds"] for turn in own)}
        for contender, own in zip(case.contenders, zip(*turns))
    ]


def time_imports(threads: int) -> list[dict[str, Any]]:
    code = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"
    # In turns, so that a passing load on the machine slows both.
    times = [
        [fresh_python(["-c", code.format(module)], threads) for module in IMPORTS]
        for _ in range(IMPORT_RUNS)
    ]
    return [
        {"contender": f"import {module}", "runs": IMPORT_RUNS, "seconds": statistics.median(own)}
        for module, own in zip(IMPORTS, zip(*times))
    ]


def machine(threads: int) -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"{' '.join([*names[:1], f'({platform.machine()})'])}, {memory:.0f} GB of memory, "
        f"{threads} of {os.cpu_count()} cores. Python {platform.python_version()}, "
        f"{', '.join(f'{library} {version(library)}' for library in LIBRARIES)}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(NAMES)} (default: all)")
    add("--threads", type=int, default=os.cpu_count(), help="for every contender")
    add("--redraw", action="store_true", help="run nothing, and write from the stored results")
    add("--root", type=Path, default=HERE.parent, help="write under this folder")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(NAMES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    path, generated = args.root / "benchmarks/results.csv", args.root / "docs/generated"
    for folder in (path.parent, generated):
        folder.mkdir(parents=True, exist_ok=True)
    stored = dict(iter(pd.read_csv(path).groupby("case"))) if path.exists() else {}
    for name in [] if args.redraw else args.cases or NAMES:
        threads = args.threads
        rows = time_imports(threads) if name == "import" else time_fits(name, threads)
        stored[name] = pd.DataFrame([{"case": name, **row} for row in rows])
        print(stored[name].to_string(index=False), end="\n\n", flush=True)
        stored[name]["machine"] = machine(threads)
        results = pd.concat(stored[known] for known in NAMES if known in stored)
        results.to_csv(path, index=False, float_format="%.8g")
    write_tables(pd.read_csv(path), generated)


if __name__ == "__main__":
    main()
