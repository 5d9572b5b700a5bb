"""The methods through which results offer their plots, which alone need matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..estimands import Staggered
from .curves import find_curve
from .events import event_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from ..checks.benchmarks import Benchmark
    from ..fit import Fit


class PlotsMixin:
    _fit: Fit
    model: Any
    if TYPE_CHECKING:

        def compare(self) -> DataFrame: ...

        def tidy(self, alpha: float = 0.05, *, joint: bool = False) -> DataFrame: ...

        def curve(self, *, term: str | None, alpha: float, joint: bool) -> DataFrame: ...

    def plot_effects(
        self, term: str | None = None, *, alpha: float = 0.05, ax: Axes | None = None
    ) -> Axes:
        """Plot the effects with their intervals: a row each, an event study, or a curve.

        Parameters
        ----------
        term
            The name of a curve, such as ``"a:s(x)"``. The default is the first.
        alpha
            One less the level of the intervals: 0.05 for 95%.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:s(age) | age + sex", datasets.load_nhefs())
        >>> ax = res.plot_effects()
        """
        from ..plots.effects import plot_curve, plot_effects, plot_event_study

        level = f"{100 * (1 - alpha):g}%"
        if self._fit.design.curves or term is not None:
            each, joint = (self.curve(term=term, alpha=alpha, joint=j) for j in (False, True))
            return plot_curve(self._fit, find_curve(self._fit.design, term), each, joint, level, ax)
        staggered = self._fit.estimand if isinstance(self._fit.estimand, Staggered) else None
        if (staggered is None or staggered.adoption) and (ordering := self._fit.events[0]):
            each, joint = (event_table(self._fit, alpha, j) for j in (False, True))
            return plot_event_study(self._fit, ordering, each, joint, level, ax)
        return plot_effects(self._fit, self.tidy(alpha).iloc[self._fit.slope_columns], level, ax)

    def plot_compare(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot each method's estimate and 95% Wald interval, as `compare` gives them.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_compare()
        """
        from ..plots.estimates import plot_compare

        return plot_compare(self._fit, self.compare, term, ax)

    def plot_splits(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the estimate and 95% interval from each sample split, over those reported.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_splits()
        """
        from ..plots.estimates import plot_splits

        return plot_splits(self._fit.part(term), term, ax)

    def plot_residuals(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the outcome against the treatment, both net of the controls, with the effect.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_residuals()
        """
        from ..plots.learners import plot_residuals

        return plot_residuals(self._fit.linear("plot_residuals()", term), term, ax)

    def plot_overlap(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot how the treatment, or its instrument, varies among rows predicted to be alike.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_overlap()
        """
        from ..plots.learners import plot_overlap

        return plot_overlap(self._fit.part(term), term, ax)

    def plot_correction(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot G and M, the patterns that the correction finds in the learners' residuals.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_correction()
        """
        from ..plots.learners import plot_correction

        return plot_correction(self._fit.linear("plot_correction()", term), term, ax)

    def plot_pvalue(
        self, *, alpha: float = 0.05, refit: bool = False, ax: Axes | None = None
    ) -> Axes:
        """Plot the score test's p-value against the effect tested, with the score interval.

        Parameters
        ----------
        alpha
            One less the level of the intervals: 0.05 for 95%.
        refit
            Whether to refit the outcome learner at every point. Without, the curve is exact at the
            interval's limits, and quicker.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_pvalue()
        """
        from ..plots.pvalue import plot_pvalue

        return plot_pvalue(self._fit.slopes, alpha, refit, ax)

    def plot_smooth(self, smooth: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the fitted shape of an `s()` among the controls.

        The shape comes from the controls as written, fitted to the outcome net of the effect.

        Parameters
        ----------
        smooth
            The term, or its variable. The default is the first.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | s(age) + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_smooth("age")
        """
        from ..plots.smooth import plot_smooth

        return plot_smooth(self._fit.linear("plot_smooth()"), self.model.encoder.levels, smooth, ax)

    def plot_sensitivity(
        self,
        term: str | None = None,
        *,
        rho: float = 1.0,
        benchmark: Benchmark = None,
        multiple: float = 1.0,
        rule: str = "cinelli-hazlett",
        value: float = 0.0,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot contours of the bound nearer to `value`, against the strength of confounding.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.
        rho, benchmark, multiple, rule, value, alpha
            As in `sensitivity`.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> ax = res.plot_sensitivity()
        """
        from ..checks.bounds import with_controls
        from ..plots.sensitivity import plot_sensitivity

        if self._fit.options.estimand == "did":
            from ..plots.trends import plot_breaches

            return plot_breaches(self._fit, value, alpha, ax)
        return plot_sensitivity(
            with_controls(self._fit, "plot_sensitivity()"),
            term,
            rho,
            benchmark,
            multiple,
            rule,
            value,
            alpha,
            ax,
        )
