"""The methods through which results offer the effects of periods and cohorts."""

import numpy as np
import pandas as pd

from ..checks.arguments import check_alpha
from ..design import Array
from ..errors import OptionError
from ..estimands import Staggered
from ..fit import Fit
from ..inference import Estimate, pointwise
from .coefficients import wald_table


class EventsMixin:
    _fit: Fit

    def event_study(self, joint: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """Return the effect in each period since the start of the treatment, leads included.

        The reference, which under staggered adoption is the period -1, has no row.

        Parameters
        ----------
        joint
            Whether to widen the intervals until they hold for all the periods at once.
        alpha
            One less the level of the intervals: 0.05 for 95%.

        Returns
        -------
        DataFrame
            With the columns of `tidy`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> df = datasets.load_wagepan()
        >>> df["wed"] = df.groupby("nr").married.cummax()
        >>> res = drplm("lwage ~ wed | educ", df, estimand="did", unit="nr", time="year")
        >>> list(res.event_study().index)
        [-7, -6, -5, -4, -3, -2, 0, 1, 2, 3, 4, 5, 6]
        """
        if self._fit.options.estimand == "quantile" or self._fit.events[0] is None:
            raise OptionError(
                'This model has no event study. Write estimand="did" with unit= and time=, or a '
                "factor of periods such as treated:C(year, Treatment(1990)) with absorb=."
            )
        return event_table(self._fit, alpha, joint)

    def effects(self, by: str, joint: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """Return the effect on the treated rows of each cohort, or of each period.

        Parameters
        ----------
        by
            ``"cohort"``, or the column of periods. A cohort is named by its first treated period.
        joint, alpha
            As in `event_study`.

        Returns
        -------
        DataFrame
            With the columns of `tidy`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> df = datasets.load_wagepan()
        >>> df["wed"] = df.groupby("nr").married.cummax()
        >>> res = drplm("lwage ~ wed | educ", df, estimand="did", unit="nr", time="year")
        >>> res.effects(by="cohort").shape
        (7, 6)
        """
        if not isinstance(estimand := self._fit.estimand, Staggered):
            raise OptionError(
                'effects() needs estimand="did", or "att" with absorb=. For an effect in each '
                "group of another model, write a:C(group) left of the |."
            )
        index, estimate = estimand.effects_by(by, self._fit.options)
        return _table(
            index, self._fit.with_chosen_df(estimate), np.arange(len(index)), alpha, joint
        )


def event_table(fit: Fit, alpha: float, joint: bool) -> pd.DataFrame:
    ordering, estimate = fit.events
    assert ordering is not None
    pairs = [pair for pair in zip(ordering.periods, ordering.columns) if pair[1] is not None]
    index = pd.Index([period for period, _ in pairs], name=ordering.name)
    return _table(index, estimate, np.array([column for _, column in pairs]), alpha, joint)


def _table(
    index: pd.Index, estimate: Estimate, columns: Array, alpha: float, joint: bool
) -> pd.DataFrame:
    check_alpha(alpha)
    alpha = pointwise(estimate.cov[np.ix_(columns, columns)], alpha) if joint else alpha
    table = wald_table(
        index,
        estimate.params[columns],
        estimate.standard_errors[columns],
        estimate.df[columns],
        alpha,
    )
    return table.set_axis(index)
