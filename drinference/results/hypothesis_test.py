"""The one object that every test returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array
from ..errors import NotAvailableError
from .coefficients import printed, wald_table
from .display import degrees, statistic


class Values(np.ndarray):
    """statsmodels wraps single numbers in arrays. These can be indexed or used as numbers."""

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True)
class Contrasts:
    """The rows of a t test: Rθ̂, its standard errors, and the values q that it is tested against."""

    equations: list[str]
    effect: Array
    sd: Array
    values: Array


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HypothesisTest:
    """The result of a test. It prints its null hypothesis, and has statsmodels' attributes too."""

    name: str
    null: str  #: The null hypothesis, as equations.
    distribution: str  #: That of the statistic: ``"z"``, ``"t"``, ``"chi2"`` or ``"F"``.
    statistic: Any  #: A number, or for a t test of several restrictions one for each.
    pvalue: Any  #: Two-sided for z and t.
    df: int  #: The number of restrictions.
    df_denom: Any = np.inf  #: The degrees of freedom of each t, or of the denominator of F.
    _contrasts: Contrasts | None = field(default=None)

    @property
    def df_num(self) -> int:
        """statsmodels' name for `df`."""
        return self.df

    @property
    def fvalue(self) -> Any:
        """The statistic on the scale of F: χ² / df, or the square of z or t."""
        if self.distribution in ("z", "t"):
            return self.statistic**2
        return self.statistic / self.df if self.distribution == "chi2" else self.statistic

    @property
    def tvalue(self) -> Array:
        """The z or t statistics, in statsmodels' shape."""
        if self.distribution not in ("z", "t"):
            raise NotAvailableError("A joint test has no tvalue. Use statistic, or t_test().")
        return self._shaped(self.statistic)

    @property
    def effect(self) -> Array:
        """For a t test, the estimate of each combination of effects."""
        return self._rows("effect").effect.copy().view(Values)

    @property
    def sd(self) -> Array:
        """For a t test, the standard error of each `effect`, in statsmodels' shape."""
        return self._shaped(self._rows("sd").sd)

    def conf_int(self, alpha: float = 0.05) -> Array:
        """For a t test, return the Wald interval of each `effect`.

        Parameters
        ----------
        alpha
            One less the level of the intervals: 0.05 for 95%.

        Returns
        -------
        ndarray
            A row of two limits for each restriction.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> res.t_test().conf_int().shape
        (1, 2)
        """
        return self._table("conf_int", None, alpha)[["conf_low", "conf_high"]].to_numpy(copy=True)

    def summary_frame(
        self, xname: Sequence[str] | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """For a t test, return a row for each restriction, labelled as statsmodels labels them.

        Parameters
        ----------
        xname
            Names for the restrictions.
        alpha
            One less the level of the intervals: 0.05 for 95%.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> frame = res.t_test("qsmk = 3").summary_frame()
        """
        letter, names = self.distribution, xname or [f"c{j}" for j in range(self.df)]
        columns = ["coef", "std err", letter, f"P>|{letter}|", "Conf. Int. Low", "Conf. Int. Upp."]
        return (
            self._table("summary_frame", names, alpha).set_axis(columns, axis=1).rename_axis(None)
        )

    def summary(
        self, xname: Sequence[str] | None = None, alpha: float = 0.05, title: str | None = None
    ) -> Any:
        """Return a table for a t test, and text for any other.

        Parameters
        ----------
        xname
            Names for the restrictions.
        alpha
            One less the level of the intervals: 0.05 for 95%.
        title
            Another title for the table.

        Returns
        -------
        SimpleTable or str

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> table = res.t_test("qsmk = 3").summary()
        """
        if self._contrasts is None:
            return f"{self.name}\nH0: {self.null}\n{self.outcome()}"
        title = f"{self.name} of each H0" if title is None else title
        return printed(self._table("summary", xname, alpha), self.distribution, alpha, title)

    @property
    def reference(self) -> str:
        """The distribution with its degrees of freedom, such as ``F(2, 49)``."""
        denominator = degrees(np.min(self.df_denom))
        forms = {"t": f"t({denominator})", "chi2": f"chi2({self.df})"}
        return (forms | {"z": "z", "F": f"F({self.df}, {denominator})"})[self.distribution]

    def outcome(self) -> str:
        """Return the statistic and the p-value of a single or joint test, as one line.

        Returns
        -------
        str

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> line = res.score_test().outcome()
        """
        value = statistic(np.asarray(self.statistic).item())
        return f"{self.reference} = {value}, p = {self.pvalue:#.3g}"

    def __repr__(self) -> str:
        return str(self.summary())

    def _shaped(self, values: Any) -> Array:
        return np.array(values, ndmin=2 if self.df == 1 else 1).view(Values)

    def _rows(self, wanted: str) -> Contrasts:
        if self._contrasts is None:
            raise NotAvailableError(f"Only the result of t_test() has {wanted}.")
        return self._contrasts

    def _table(self, wanted: str, names: Sequence[str] | None, alpha: float) -> pd.DataFrame:
        rows = self._rows(wanted)
        names = rows.equations if names is None else names
        return wald_table(names, rows.effect, rows.sd, self.df_denom, alpha, rows.values)
