"""Numbers that stay readable at any scale, and text that stays text in HTML and LaTeX."""

import html
from collections.abc import Sequence
from typing import Any

from statsmodels.iolib.table import Cell, SimpleTable, get_output_format
from statsmodels.iolib.tableformatting import fmt_params

WIDTH = 78  # that of a statsmodels summary
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    # At the start of a row, LaTeX would read these as arguments of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


def number(value: float, decimals: int = 4) -> str:
    """Write a number in at most ten characters, with at least three significant digits."""
    size = abs(value)
    if size == 0 or 10.0 ** (2 - decimals) <= size < 1e4:
        return f"{value:.{decimals}f}"
    if 1e4 <= size < 1e7:
        return f"{value:.1f}"
    return f"{value:#.3g}" if 1e-4 <= size < 1 else f"{value:.3e}"


def statistic(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e4 else f"{value:.2e}"


def escape(text: str, output_format: str) -> str:
    if output_format == "html":
        return html.escape(text, quote=False)
    return text.translate(_LATEX) if output_format == "latex" else text


class TextCell(Cell):
    """statsmodels' own cells escape nothing for HTML, and only some characters for LaTeX."""

    def format(self, width: int, output_format: str = "txt", **fmt: Any) -> str:
        text = escape(self.data, get_output_format(output_format))
        cell = Cell(text, self.datatype, self.row, **self._fmt)
        return cell.format(width, output_format, **fmt | {"replacements": {}})


def text_table(
    rows: Sequence[Sequence[str]],
    headers: Sequence[str] | None,
    stubs: Sequence[str],
    title: str | None = None,
    corner: str = "",
    **layout: Any,
) -> SimpleTable:
    """Return a table in the style of statsmodels' coefficients, filled out to the full width."""
    table = SimpleTable(
        rows, headers, stubs, title, txt_fmt=fmt_params | {"data_fmts": ["%s"]}, celltype=TextCell
    )
    if corner:
        table[0][0] = TextCell(corner, "stub", table[0])
    text = table.output_formats["txt"]
    text.update({"colwidths": 0} | layout)
    widths = table.get_colwidths("txt")
    spare = max(WIDTH - sum(widths) - (len(widths) - 1), 0)
    shares = [spare // len(widths) + (j < spare % len(widths)) for j in range(len(widths))]
    text["colwidths"] = [width + share for width, share in zip(widths, shares)]
    return table
