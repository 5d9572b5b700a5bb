"""Estimates with their errors, p-values and intervals, labelled by name."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.iolib.table import SimpleTable

from ..checks.arguments import check_alpha
from ..design import Array
from ..vcov import critical_value
from .display import number, statistic, text_table
from .unavailable import no_coefficient


class Coefficients(pd.Series):
    """A Series by treatment column, which explains why another label is not there."""

    def __getitem__(self, key: Any) -> Any:
        try:
            return super().__getitem__(key)
        except KeyError:
            raise no_coefficient(key, list(self.index)) from None

    def xs(self, key: Any, *args: Any, **kwargs: Any) -> Any:
        # This is how .loc looks up one label.
        try:
            return super().xs(key, *args, **kwargs)
        except KeyError:
            raise no_coefficient(key, list(self.index)) from None


def two_sided(t: Array, df: Array | float) -> Array:
    """Return the p-values of t statistics, which are normal if `df` is infinite."""
    return 2 * np.where(np.isinf(df), special.ndtr(-abs(t)), special.stdtr(df, -abs(t)))[()]


def wald_table(
    names: Any, estimate: Array, se: Array, df: Array | float, alpha: float, null: Any = 0
) -> pd.DataFrame:
    """Return each estimate with its error, its test against `null` and its Wald interval."""
    check_alpha(alpha)
    critical = critical_value(alpha, df)
    with np.errstate(divide="ignore", invalid="ignore"):  # a line may fit exactly
        t = (estimate - null) / se
    columns = {
        "estimate": estimate,
        "std_error": se,
        "statistic": t,
        "pvalue": two_sided(t, df),
        "conf_low": estimate - critical * se,
        "conf_high": estimate + critical * se,
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="term"))


def printed(
    table: pd.DataFrame, letter: str, alpha: float, title: str | None = None, label: str = "coef"
) -> SimpleTable:
    """Lay out a `wald_table` as statsmodels does. `letter` is "t" or "z"."""
    limits = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    rows = [
        [
            str(name),
            number(b),
            number(se, 3),
            statistic(t),
            f"{p:.3f}",
            number(low, 3),
            number(high, 3),
        ]
        for name, b, se, t, p, low, high in table.itertuples()
    ]
    return text_table(["", label, "std err", letter, f"P>|{letter}|", *limits], rows, title)
