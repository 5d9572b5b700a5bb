"""The summary as HTML. It sets no colours of its own, so that it suits light and dark themes."""

import html
import re
from collections.abc import Sequence

from statsmodels.iolib.table import SimpleTable

# Notebooks strip style sheets from untrusted output, and keep these.
TABLE = "border-collapse: collapse; width: 100%; margin: 0 0 1.2em; color: inherit"
RULE = "1px solid rgba(128, 128, 128, 0.6)"
TINT = "rgba(0, 114, 178, 0.16)"
CAPTION = "font-weight: bold; caption-side: top; color: inherit"
EFFECTS = 1  # the table's place in the summary


def page(tables: Sequence[SimpleTable], notes: str) -> str:
    body = "".join(_table(table, number) for number, table in enumerate(tables))
    # The notes were broken into lines for plain text, and a browser breaks its own.
    items = re.split(r"\n\[\d+\] ", notes.replace("\n    ", " "))[1:]
    listed = "".join(f"<li>{_note(item)}</li>" for item in items)
    return f'<div style="max-width: 48em">{body}<ol style="font-size: 90%">{listed}</ol></div>'


def _note(text: str) -> str:
    return re.sub("^Attention:", "<strong>Attention:</strong>", html.escape(text, quote=False))


def _table(table: SimpleTable, number: int) -> str:
    rows = getattr(table, "unwrapped", ()) or [[cell.data for cell in row] for row in table]
    lines = []
    for i, row in enumerate(rows):
        header, effect = number > 0 and i == 0, number == EFFECTS and i > 0
        cells = []
        for j, text in enumerate(row):
            label = j == 0 or (number == 0 and j == 2)
            style = f"padding: 0.2em 0.6em; text-align: {'left' if label else 'right'}"
            style += f"; border-bottom: {RULE}" if header else ""
            style += f"; font-weight: {'bold' if header or effect and j < 2 else 'normal'}"
            style += "; font-size: 115%" if effect and j == 1 else ""
            tag = "th" if header or label else "td"
            cells.append(f'<{tag} style="{style}">{html.escape(str(text).strip(), False)}</{tag}>')
        lines.append(f'<tr style="background: {TINT if effect else "none"}">{"".join(cells)}</tr>')
    title = html.escape(table.title or "", quote=False)
    caption = f'<caption style="{CAPTION}">{title}</caption>'
    body = (caption if title else "") + "".join(lines)
    return f'<table style="{TABLE}; border-top: {RULE}">{body}</table>'
