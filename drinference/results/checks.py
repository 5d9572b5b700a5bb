"""The methods through which results offer their checks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import OptionError

if TYPE_CHECKING:
    from ..checks.benchmarks import Benchmark
    from ..checks.diagnostics import Diagnostics
    from ..checks.sensitivity import Sensitivity
    from ..checks.trends import TrendSensitivity
    from ..explain import Explanation
    from ..fit import Fit


class ChecksMixin:
    _fit: Fit
    model: Any

    def diagnostics(self) -> Diagnostics:
        """Check the learners, overlap, the correction, the splits and the influence of rows.

        The checks can reveal trouble, but they cannot show that a learner is right.

        Returns
        -------
        Diagnostics
            It prints as a short report, and holds its numbers as DataFrames.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> res.diagnostics().flags.empty
        True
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
        rule: str = "cinelli-hazlett",
        value: float = 0.0,
        alpha: float = 0.05,
    ) -> Sensitivity | TrendSensitivity:
        """Bound each effect under hidden confounding, and find how much would undo it.

        With ``estimand="did"`` the bounds are for a breach of parallel trends, which is `multiple`
        times the largest before the start. Only `value` and `alpha` then apply besides.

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
        rule
            ``"cinelli-hazlett"``, or the milder ``"doubleml"``: how a benchmark's strength is
            turned into that of the confounders.
        value
            The effect that the robustness values refer to.
        alpha
            The level of the confidence limits, which are two-sided as in `conf_int`.

        Returns
        -------
        Sensitivity
            It prints as a report.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> bounds = res.sensitivity(benchmark="age").benchmarks
        """
        from ..checks.bounds import with_controls
        from ..checks.sensitivity import analyse

        if self._fit.options.estimand == "did":
            from ..checks.trends import analyse_trends

            if (r2_outcome, r2_treatment, rho, benchmark, rule) != (
                0.03,
                0.03,
                1,
                None,
                "cinelli-hazlett",
            ):
                raise OptionError("For parallel trends, give only multiple=, value= and alpha=.")
            return analyse_trends(self._fit, multiple, value, alpha)
        fit = with_controls(self._fit, "Sensitivity analysis")
        scenario = r2_outcome, r2_treatment, rho
        return analyse(fit, *scenario, benchmark, multiple, rule, value, alpha)

    def explain(self, term: str | None = None) -> Explanation:
        """Say why an effect differs from that of OLS, and whether the gap is more than chance.

        Parameters
        ----------
        term
            The name of a treatment column. The default is the first.

        Returns
        -------
        Explanation
            It prints in plain words, and has a frame of the causes, a plot and a formula for OLS.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("nettfa ~ e401k | inc + age", datasets.load_401ksubs())
        >>> res.explain().parts.index[0]
        'inc'
        """
        from ..explain import explain

        return explain(self._fit, term)
