"""Numbers that stay readable at any scale, and text that stays text in HTML, LaTeX and CSV."""

import csv
import html
import io
import textwrap
from collections.abc import Iterable, Sequence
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


class Numeral(str):
    """A number as we print it. Its minus sign, unlike one in a label, starts no formula."""


def number(value: float, decimals: int = 4) -> str:
    """Write a number in at most ten characters, with at least three significant digits."""
    size = abs(value)
    if size == 0 or 10.0 ** (2 - decimals) <= size < 1e4:
        return Numeral(f"{value:.{decimals}f}")
    if 1e4 <= size < 1e7:
        return Numeral(f"{value:.1f}")
    return Numeral(f"{value:#.3g}" if 1e-4 <= size < 1 else f"{value:.3e}")


def degrees(df: float) -> str:
    """Write degrees of freedom, whose fraction matters only when they are few."""
    return f"{round(df, 1 if df < 10 else 0):.10g}"


def statistic(value: float) -> str:
    return Numeral(f"{value:.3f}" if abs(value) < 1e4 else f"{value:.2e}")


def escape(text: str, output_format: str) -> str:
    if output_format == "html":
        return html.escape(text, quote=False)
    return text.translate(_LATEX) if output_format == "latex" else text


def as_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """Write rows, with an apostrophe before any text that a spreadsheet would run as a formula."""

    def inert(cell: Any) -> Any:
        text = isinstance(cell, str) and not isinstance(cell, Numeral)
        formula = text and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if formula else cell

    def line(row: Iterable[Any]) -> str:
        # The writer quotes only the line breaks in its own terminator, so that one stays \r\n.
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerow(map(inert, row))
        return file.getvalue().removesuffix("\r\n")

    return "\n".join(map(line, rows))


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

    unwrapped: Sequence[Sequence[str]] = ()  # the rows, if some text was broken over several

    def as_csv(self, **fmt: Any) -> str:
        title = [[self.title]] if self.title else []
        rows = self.unwrapped or [[cell.data for cell in row] for row in self]
        return as_csv([*title, *rows], fmt.get("colsep", ","))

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
) -> TextTable:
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
