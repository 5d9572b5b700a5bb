"""The methods through which results offer their checks and plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from ..checks.benchmarks import Benchmark
    from ..checks.diagnostics import Diagnostics
    from ..checks.sensitivity import Sensitivity
    from ..fit import Fit


class ChecksMixin:
    """Diagnostics, sensitivity analysis and plots.

    Each plot draws on `ax`, or on a new figure, and returns its Axes. Where a plot shows one
    treatment column, `term` names it, and the default is the first.
    """

    _fit: Fit
    model: Any
    if TYPE_CHECKING:

        def compare(self) -> DataFrame: ...

        def tidy(self, alpha: float = 0.05, *, joint: bool = False) -> DataFrame: ...

    def diagnostics(self) -> Diagnostics:
        """Check the learners, overlap, the correction, the splits and the influence of rows.

        The result prints as a short report and holds its numbers as DataFrames. It can reveal
        trouble, but it cannot show that a learner is right.
        """
        from ..checks.diagnostics import diagnose

        return diagnose(self._fit, self.model.encoder.index)

    def sensitivity(
        self,
        r2_outcome: float = 0.03,
        r2_treatment: float = 0.03,
        *,
        rho: float = 1.0,
        benchmark: Benchmark = None,
        multiple: float = 1.0,
        value: float = 0.0,
        alpha: float = 0.05,
    ) -> Sensitivity:
        """Bound each effect under hidden confounding, and find how much would undo it.

        Parameters
        ----------
        r2_outcome, r2_treatment
            The shares of the outcome's and the treatment's remaining variance that the hidden
            confounders explain.
        rho
            The correlation between what they add to each. 1 is the worst case.
        benchmark
            Controls to compare them with: a name, a list of names to take one at a time, or a
            dict from a label to a group of names. Each costs one more fit.
        multiple
            How many times as strong as a benchmark the confounders are taken to be.
        value
            The effect that the robustness values refer to.
        alpha
            The level of the confidence limits, which are two-sided as in `conf_int`.
        """
        from ..checks.sensitivity import analyse

        return analyse(self._fit, r2_outcome, r2_treatment, rho, benchmark, multiple, value, alpha)

    def plot_effects(self, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """Plot the effects with their intervals. An event study is drawn in time order."""
        from ..plots.effects import plot_effects

        tables = self.tidy(alpha), self.tidy(alpha, joint=True)
        return plot_effects(self._fit.design, *tables, f"{100 * (1 - alpha):g}%", ax)

    def plot_compare(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot each method's estimate and 95% Wald interval, as `compare` gives them."""
        from ..plots.estimates import plot_compare

        return plot_compare(self._fit, self.compare, term, ax)

    def plot_splits(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the estimate and 95% interval from each sample split, over those reported."""
        from ..plots.estimates import plot_splits

        return plot_splits(self._fit, term, ax)

    def plot_residuals(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the outcome against the treatment, both net of the controls, with the effect."""
        from ..plots.learners import plot_residuals

        return plot_residuals(self._fit, term, ax)

    def plot_overlap(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot how the treatment, or its instrument, varies among rows predicted to be alike."""
        from ..plots.learners import plot_overlap

        return plot_overlap(self._fit, term, ax)

    def plot_correction(self, term: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot G and M, the patterns that the correction finds in the learners' residuals."""
        from ..plots.learners import plot_correction

        return plot_correction(self._fit, term, ax)

    def plot_pvalue(
        self, *, alpha: float = 0.05, refit: bool = False, ax: Axes | None = None
    ) -> Axes:
        """Plot the score test's p-value against the effect tested, with the score interval.

        The curve is exact at the interval's limits. `refit=True` refits the outcome learner at
        every point of the grid too, which is slower.
        """
        from ..plots.pvalue import plot_pvalue

        return plot_pvalue(self._fit, alpha, refit, ax)

    def plot_smooth(self, smooth: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot the fitted shape of an `s()` term, given by its name or by its variable.

        The shape comes from the controls as written, fitted to the outcome net of the effect.
        The default is the first such term.
        """
        from ..plots.smooth import plot_smooth

        return plot_smooth(self._fit, self.model.encoder.levels, smooth, ax)

    def plot_sensitivity(
        self,
        term: str | None = None,
        *,
        rho: float = 1.0,
        benchmark: Benchmark = None,
        multiple: float = 1.0,
        value: float = 0.0,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot contours of the bound nearer to `value`, against the strength of confounding.

        The keywords are those of `sensitivity`.
        """
        from ..plots.sensitivity import plot_sensitivity

        return plot_sensitivity(self._fit, term, rho, benchmark, multiple, value, alpha, ax)
