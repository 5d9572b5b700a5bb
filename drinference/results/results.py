"""The results of a fit, with the names that statsmodels gives them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn, Protocol

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper
from statsmodels.iolib.smpickle import save_pickle
from statsmodels.iolib.summary import Summary

from ..checks.arguments import check_alpha
from ..design import Array, Design
from ..errors import IdentificationError, LearnerError, NotAvailableError, OptionError
from ..fit import Fit
from ..inference import Estimate, pointwise
from ..sample.rows import as_offset
from ..specification import Encoder
from . import curves
from .checks import ChecksMixin
from .coefficients import Coefficients, two_sided, wald_table
from .notes import notes
from .plotting import PlotsMixin
from .prediction import Prediction
from .saving import Versioned, check_version
from .summary import summarise
from .tables import TableHooks, put_hooks_first
from .testing import TestsMixin
from .unavailable import REASONS, not_available


class Model(Protocol):
    """What results need of the `DRPLM` that they come from."""

    design: Design
    encoder: Encoder

    def _fit(self, earlier: Fit | None, keywords: dict[str, Any]) -> "DRPLMResults": ...

    def _column(self, values: Any, keyword: str) -> Array: ...


class DRPLMResults(TestsMixin, ChecksMixin, PlotsMixin, TableHooks, Versioned, ResultsWrapper):
    """A fitted partially linear model, as `drplm` returns it.

    Results print as their summary, and can be pickled. They never change: each attribute is a
    fresh copy. By default the standard errors are the jackknife's, and intervals use t on
    `df_effective` degrees of freedom.
    """

    model: Model  #: The `DRPLM` that was fitted.
    _fit: Fit

    # stargazer knows results by their descent from ResultsWrapper, but nothing is wrapped here.
    __getattribute__ = object.__getattribute__
    __dir__ = object.__dir__

    def __new__(cls, *args: Any, **keywords: Any) -> "DRPLMResults":
        if not args and not keywords:  # as only a pickle without a version calls it
            check_version("0.2.0 or earlier")
        return super().__new__(cls)

    def __init__(self, model: Model, fit: Fit) -> None:
        self.__dict__.update(model=model, _fit=fit)
        put_hooks_first()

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
        put_hooks_first()
        return self._by_term(two_sided(self.tvalues.to_numpy(), self._fit.estimate.df))

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of `params`.

        Returns
        -------
        DataFrame
            A row and a column for each treatment column.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:sex | age + sex", datasets.load_nhefs())
        >>> res.cov_params().shape
        (2, 2)
        """
        return pd.DataFrame(self._fit.estimate.cov.copy(), self._names, self._names)

    def conf_int(
        self, alpha: float = 0.05, method: str | None = None, *, joint: bool = False
    ) -> pd.DataFrame:
        """Return the confidence intervals.

        Parameters
        ----------
        alpha
            One less the level of the intervals: 0.05 for 95%.
        method
            ``"wald"`` is the estimate plus or minus a multiple of its standard error. ``"score"``
            is the values that `score_test` does not reject. That needs a single treatment column,
            and is the default if the column has instruments.
        joint
            Whether to widen the Wald intervals until they hold for all the effects at once.

        Returns
        -------
        DataFrame
            The limits, in columns 0 and 1. A set of two rays is given as (-inf, inf), and `summary`
            then shows its pieces.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> low, high = res.conf_int().loc["qsmk"]
        >>> round(low), round(high)
        (2, 4)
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

        The controls cost nothing, because the residuals are out of fold, unless ``folds=1``.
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
    def cov_type(self) -> str:
        """The type asked for, or else ``"robust"``, ``"cluster"``, ``"HAC"``, ``"spatial"`` etc."""
        return self._fit.cov_type

    @property
    def n_clusters(self) -> int | tuple[int, ...] | None:
        """The number of clusters, a pair for two-way clusters, or None if there are none."""
        counts = tuple(factor.count for factor in self._fit.design.clusters)
        return counts[0] if len(counts) == 1 else counts or None

    def fit(self, **keywords: Any) -> "DRPLMResults":
        """Return these results, or with any keywords of `drplm` a fit that differs in those.

        So ``drplm(...).fit(cov_type="cluster", cov_kwds={"groups": df.g})`` runs as OLS does. New
        clusters need new folds, so it is quicker to give them to `drplm` itself.

        Parameters
        ----------
        **keywords
            Those of `drplm`.

        Returns
        -------
        DRPLMResults

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> linear = res.fit(learner="ols")
        """
        return self.model._fit(self._fit, keywords) if keywords else self

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> "DRPLMResults":
        """Return the fit with another kind of standard errors, spelled as in statsmodels.

        Parameters
        ----------
        cov_type, use_t
            As in `drplm`.
        **cov_kwds
            Such as ``groups=`` for clusters, or ``maxlags=`` for ``"HAC"``.

        Returns
        -------
        DRPLMResults

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> df = datasets.load_wagepan()
        >>> res = drplm("lwage ~ union | educ + exper", df)
        >>> res.get_robustcov_results("cluster", groups=df.nr).n_clusters
        545
        """
        return self.fit(cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t)

    @property
    def resid(self) -> pd.Series:
        """Y - θ̂A - m̂(L), less any fixed effects, out of fold and indexed like the rows used."""
        return pd.Series(self._fit.estimand.resid, self.model.encoder.index.copy())

    @property
    def fittedvalues(self) -> pd.Series:
        """The outcome less `resid`."""
        return self.model.design.y - self.resid

    def predict(
        self, newdata: Any = None, *, exog: Any = None, offset: Any = None, exposure: Any = None
    ) -> pd.Series:
        """Predict the outcome of new rows.

        That is θ̂A + m̂(L), plus any fixed effects, with m̂ refitted on all the rows used. With
        `family` it is the mean that this index gives.

        Parameters
        ----------
        newdata, exog
            A frame with the formula's columns, under either name. Without one, this returns
            `fittedvalues`.
        offset, exposure
            For ``family="poisson"``: a number, a column's name or a vector. Without them, new rows
            have an exposure of 1, and the rows fitted keep their own.

        Returns
        -------
        Series
            A row with a missing value gives NaN.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> both = res.predict({"qsmk": [0, 1], "age": 40, "sex": 1, "wt71": 70})
        """
        newdata = exog if newdata is None else newdata
        given = {"offset": offset, "exposure": exposure}
        scales = {role: value for role, value in given.items() if value is not None}
        if scales and self._fit.options.family != "poisson":
            raise OptionError(
                f'{next(iter(scales))}= scales a count, so it needs family="poisson".'
            )
        if newdata is None:
            means = self.fittedvalues
            for role, value in scales.items():
                offsets = as_offset(role, role, self.model._column(value, role))
                means *= np.exp(offsets - self.model.design.offsets.get(role, 0))
            return means
        new = self.model.encoder.encode(newdata, **scales)
        predictions = np.full(len(new.complete), np.nan)
        if new.complete.any():
            predictions[new.complete] = self._prediction(new)
        return pd.Series(predictions, new.index.copy())

    def tidy(
        self,
        alpha: float = 0.05,
        method: str | None = None,
        *,
        joint: bool = False,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        """Return the table of effects as a frame.

        Parameters
        ----------
        alpha, method, joint
            As in `conf_int`.
        exponentiate
            Whether to show exp(θ), which with `family` is a ratio of means or of odds.

        Returns
        -------
        DataFrame
            The estimate, std_error, statistic, pvalue, conf_low and conf_high of each effect.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> round(float(res.tidy().estimate["qsmk"]))
        3
        """
        check_alpha(alpha)
        fit = self._fit
        table = self._table(fit.estimate, pointwise(fit.estimate.cov, alpha) if joint else alpha)
        if method not in (None, "wald", "score"):
            raise OptionError(f'method must be "wald" or "score". It was {method!r}.')
        if method == "score" or (method is None and fit.inverts_by_default):
            pieces = fit.score_set(alpha)
            table["conf_low"], table["conf_high"] = pieces[0][0], pieces[-1][1]
        if exponentiate:
            ratios = ["estimate", "conf_low", "conf_high"]
            table[ratios] = np.exp(table[ratios].clip(upper=700))
            table["std_error"] *= table["estimate"]
        return table

    def curve(
        self, at: Any = None, term: str | None = None, *, alpha: float = 0.05, joint: bool = False
    ) -> pd.DataFrame:
        """Return the values of a curve.

        For ``s(dose)`` they are the effect of each dose, less its average over the sample. For ``a
        + a:s(x)`` they are the effect of a at each x.

        Parameters
        ----------
        at
            Values of the variable inside ``s()``. By default they span the middle 98% of the data.
        term
            The name of a curve, such as ``"a:s(x)"``. The default is the first.
        alpha
            One less the level of the intervals: 0.05 for 95%.
        joint
            Whether the intervals must hold for the whole curve at once.

        Returns
        -------
        DataFrame
            A row for each value, with the columns of `tidy`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:s(age) | age + sex", datasets.load_nhefs())
        >>> res.curve([30, 50, 70]).shape
        (3, 6)
        """
        found = curves.find_curve(self._fit.design, term)
        return curves.values(found, self._fit.estimate, at, alpha, joint)

    def compare(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the classical estimate, and that of each method with the same learners and folds.

        The classical one has the controls as written, and the textbook's standard errors. It is
        OLS, two-stage least squares, a generalised linear model, or for an average effect AIPW. It
        is NaN if the controls are too many for it.

        Parameters
        ----------
        alpha
            One less the level of the intervals: 0.05 for 95%.

        Returns
        -------
        DataFrame
            A row for each method, with Wald's interval. With several treatment columns the index is
            (method, term).

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> list(res.compare().index)
        ['ols', 'plugin', 'partialling', 'dml', 'dr']
        """
        check_alpha(alpha)
        fit = self._fit
        try:
            tables = {fit.estimand.classical_name: self._table(fit.classical, alpha)}
        except (LearnerError, IdentificationError):
            tables = {fit.estimand.classical_name: self._table(fit.estimate, alpha) * np.nan}
        for method in fit.estimand.methods:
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
        exponentiate: bool = False,
    ) -> Summary:
        """Return the summary that results print as.

        Parameters
        ----------
        yname, xname
            Other names for the outcome, and for the treatment columns.
        title
            Another title.
        alpha
            One less the level of the intervals: 0.05 for 95%.
        slim
            Whether to leave out the learners' fit, the tests, the classical estimate and the
            checks.
        exponentiate
            Whether to show exp(θ), which with `family` is a ratio of means or of odds.

        Returns
        -------
        Summary
            statsmodels' kind, with the effects in ``tables[1]``.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> latex = res.summary(xname=["Quit smoking"]).as_latex()
        """
        if xname is not None and (isinstance(xname, str) or len(xname) != len(self._names)):
            raise OptionError(f"xname must list one name for each of {', '.join(self._names)}.")
        effects = self.tidy(alpha, exponentiate=exponentiate)
        effects = effects if xname is None else effects.set_axis(list(xname))
        found = notes(self._fit, self.model.encoder.index, alpha, slim)
        return summarise(self, self._fit, effects, found, yname, title, alpha, slim, exponentiate)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Pickle the results to a path or an open file, for `load` to read in this version.

        Parameters
        ----------
        fname
            A path or an open file.
        remove_data
            It must be False, since later tests need the data.

        Returns
        -------
        None

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> import io
        >>> res.save(file := io.BytesIO())
        """
        if remove_data:
            raise not_available("remove_data")
        save_pickle(self, fname)

    @cached_property
    def _prediction(self) -> Prediction:
        return Prediction(self._fit.linear("predict(newdata)"))

    def __getstate__(self) -> dict[str, Any]:
        # A prediction holds closures, and is made again when it is needed.
        return {name: value for name, value in vars(self).items() if name != "_prediction"}

    def _by_term(self, values: Array) -> pd.Series:
        return Coefficients(values.copy(), self._names)

    def _table(self, estimate: Estimate, alpha: float) -> pd.DataFrame:
        return wald_table(
            self._names, estimate.params, estimate.standard_errors, estimate.df, alpha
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
