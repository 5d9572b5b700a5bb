"""What the printed reports have in common."""

from abc import ABC, abstractmethod
from textwrap import fill

import numpy as np
import pandas as pd

WIDTH = 88


class Report(ABC):
    """A result that shows itself as text, at a prompt too."""

    @abstractmethod
    def _parts(self) -> list[str]:
        """Return the report's paragraphs and tables."""

    def summary(self) -> "Report":
        """Return the report itself, which prints as its summary.

        Returns
        -------
        Report

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> text = str(res.diagnostics().summary())
        """
        return self

    def __repr__(self) -> str:
        return "\n\n".join(self._parts())


def paragraph(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return fill(
        text, WIDTH, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False
    )


def table(title: str, frame: pd.DataFrame) -> str:
    """Lay out a frame under a title, without the columns that hold nothing."""
    frame = frame.dropna(axis=1, how="all").rename_axis([None] * frame.index.nlevels)
    return f"{title}\n{frame.to_string(float_format=rounded, na_rep='')}"


def rounded(value: float) -> str:
    """Give three or four significant digits, and no exponent at everyday sizes."""
    return f"{value:,.0f}" if 1000 <= np.abs(value) < 1e12 else f"{value:.{3 + (abs(value) >= 1)}g}"
