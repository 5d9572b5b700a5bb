"""The summary in the form of statsmodels' `summary2`."""

import pandas as pd
from statsmodels.iolib.summary2 import Summary

from .display import TextTable, escape


class FrameSummary(Summary):
    """statsmodels' own leaves names as they are in HTML."""

    def as_html(self) -> str:
        safe = Summary()
        safe.settings, safe.title = self.settings, escape(self.title or "", "html")
        safe.tables = [frame.map(_as_text).rename(index=_as_text) for frame in self.tables]
        return safe.as_html()


def _as_text(cell: object) -> object:
    return escape(cell, "html") if isinstance(cell, str) else cell


def summary_of_frames(
    facts: TextTable, effects: pd.DataFrame, letter: str, alpha: float, float_format: str
) -> Summary:
    limits = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    columns = ["Coef.", "Std.Err.", letter, f"P>|{letter}|", *limits]
    summary = FrameSummary()
    summary.add_title(facts.title)
    summary.add_df(pd.DataFrame(facts.unwrapped).map(str.strip), False, False, align="l")
    summary.add_df(effects.set_axis(columns, axis=1).rename_axis(None), float_format=float_format)
    return summary
