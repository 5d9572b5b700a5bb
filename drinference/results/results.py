"""The results of a fit, with the names that statsmodels gives them."""

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NoReturn, Protocol

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper
from statsmodels.iolib.smpickle import save_pickle
from statsmodels.iolib.summary import Summary

from ..checks.arguments import check_alpha
from ..design import Array, Design
from ..errors import IdentificationError, LearnerError, NotAvailableError, OptionError
from ..estimands import FAMILIES
from ..fit import Fit
from ..inference import Estimate, pointwise
from ..sample.rows import as_offset
from ..specification import Encoder, NewRows
from . import curves
from .checks import ChecksMixin
from .coefficients import Coefficients, two_sided, wald_table
from .events import EventsMixin
from .margins import average_slopes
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
    namesake: str

    def _fit(self, earlier: Fit | None, keywords: dict[str, Any]) -> "DRPLMResults": ...

    def _column(self, values: Any, keyword: str) -> Array: ...

    def _frame(self) -> pd.DataFrame: ...


class DRPLMResults(
    TestsMixin, EventsMixin, ChecksMixin, PlotsMixin, TableHooks, Versioned, ResultsWrapper
):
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
        return self._by_term(self._errors(self._fit.estimate))

    @property
    def tvalues(self) -> pd.Series:
        """Each effect over its standard error."""
        return self._by_term(self._table(self._fit.estimate, 0.05)["statistic"].to_numpy())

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
        return self._fit.nobs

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
        """The outcome less `predict`, indexed like the rows used."""
        return self._fit.observed.y - self._mean(self._predicted())

    @property
    def fittedvalues(self) -> pd.Series:
        """What `predict` gives for the rows used.

        From `api.logit` and `api.poisson` they are log odds and logs, as in statsmodels.
        """
        if self.model.namesake not in ("logit", "poisson"):
            return self._mean(self._predicted())
        return self._predicted() - self._fit.observed.offset_or_zero

    def predict(
        self,
        newdata: Any = None,
        *,
        exog: Any = None,
        offset: Any = None,
        exposure: Any = None,
        which: str = "mean",
        transform: bool = True,
    ) -> Any:
        """Predict the outcome of new rows.

        That is θ̂A + m̂(L), plus any fixed effects, with m̂ refitted on all the rows used. With
        no bar it is the line. With `family` it is the mean that this index gives.

        Parameters
        ----------
        newdata, exog
            A frame with the formula's columns, under either name. The default is the rows used.
        offset, exposure
            For ``family="poisson"``: a number, a column's name or a vector. Without them, new rows
            have an exposure of 1, and the rows fitted keep their own.
        which
            ``"mean"``, or ``"linear"`` for the index.
        transform
            With no bar, False if the rows hold the line's own columns, as ``model.exog`` does.

        Returns
        -------
        Series
            A row with a missing value gives NaN. From `api`, the rows used give an array.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> both = res.predict({"qsmk": [0, 1], "age": 40, "sex": 1, "wt71": 70})
        """
        newdata = exog if newdata is None else newdata
        given = {"offset": offset, "exposure": exposure}
        if which not in ("mean", "linear"):
            raise OptionError(f'which must be "mean" or "linear". It was {which!r}.')
        found = self._predicted(newdata, given, transform)
        found = self._mean(found) if which == "mean" else found
        return found.to_numpy(copy=True) if newdata is None and self.model.namesake else found

    def _mean(self, index: pd.Series) -> pd.Series:
        family = self._fit.options.family
        return FAMILIES[family].mean(index) if family else index

    def _predicted(self, newdata: Any = None, given: Any = (), transform: bool = True) -> pd.Series:
        """Return the predictions on the scale of the link."""
        scales = {role: value for role, value in dict(given).items() if value is not None}
        if scales and self._fit.options.family != "poisson":
            raise OptionError(
                f'{next(iter(scales))}= scales a count, so it needs family="poisson".'
            )
        if newdata is None:
            index, labels = self._index.copy(), self.model.encoder.index
            for role, value in scales.items():
                index += as_offset(role, role, self.model._column(value, role))
                index -= self.model.design.offsets.get(role, 0)
        else:
            new = self._encoded(newdata, transform, scales)
            index, labels = np.full(len(new.complete), np.nan), new.index
            if new.complete.any():
                index[new.complete] = self._index_at(new)
        return pd.Series(index, labels.copy())

    def _encoded(self, newdata: Any, transform: bool, scales: dict[str, Any]) -> NewRows:
        if transform:
            return self.model.encoder.encode(newdata, **scales)
        if not self._fit.design.is_plain_line or scales:
            raise OptionError("transform=False needs a model that is only a line of its columns.")
        return self.model.encoder.as_given(newdata)

    @cached_property
    def _index(self) -> Array:
        """The rows' own predictions, on the scale of the link."""
        design = self._fit.observed
        if self._fit.options.averages:  # these fit no model of all the rows
            return design.y - self._fit.estimand.resid
        return self._index_at(NewRows.of(design))

    def _index_at(self, new: NewRows) -> Array:
        return self._prediction(new)

    def get_margeff(self, at: str = "overall", method: str = "dydx") -> Any:
        """Return the average marginal effects of a logit or Poisson fit.

        Each is the average slope of the outcome's mean in one column, with the others held fixed.

        Parameters
        ----------
        at, method
            Only ``"overall"`` and ``"dydx"``. A plain line takes all of statsmodels' choices.

        Returns
        -------
        MarginalEffects
            With `margeff`, `margeff_se`, `conf_int()`, `summary()` and `summary_frame()`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("death ~ qsmk | age + sex", datasets.load_nhefs(), family="binomial")
        >>> res.get_margeff().margeff.shape
        (1,)
        """
        if (at, method) != ("overall", "dydx"):
            raise OptionError(
                'This model has only at="overall" and method="dydx". For a change from 0 to 1, '
                'leave family out and write estimand="ate".'
            )
        return average_slopes(self._fit, self._index, self._fit.slope_columns)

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
        table = self._table(fit.estimate, self._pointwise(alpha) if joint else alpha)
        if method not in (None, "wald", "score"):
            raise OptionError(f'method must be "wald" or "score". It was {method!r}.')
        if method == "score" or (method is None and fit.inverts_by_default):
            pieces, name = fit.slopes.score_set(alpha), fit.slopes.design.treatments.names[0]
            table.loc[name, ["conf_low", "conf_high"]] = pieces[0][0], pieces[-1][1]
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

    def summary2(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> Any:
        """Return statsmodels' other summary, whose tables are frames.

        Parameters
        ----------
        yname, xname, title, alpha
            As in `summary`.
        float_format
            How the numbers are printed.

        Returns
        -------
        Summary
            With the effects in ``tables[1]``.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk | age + sex + wt71", datasets.load_nhefs())
        >>> res.summary2().tables[1].shape
        (1, 6)
        """
        from .frames import summary_of_frames

        effects = self.tidy(alpha) if xname is None else self.tidy(alpha).set_axis(list(xname))
        facts = self.summary(yname, title=title, slim=True).tables[0]
        return summary_of_frames(facts, effects, "t" if self.use_t else "z", alpha, float_format)

    def to_marginaleffects(self) -> Any:
        """Return the results as a model that the marginaleffects package takes.

        With a bar only the effects have standard errors, so it offers only the treatments'
        slopes and comparisons, and with `family` they are on the scale of the link.

        Returns
        -------
        ModelAbstract

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + qsmk:age | age + sex", datasets.load_nhefs())
        >>> from marginaleffects import avg_slopes  # doctest: +SKIP
        >>> avg_slopes(res.to_marginaleffects(), variables="qsmk", by="sex")  # doctest: +SKIP
        """
        if not find_spec("marginaleffects"):
            raise NotAvailableError("This needs another package: pip install marginaleffects.")
        from .marginaleffects import Effects

        return Effects(self, self._fit, self.model.encoder, self.model._frame())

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
        # The rest holds closures, and is made again when it is needed.
        return {"model": self.model, "_fit": self._fit}

    def _errors(self, estimate: Estimate) -> Array:
        line = self._fit.design.line
        return np.where(line.estimated if line else True, estimate.standard_errors, np.nan)

    def _pointwise(self, alpha: float) -> float:
        own = self._errors(self._fit.estimate) > 0
        return pointwise(self._fit.estimate.cov[np.ix_(own, own)], alpha)

    def _by_term(self, values: Array) -> pd.Series:
        return Coefficients(values.copy(), self._names)

    def _table(self, estimate: Estimate, alpha: float) -> pd.DataFrame:
        return wald_table(self._names, estimate.params, self._errors(estimate), estimate.df, alpha)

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
