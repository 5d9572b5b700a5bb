"""The benchmark's results as Markdown."""

from collections.abc import Iterator, Sequence
from math import floor, log10
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def write_tables(results: pd.DataFrame, folder: Path) -> None:
    results = results.reindex(
        columns=results.columns.union(["data", "rows", "peak_mb", "estimate", "error"])
    )
    ours = results.drop_duplicates("case").set_index("case")
    results["ratio"] = results["seconds"] / results["case"].map(ours["seconds"])
    real = ["Table", "Rows", "Columns", "Ours, s", "DoubleML, s", "× ours", "Ours", "DoubleML"]
    times = ["Case", "Call", "Seconds", "× ours", "Runs", "Peak MB", "Estimate", "Error"]
    machines, is_real = (
        results.groupby("machine", sort=False)["case"].unique(),
        results.data == "real",
    )
    pages = {
        "real": _markdown(real, list(_real(results[is_real])), 1),
        "times": _markdown(times, list(_times(results[~is_real])), 2),
        "machine": "\n\n".join(
            machine + f" Cases: {', '.join(cases)}." * (len(machines) > 1)
            for machine, cases in machines.items()
        ),
    }
    for name, text in pages.items():
        (folder / f"performance-{name}.md").write_text(text + "\n", "utf-8")


def _real(results: pd.DataFrame) -> Iterator[list[str]]:
    for case, rows in results.groupby("case", sort=False):
        sizes = (f"{size:,.0f}" for size in rows.iloc[0][["rows", "controls"]])
        figures = *rows["seconds"], rows["ratio"].iloc[1], *rows["estimate"]
        yield [f"`{case}`", *sizes, *map(_digits, figures)]
    typical = np.exp(np.log(results["ratio"].iloc[1::2]).mean())
    yield ["Geometric mean", *[""] * 4, _digits(typical), "", ""]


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
