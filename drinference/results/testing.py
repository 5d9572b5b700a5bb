"""The methods through which results offer their tests."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..design import Array
from ..errors import OptionError
from ..estimands import Staggered
from ..fit import Fit, hansen_test
from ..inference import Estimate, Freedom, hotelling
from . import curves, wald
from .hypotheses import describe, read_restrictions, read_values
from .hypothesis_test import HypothesisTest

LEAST_DF_OF_LEADS = 5  # F(8, 5) rejects at 4.8, but F(8, 1) only at 239


class TestsMixin:
    _fit: Fit

    @property
    def df_resid_inference(self) -> int:
        """The textbook degrees of freedom: the clusters or periods less 1, or `df_resid`."""
        return self._fit.textbook_df

    @property
    def use_t(self) -> bool:
        """Whether intervals and p-values use t, or the normal."""
        return bool(np.isfinite(self._fit.estimate.df).all())

    def score_test(self, value: Any = 0) -> HypothesisTest:
        """Test that the effects equal `value`, with the outcome learner refitted there.

        Parameters
        ----------
        value
            A number, or one for each treatment column in a vector, a dict or a Series.

        Returns
        -------
        HypothesisTest
            A signed z for one column and χ² for several, or t and F with clusters or `hac`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> bool(res.score_test(3).pvalue > 0.05)
        True
        """
        fit = self._fit.slopes
        names = list(fit.design.treatments.names)
        values = read_values(value, names)
        statistic, pvalue = fit.score_test(values)
        single, joint = ("z", "chi2") if np.isinf(fit.test_df) else ("t", "F")
        return HypothesisTest(
            name=f"Score test ({self._fit.options.method})",
            null=", ".join(describe(np.eye(len(values)), values, names)),
            distribution=single if len(values) == 1 else joint,
            statistic=np.float64(statistic),
            pvalue=np.float64(pvalue),
            df=len(values),
            df_denom=hotelling(len(values) if fit.hotelling else 1, fit.test_df)[1],
        )

    def wald_test(
        self,
        hypothesis: Any = None,
        *,
        use_f: bool | None = None,
        scalar: bool = True,
        r_matrix: Any = None,
        cov_p: Any = None,
    ) -> HypothesisTest:
        """Test linear restrictions on the effects, all at once.

        Parameters
        ----------
        hypothesis
            A string such as ``"a1 = a2, a3 = 1"``, a list of strings, a matrix R for Rθ = 0, or a
            pair (R, q). The default is that all but any intercept are zero.
        use_f
            True for F, and False for χ². The default is F if `use_t`.
        scalar
            False wraps the statistic in a 1 × 1 array, as statsmodels once did.
        r_matrix, cov_p
            statsmodels' name for `hypothesis`, and another covariance to test with.

        Returns
        -------
        HypothesisTest

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:sex | age + sex", datasets.load_nhefs())
        >>> res.wald_test("qsmk = 3, qsmk:sex = 0").df
        2
        """
        matrix, values = self._restrictions(hypothesis, r_matrix)
        estimate, rank = self._estimate(use_f, cov_p), self._fit.rank
        return wald.joint_test(estimate, matrix, values, self._names, scalar, rank)

    def overid_test(self) -> HypothesisTest:
        """Test that all the instruments point to the same effects, by Hansen's J.

        It needs more instruments than treatment columns. A rejection says that some instrument is
        invalid, or that they move groups whose effects differ.

        Returns
        -------
        HypothesisTest
            χ², or F with the default method or with clusters.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> card = datasets.load_card()
        >>> res = drplm("lwage ~ educ | exper + south", card, instruments="nearc2 + nearc4")
        >>> res.overid_test().df
        1
        """
        count, k = len(self._fit.design.exogenous.names), len(self._names)
        if not self._fit.design.overidentified:
            raise OptionError(
                "This test needs more instruments than treatment columns. The model has "
                f"{count if self._fit.design.instruments else 0} for {k}."
            )
        statistic, pvalue, df, df_denom = hansen_test(self._fit)
        return HypothesisTest(
            name="Overidentification test (Hansen's J)",
            null="all the instruments point to the same effects",
            distribution="chi2" if np.isinf(df_denom) else "F",
            statistic=np.float64(statistic),
            pvalue=np.float64(pvalue),
            df=df,
            df_denom=df_denom,
        )

    def pretrend_test(self) -> HypothesisTest:
        """Test that the leads of an event study are all zero, by `wald_test`.

        A lead that rests on one cluster or row cannot show its own noise, and is left out. Under
        staggered adoption so are the earliest, if so few units have them as to blunt the test.

        Returns
        -------
        HypothesisTest

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> df = datasets.load_wagepan()
        >>> events = "lwage ~ black:C(year, Treatment(1983)) | married"
        >>> drplm(events, df, absorb=["nr", "year"]).pretrend_test().df
        3
        """
        ordering, estimate = self._fit.events
        leads = [j for j in ordering.columns[: ordering.start] if j is not None] if ordering else []
        if not leads and isinstance(self._fit.estimand, Staggered):
            raise OptionError("No unit has two periods before its start, so there is no lead.")
        if leads and estimate.lone[leads].all():
            raise OptionError(
                "Each lead rests on one cluster, which cannot show its own noise, so they cannot "
                "be tested. Compare them with the same estimates for each untreated unit."
            )
        if not (leads := [j for j in leads if not estimate.lone[j]]):
            raise OptionError(
                "This test needs an event study with periods before the treatment. Name the last "
                "of them as the reference, as in treated:C(year, Treatment(1990)) or "
                "C(years_since, Treatment(-1)), and give the units and periods to absorb=. "
                "Periods in words must be an ordered Categorical, and ready-made dummies be named "
                "lead2 before the treatment and lag2 after it."
            )
        names, title = self._names, "Test of the leads"
        if isinstance(self._fit.estimand, Staggered) and ordering:
            rows = np.eye(len(estimate.params))
            periods = [p for p, j in zip(ordering.periods, ordering.columns) if j is not None]
            while leads[1:] and estimate.freedom.joint(rows[leads])[1] < LEAST_DF_OF_LEADS:
                leads = leads[1:]
                title = f"Test of the leads from {periods[leads[0]]}"
            names = [*(f"{names[0]}[{p}]" for p in periods), names[0]]  # the average comes last
        matrix, zeros = np.eye(len(names))[leads], np.zeros(len(leads))
        test = wald.joint_test(estimate, matrix, zeros, names, True, self._fit.rank)
        return replace(test, name=title)

    def f_test(
        self, hypothesis: Any = None, *, r_matrix: Any = None, cov_p: Any = None
    ) -> HypothesisTest:
        """Return `wald_test` as an F test.

        Parameters
        ----------
        hypothesis, r_matrix, cov_p
            As in `wald_test`.

        Returns
        -------
        HypothesisTest

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:sex | age + sex", datasets.load_nhefs())
        >>> res.f_test().distribution
        'F'
        """
        return self.wald_test(hypothesis, use_f=True, r_matrix=r_matrix, cov_p=cov_p)

    def t_test(
        self,
        hypothesis: Any = None,
        *,
        use_t: bool | None = None,
        r_matrix: Any = None,
        cov_p: Any = None,
    ) -> HypothesisTest:
        """Test each restriction by itself, and give its estimate, error and interval.

        Parameters
        ----------
        hypothesis
            A string such as ``"a1 = a2, a3 = 1"``, a list of strings, a matrix R for Rθ = 0, or a
            pair (R, q). The default is that all but any intercept are zero.
        use_t
            True for t, and False for the normal. The default is `use_t`.
        r_matrix, cov_p
            statsmodels' name for `hypothesis`, and another covariance to test with.

        Returns
        -------
        HypothesisTest
            With `effect`, `sd` and `conf_int()`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:sex | age + sex", datasets.load_nhefs())
        >>> among_women = res.t_test("qsmk + qsmk:sex")
        """
        matrix, values = self._restrictions(hypothesis, r_matrix)
        return wald.t_test(self._estimate(use_t, cov_p), matrix, values, self._names)

    def curve_test(self, shape: str = "flat", term: str | None = None) -> HypothesisTest:
        """Test the shape of a curve, by `wald_test`.

        Parameters
        ----------
        shape
            ``"flat"`` or ``"straight"``.
        term
            The name of a curve, such as ``"a:s(x)"``. The default is the first.

        Returns
        -------
        HypothesisTest

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:s(age) | age + sex", datasets.load_nhefs())
        >>> res.curve_test("straight").null
        'qsmk:s(age) is straight'
        """
        found = curves.find_curve(self._fit.design, term)
        test = self.wald_test(curves.restrictions(found, shape, len(self._names)))
        return replace(test, null=f"{found.name} is {shape}")

    @property
    def _names(self) -> list[str]:
        return list(self._fit.design.treatments.names)

    def _restrictions(self, hypothesis: Any, r_matrix: Any) -> tuple[Array, Array]:
        hypothesis = r_matrix if hypothesis is None else hypothesis
        if hypothesis is None and self._fit.line:
            hypothesis = self._fit.line.all_slopes()
        return read_restrictions(hypothesis, self._fit.design)

    def _estimate(self, use_t: bool | None, cov: Any = None) -> Estimate:
        estimate = self._fit.estimate
        if cov is not None:
            if np.shape(cov) != estimate.cov.shape:
                raise OptionError(f"cov_p must have the shape {estimate.cov.shape}.")
            estimate = replace(estimate, cov=np.array(cov, dtype=float))
        if use_t in (None, self.use_t):
            return estimate
        return replace(estimate, freedom=Freedom(self.df_resid_inference if use_t else np.inf))
