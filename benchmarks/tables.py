"""The benchmark's results as Markdown."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import floor, log10
from pathlib import Path
from typing import Any

import pandas as pd

SIZES = ["1k", "10k", "100k", "1m", "10m"]
LIGHTGBM = "DoubleML, LightGBM"
# What is compared, the case and its rival, and the least speed-up that is aimed for.
FASTER = [
    ("Against DoubleML with LightGBM, n = 1,000", "1k", LIGHTGBM, 3),
    ("Against DoubleML with LightGBM, n = 10,000", "10k", LIGHTGBM, 3),
    ("Against DoubleML with LightGBM, n = 100,000", "100k", LIGHTGBM, 3),
    ("Against DoubleML with LightGBM, n = 1,000,000", "1m", LIGHTGBM, 3),
    ("Against DoubleML with forests, 401(k) data", "401k-forests", "DoubleML, forests", 20),
    ("The smoother against `KernelReg`", "smoother", "statsmodels KernelReg", 100),
]
# The same, with the most time that we aim to take for each second of the rival's.
NOT_SLOWER = [
    ("The same learner as DoubleML", "same-learner", "DoubleML, boosting", 1.6),
    (
        "Importing, against `statsmodels.formula.api`",
        "import",
        "import statsmodels.formula.api",
        1.2,
    ),
]
GIGABYTES = {"1m": 2, "10m": 16}
GROWTH = 12


def write_tables(results: pd.DataFrame, folder: Path) -> None:
    results = results.reindex(
        columns=results.columns.union(["rows", "peak_mb", "estimate", "error"])
    )
    ours = results.drop_duplicates("case").set_index("case")
    results["ratio"] = results["seconds"] / results["case"].map(ours["seconds"])
    times = ["Case", "Call", "Seconds", "× ours", "Runs", "Peak MB", "Estimate", "Error"]
    machines = results.groupby("machine", sort=False)["case"].unique()
    pages = {
        "goals": _markdown(["Work", "Measured", "Goal", "Met"], list(_goals(results, ours)), 4),
        "times": _markdown(times, list(_times(results)), 2),
        "machine": "\n\n".join(
            machine + f" Cases: {', '.join(cases)}." * (len(machines) > 1)
            for machine, cases in machines.items()
        ),
    }
    for name, text in pages.items():
        (folder / f"performance-{name}.md").write_text(text + "\n", "utf-8")


def _goals(results: pd.DataFrame, ours: pd.DataFrame) -> Iterator[list[str]]:
    def row(work: str, measured: str, goal: str, met: bool) -> list[str]:
        return [work, measured, goal, "yes" if met else "no"]

    ratios = results.set_index(["case", "contender"])["ratio"].to_dict()
    for work, case, rival, least in FASTER:
        if ratio := ratios.get((case, rival)):
            yield row(work, f"{_digits(ratio)}× as fast", f"at least {least}×", ratio >= least)
    for work, case, rival, most in NOT_SLOWER:
        if ratio := ratios.get((case, rival)):
            yield row(work, f"{1 / ratio:.2f}× the time", f"at most {most}×", 1 / ratio <= most)
    for pair in pairwise(SIZES):
        if set(pair) <= set(ours.index):
            small, large = (ours.loc[case] for case in pair)
            time, memory = large["seconds"] / small["seconds"], large["peak_mb"] / small["peak_mb"]
            work = f"From {small['rows']:,.0f} to {large['rows']:,.0f} rows"
            measured = f"{time:.1f}× the time, {memory:.1f}× the memory"
            yield row(work, measured, f"at most {GROWTH}×", max(time, memory) <= GROWTH)
    for case, limit in GIGABYTES.items():
        if case in ours.index:
            work = f"Peak memory at {ours.loc[case, 'rows']:,.0f} rows"
            peak = ours.loc[case, "peak_mb"] / 1000
            yield row(work, f"{peak:.2f} GB", f"under {limit} GB", peak < limit)


def _times(results: pd.DataFrame) -> Iterator[list[str]]:
    for case, rows in results.groupby("case", sort=False):
        about, first = f"`{case}`", rows.iloc[0]
        if pd.notna(first["rows"]):
            about += f": {first['data']}, {first['rows']:,.0f} × {first['controls']:.0f}"
            about += f", {first['repeats']:.0f} repeats" * int(first["repeats"] > 1)
        for row in rows.itertuples():
            figures = map(_digits, [row.peak_mb, row.estimate, row.error])
            yield [
                about,
                row.contender,
                _digits(row.seconds),
                _digits(row.ratio),
                str(row.runs),
                *figures,
            ]
            about = ""


def _digits(value: Any) -> str:
    """Write three significant digits, and all of the whole part."""
    if pd.isna(value):
        return "–"
    return f"{value:,.{max(0, 2 - floor(log10(abs(value) or 1)))}f}"


def _markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> str:
    """Lay out a table whose first columns hold words, and the rest numbers."""
    rule = ["---"] * words + ["--:"] * (len(headings) - words)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, rule, *rows])
