"""Numbers that stay readable at any scale, and text that stays text in HTML and LaTeX."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from statsmodels.iolib.table import Cell, SimpleTable, get_output_format
from statsmodels.iolib.tableformatting import fmt_params

WIDTH = 78  # that of a statsmodels summary
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"$": r"\textdollar{}"}  # statsmodels removes "$$", even after a backslash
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

    own_line = False  # for a name that would make a plain-text table too wide

    def format(self, width: int, output_format: str = "txt", **fmt: Any) -> str:
        output_format = get_output_format(output_format)
        if self.own_line and output_format == "txt":
            return " " * width
        cell = Cell(escape(str(self.data), output_format), self.datatype, self.row, **self._fmt)
        return cell.format(width, output_format, **fmt | {"replacements": {}})


class TextTable(SimpleTable):
    """A table that keeps long names within its width, and escapes its title."""

    def as_text(self, **fmt: Any) -> str:
        *lines, rule = super().as_text(**fmt).split("\n")
        for j, row in enumerate(reversed(self), 1):
            if getattr(row[0], "own_line", False):
                lines[-j] = f"{textwrap.fill(row[0].data, WIDTH)}\n{lines[-j]}"
        return "\n".join([*lines, rule])

    def as_html(self, **fmt: Any) -> str:
        title = self.title or ""
        page = super().as_html(**fmt)
        return page.replace(f"<caption>{title}", f"<caption>{escape(title, 'html')}", 1)


def text_table(
    headers: Sequence[str] | None,
    rows: Sequence[Sequence[str]],
    title: str | None = None,
    aligns: str = "r",
) -> SimpleTable:
    """Return a table in statsmodels' style and width. The first column names the rows."""
    layout = fmt_params | {"data_fmts": ["%s"], "data_aligns": aligns}
    names, cells = [row[0] for row in rows], [row[1:] for row in rows]
    table = TextTable(
        cells, headers and headers[1:], names, title, txt_fmt=layout, celltype=TextCell
    )
    if headers and headers[0]:
        table[0][0] = TextCell(headers[0], "stub", table[0])
    widths = [max(len(cell.data) for cell in column) for column in zip(*table)]
    room = WIDTH - sum(width + 1 for width in widths[1:])
    for row in table:
        row[0].own_line = len(row[0].data) > room
    widths[0] = max((len(row[0].data) for row in table if not row[0].own_line), default=0)
    share, left = divmod(max(WIDTH + 1 - sum(width + 1 for width in widths), 0), len(widths))
    table.output_formats["txt"]["colwidths"] = [
        width + share + (j < left) for j, width in enumerate(widths)
    ]
    return table
