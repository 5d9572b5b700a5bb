"""The results of a fit, with the names that statsmodels gives them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper
from statsmodels.iolib.smpickle import save_pickle
from statsmodels.iolib.summary import Summary

from ..checks.arguments import check_alpha
from ..design import Array
from ..errors import LearnerError, NotAvailableError, OptionError
from ..estimands import METHODS
from ..fit import Fit
from ..inference import Estimate, Freedom, hotelling, pointwise
from ..prediction import Prediction
from . import wald
from .checks import ChecksMixin
from .coefficients import Effects, two_sided, wald_table
from .hypotheses import describe, read_restrictions, read_values
from .hypothesis_test import HypothesisTest
from .saving import Versioned, check_version
from .summary import summarise
from .unavailable import REASONS, not_available

if TYPE_CHECKING:
    from ..model import DRPLM


class DRPLMResults(ChecksMixin, Versioned, ResultsWrapper):
    """A fitted partially linear model, as `drplm` returns it.

    Results print as their summary, and can be pickled. They never change: each attribute is a
    fresh copy. By default the standard errors are the jackknife's, and intervals use t on
    `df_effective` degrees of freedom.
    """

    model: "DRPLM"  #: The model that was fitted.
    _fit: Fit

    # stargazer knows results by their descent from ResultsWrapper, but nothing is wrapped here.
    __getattribute__ = object.__getattribute__
    __dir__ = object.__dir__

    def __new__(cls, *args: Any, **keywords: Any) -> "DRPLMResults":
        if not args and not keywords:  # as only a pickle without a version calls it
            check_version("0.2.0 or earlier")
        return super().__new__(cls)

    def __init__(self, model: "DRPLM", fit: Fit) -> None:
        self.__dict__.update(model=model, _fit=fit)

    @property
    def params(self) -> pd.Series:
        """The effect of each treatment column."""
        return self._by_term(self._fit.estimate.params)

    @property
    def bse(self) -> pd.Series:
        """The standard errors, which are robust to heteroskedasticity and to any clusters."""
        return self._by_term(self._fit.estimate.standard_errors)

    @property
    def tvalues(self) -> pd.Series:
        """Each effect over its standard error."""
        return self._by_term(self._fit.estimate.params / self._fit.estimate.standard_errors)

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided Wald p-value of each effect, against zero."""
        return self._by_term(two_sided(self.tvalues.to_numpy(), self._fit.estimate.df))

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of `params`."""
        return pd.DataFrame(self._fit.estimate.cov.copy(), self._names, self._names)

    def conf_int(
        self, alpha: float = 0.05, method: str | None = None, *, joint: bool = False
    ) -> pd.DataFrame:
        """Return the 1 - `alpha` intervals, with the limits in columns 0 and 1.

        ``method="wald"`` is the estimate plus or minus a multiple of its error. ``"score"`` is
        the values that `score_test` does not reject. It
        needs a single treatment column, and is the default if that column has an instrument. A
        set of two rays is given as (-inf, inf), and `summary` then shows its pieces.

        With `joint`, the Wald intervals are widened until they hold for all the effects at once.
        """
        table = self.tidy(alpha, method, joint=joint)
        return pd.DataFrame(table[["conf_low", "conf_high"]].to_numpy(copy=True), self._names)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.design.n

    @property
    def df_resid(self) -> int:
        """The rows, less the treatment columns and any fixed effects.

        The controls cost nothing, because the residuals are out of fold.
        """
        return self._fit.df_resid

    @property
    def df_effective(self) -> pd.Series:
        """The degrees of freedom of each effect's t, which are infinite for the normal.

        By default they count the rows or clusters that really inform that effect, so a small arm
        has few however large the sample is.
        """
        return self._by_term(self._fit.estimate.df)

    @property
    def df_resid_inference(self) -> int:
        """The textbook degrees of freedom: C - 1 for C clusters, or `df_resid`."""
        df = self._fit.sampling.df
        return self.df_resid if np.isinf(df) else int(df)

    @property
    def use_t(self) -> bool:
        """Whether intervals and p-values use t, or the normal."""
        return bool(np.isfinite(self._fit.estimate.df).all())

    @property
    def cov_type(self) -> str:
        """The type asked for, or ``"robust"``, ``"cluster"``, ``"HAC"`` or ``"hac-groupsum"``."""
        return self._fit.options.cov_type or self._fit.sampling.name

    @property
    def n_clusters(self) -> int | tuple[int, ...] | None:
        """The number of clusters, a pair for two-way clusters, or None if there are none."""
        counts = tuple(factor.count for factor in self._fit.design.clusters)
        return counts[0] if len(counts) == 1 else counts or None

    def fit(self, **keywords: Any) -> "DRPLMResults":
        """Return these results, or with any keywords of `drplm` a fit that differs in those.

        So ``drplm(...).fit(cov_type="cluster", cov_kwds={"groups": df.g})`` runs as OLS does. New
        clusters need new folds, so it is quicker to give them to `drplm` itself.
        """
        return self.model._fit(self._fit, keywords) if keywords else self

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> "DRPLMResults":
        """Return `fit` with these errors."""
        return self.fit(cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t)

    def score_test(self, value: Any = 0) -> HypothesisTest:
        """Test that the effects equal `value`, with the outcome learner refitted there.

        `value` is a number, or one for each treatment column in a vector, a dict or a Series.
        The statistic is a signed z for one column and χ² for several, or t and F with clusters
        or `hac`.
        """
        values = read_values(value, self._names)
        statistic, pvalue = self._fit.score_test(values)
        single, joint = ("z", "chi2") if np.isinf(self._fit.test_df) else ("t", "F")
        return HypothesisTest(
            name=f"Score test ({self._fit.options.method})",
            null=", ".join(describe(np.eye(len(values)), values, self._names)),
            distribution=single if len(values) == 1 else joint,
            statistic=np.float64(statistic),
            pvalue=np.float64(pvalue),
            df=len(values),
            df_denom=hotelling(
                len(values) if self._fit.estimand.jackknife else 1, self._fit.test_df
            )[1],
        )

    def wald_test(
        self, hypothesis: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> HypothesisTest:
        """Test linear restrictions jointly, or with no argument that all effects are zero.

        `hypothesis` is a string such as ``"a1 = a2, a3 = 1"``, a list of strings, a matrix R
        for Rθ = 0, or a pair (R, q). The statistic is F if `use_t`, and else χ², unless `use_f`
        says otherwise. ``scalar=False`` wraps it in a 1 × 1 array, as statsmodels once did.
        """
        matrix, values = read_restrictions(hypothesis, self._fit.design)
        rank = self._fit.estimand.test_df(self._fit.sampling)
        return wald.joint_test(self._estimate(use_f), matrix, values, self._names, scalar, rank)

    def overid_test(self) -> HypothesisTest:
        """Test that all the instruments point to the same effects, by Hansen's J.

        It needs more instruments than treatment columns. A rejection says that some instrument is
        invalid, or that they move groups whose effects differ. The statistic is F if `use_t`.
        """
        statistic, pvalue, df, df_denom = self._fit.overid_test()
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

        A lead that rests on one cluster or row cannot show its own noise, and is left out.
        """
        timeline, estimate = self._fit.design.timeline, self._fit.estimate
        leads = [j for j in timeline.columns[: timeline.start] if j is not None] if timeline else []
        if not (leads := [j for j in leads if not estimate.lone[j]]):
            raise OptionError(
                "This test needs an event study with periods before the treatment. Name the last "
                "of them as the reference, as in treated:C(year, Treatment(1990)) or "
                "C(years_since, Treatment(-1)), and give the units and periods to absorb=."
            )
        return replace(self.wald_test(np.eye(len(self._names))[leads]), name="Test of the leads")

    def f_test(self, hypothesis: Any = None) -> HypothesisTest:
        """Return `wald_test` as an F test."""
        return self.wald_test(hypothesis, use_f=True)

    def t_test(self, hypothesis: Any = None, *, use_t: bool | None = None) -> HypothesisTest:
        """Test each restriction by itself, and give its estimate, error and interval."""
        matrix, values = read_restrictions(hypothesis, self._fit.design)
        return wald.t_test(self._estimate(use_t), matrix, values, self._names)

    @property
    def resid(self) -> pd.Series:
        """Y - θ̂A - m̂(L), less any fixed effects, out of fold and indexed like the rows used."""
        return pd.Series(self._fit.resid, self.model.encoder.index.copy())

    @property
    def fittedvalues(self) -> pd.Series:
        """The outcome less `resid`."""
        return self._fit.design.y - self.resid

    def predict(self, newdata: Any = None, *, exog: Any = None) -> pd.Series:
        """Return θ̂A + m̂(L), plus any fixed effects, with m̂ refitted on all the rows used.

        A row with a missing value gives NaN. With no argument this returns `fittedvalues`.
        `exog` is statsmodels' name for `newdata`.
        """
        newdata = exog if newdata is None else newdata
        if newdata is None:
            return self.fittedvalues
        new = self.model.encoder.encode(newdata)
        predictions = np.full(len(new.complete), np.nan)
        if new.complete.any():
            predictions[new.complete] = self._prediction(new)
        return pd.Series(predictions, new.index.copy())

    def tidy(
        self, alpha: float = 0.05, method: str | None = None, *, joint: bool = False
    ) -> pd.DataFrame:
        """Return a row for each treatment column, with the interval of `conf_int`.

        The columns are estimate, std_error, statistic, pvalue, conf_low and conf_high.
        """
        check_alpha(alpha)
        fit = self._fit
        table = self._table(fit.estimate, pointwise(fit.estimate.cov, alpha) if joint else alpha)
        if method not in (None, "wald", "score"):
            raise OptionError(f'method must be "wald" or "score". It was {method!r}.')
        if method == "score" or (method is None and fit.inverts_by_default):
            pieces = fit.score_set(alpha)
            table["conf_low"], table["conf_high"] = pieces[0][0], pieces[-1][1]
        return table

    def compare(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return OLS, plug-in, partialling out, standard DML and the corrected estimate.

        A fit by ``method="published"`` adds its own row. All but the first share this fit's
        learners and folds. ``ols`` enters the controls linearly,
        with the textbook's errors for the same clusters or lags, and is
        two-stage least squares if there are instruments.
        It is NaN if the controls are too many for least squares.
        Every interval is Wald's. With several treatment columns the index is (method, term).
        """
        check_alpha(alpha)
        fit = self._fit
        try:
            tables = {"ols": self._table(fit.classical, alpha)}
        except LearnerError:
            tables = {"ols": self._table(fit.estimate, alpha) * np.nan}
        for method in METHODS:
            if method != "published" or method == fit.options.method:
                tables[method] = self._table(fit.estimate_by(method), alpha)
        table = pd.concat(tables, names=["method"])
        table = table[["estimate", "std_error", "conf_low", "conf_high", "pvalue"]]
        return table.droplevel("term") if len(self._names) == 1 else table

    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
    ) -> Summary:
        """Return a statsmodels `Summary`, with the effects in ``tables[1]``.

        `yname` and `xname` rename the outcome and the treatment columns. `slim` leaves out the
        learners' fit and the tests.
        """
        if xname is not None and (isinstance(xname, str) or len(xname) != len(self._names)):
            raise OptionError(f"xname must list one name for each of {', '.join(self._names)}.")
        return summarise(self, self._fit, yname, xname, title, alpha, slim)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Pickle the results to a path or an open file, for `load` to read in this version."""
        if remove_data:
            raise not_available("remove_data")
        save_pickle(self, fname)

    @cached_property
    def _prediction(self) -> Prediction:
        return Prediction(self._fit)

    def __getstate__(self) -> dict[str, Any]:
        # A prediction holds closures, and is made again when it is needed.
        return {name: value for name, value in vars(self).items() if name != "_prediction"}

    @property
    def _names(self) -> list[str]:
        return list(self._fit.design.treatments.names)

    def _by_term(self, values: Array) -> pd.Series:
        return Effects(values.copy(), self._names)

    def _table(self, estimate: Estimate, alpha: float) -> pd.DataFrame:
        return wald_table(
            self._names, estimate.params, estimate.standard_errors, estimate.df, alpha
        )

    def _estimate(self, use_t: bool | None) -> Estimate:
        if use_t in (None, self.use_t):
            return self._fit.estimate
        return replace(
            self._fit.estimate, freedom=Freedom(self.df_resid_inference if use_t else np.inf)
        )

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def _repr_latex_(self) -> str:
        return self.summary().as_latex()

    def __getattr__(self, name: str) -> Any:
        if name in REASONS:
            raise not_available(name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise NotAvailableError(f"Results never change, so {name} cannot be set or deleted.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name)
