"""The public entry points, which wire the layers together."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from .checks.doubts import warn_of_doubts
from .data.table import Table
from .design import Array
from .errors import OptionError
from .fit import Fit, needs_more_knots
from .options import ABOUT_ERRORS, Options, read_family
from .results import DRPLMResults
from .results.saving import Versioned
from .specification import build_design, design_from_arrays
from .specification.refit import (
    DEPENDENCE,
    Source,
    check_same_data,
    keeping_independent,
    moved_labels,
)
from .vcov.spellings import check_named, translated

FIT_KEYWORDS = [field.name for field in fields(Options)]
DATA_KEYWORDS = [
    *("cluster", "time", "unit", "hac", "spatial", "distance"),
    *("weights", "absorb", "instruments", "offset", "exposure", "subset", "missing"),
]
KEYWORDS = [*DATA_KEYWORDS, *FIT_KEYWORDS]
UNSET_IS_NONE = (*DEPENDENCE, "use_t")  # in fit(), None leaves these as they are
OF_TWIN = [
    "data",
    "nobs",
    "k_constant",
    "rank",
    "df_model",
    "df_resid",
    "wexog",
    "wendog",
    "pinv_wexog",
    "weights",
    "whiten",
    "family",
    "predict",
    "fit_regularized",
    "fit_constrained",
    "loglike",
    "score",
    "hessian",
    "cdf",
    "pdf",
    "_get_init_kwds",
]
# These steer statsmodels' search for the estimate and what it prints, and change no number.
OF_SOLVER = ("disp", "maxiter", "start_params", "tol", "full_output", "warn_convergence")
SOLVERS = ("pinv", "qr", "newton", "bfgs", "lbfgs", "nm", "cg", "ncg", "powell", "IRLS", "irls")
FROM_STATSMODELS = {
    "groups": 'Write cluster="column".',
    "maxlags": "Write hac=, with the number of lags.",
    "freq_weights": (
        "weights= is for sampling weights, which do not count as rows. Repeat the rows instead, "
        "as in data.loc[data.index.repeat(counts)]."
    ),
    "seed": "Write random_state=.",
}


def drplm(
    formula: str,
    data: Any,
    *,
    learner: Any = "auto",
    outcome_learner: Any = None,
    treatment_learner: Any = None,
    method: str = "dr",
    estimand: str | None = None,
    quantiles: Any = None,
    control: str | None = None,
    family: Any = None,
    folds: Any = 5,
    repeats: int | str = "auto",
    bandwidth: Any = "cv",
    cluster: Any = None,
    time: Any = None,
    unit: Any = None,
    hac: int | str | None = None,
    spatial: Any = None,
    distance: float | None = None,
    cov_type: str | None = None,
    cov_kwds: dict[str, Any] | None = None,
    use_t: bool | None = None,
    weights: Any = None,
    absorb: str | list[str] | None = None,
    instruments: str | list[str] | None = None,
    offset: Any = None,
    exposure: Any = None,
    subset: Any = None,
    missing: str = "drop",
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
    **unknown: Any,
) -> DRPLMResults:
    """Fit Y = θA + m(L) + ε, where m is learned from the data, and return the results.

    Parameters
    ----------
    formula
        Such as ``"y ~ a | x1 + x2 + s(x3)"``. Left of ``|`` are the terms whose effects are
        wanted, and right of it the controls. With no ``|``, every term but ``s()`` gets a
        coefficient. ``s(dose)`` or ``a:s(x)`` left of it asks for a curve.
    data
        A frame of pandas, polars, pyarrow, Dask or DuckDB, or a dict of arrays. It is never
        modified, and a lazy one is read only in the columns used.
    learner
        ``"auto"``, ``"gam"``, ``"ols"``, ``"lasso"``, ``"forest"``, ``"boosting"``, a
        scikit-learn estimator, or a list of these to stack.
    outcome_learner, treatment_learner
        The same choices, for one side.
    method
        ``"dr"`` for the corrected score, ``"published"`` for the paper's algorithm with nothing
        added, or ``"dml"``, ``"partialling"`` or ``"plugin"``.
    estimand
        ``"ate"`` for the average effect of each arm, or ``"att"`` for that on the treated.
        ``"late"`` gives that on the compliers with a 0/1 instrument, and ``"quantile"`` the effects
        on the outcome's quantiles. ``"did"`` is a difference in differences, with `unit` and
        `time`, and ``"att"`` with `absorb` imputes the untreated outcomes. That is the default if
        units adopt a treatment at different times. Otherwise it is ``"plr"``, the model as written.
    quantiles
        For ``estimand="quantile"``: numbers between 0 and 1. The default is the three quartiles.
    control
        For ``estimand="did"``: compare with the ``"not-yet"`` treated, or with the ``"never"``.
    family
        ``"poisson"`` for a log ratio of means, or ``"binomial"`` for a log odds ratio.
    folds
        A count, a scikit-learn splitter, or one label for each row, as a vector or a column
        name. 1 means no splitting.
    repeats
        The number of sample splits to average. ``"auto"`` is 5 up to 50,000 rows, and then 1.
    bandwidth
        ``"cv"``, or fixed values for the correction: one number, a pair ``(h_G, h_M)``, or a
        dict with a pair for each fold.
    cluster
        A column name, or a vector aligned with `data`. A Series is matched by its index. A list
        of two gives two-way clusters, ``"origin:destination"`` pairs, and ``False`` independent
        rows.
    time, unit
        The columns that order the rows and name a panel's units. `unit` is the default `cluster`.
    hac
        For errors robust to serial correlation: a count of Newey–West lags, ``"newey-west"`` for
        the textbook count, or ``"auto"``. Without `time`, the rows are taken to be in order.
    spatial, distance
        For Conley's errors: the columns of latitude and longitude, in degrees, and the kilometres
        within which rows may depend on each other.
    cov_type, cov_kwds
        statsmodels' spellings: ``"HC0"`` to ``"HC3"``, ``"cluster"``, ``"HAC"`` or
        ``"hac-groupsum"``. The first four, or a ``use_correction`` or ``df_correction``, give its
        formula in the place of the jackknife.
    use_t
        ``False`` for the normal distribution, and ``True`` for t under any method.
    weights
        Sampling weights, as a column name or a vector.
    absorb
        One or more column names, as fixed effects. ``"region:year"`` gives one for each pair, and
        ``"unit[year]"`` a trend for each unit too. The default `cluster` is the factor that gives
        the largest variance.
    instruments
        Formula terms that give at least one column for each treatment column.
    offset, exposure
        For ``family="poisson"``: a column to add to the log of the mean, or to multiply it by.
    subset, missing
        As in statsmodels: the rows to use, and ``"drop"`` or ``"raise"``. `subset` may also be an
        expression, such as ``pl.col("age") > 30``.
    random_state
        Seeds the folds, and every learner that has no seed of its own.
    n_jobs
        The number of joblib workers. It never changes the numbers.
    progress
        ``"auto"`` shows a bar on long fits alone, and only in a terminal or a notebook.

    Returns
    -------
    DRPLMResults
        They print as a summary, and have `params`, `bse` and `conf_int()` as in statsmodels.

    Examples
    --------
    >>> from drinference import datasets, drplm
    >>> df = datasets.load_nhefs()
    >>> res = drplm("wt82_71 ~ qsmk | sex + race + age + wt71", df)
    >>> round(float(res.params["qsmk"]))
    3
    >>> average = drplm("wt82_71 ~ qsmk | sex + age", df, estimand="ate")
    >>> odds = drplm("death ~ qsmk | sex + age", df, family="binomial")
    """
    given = locals()
    _check_keywords(unknown, "drplm")
    model = DRPLM.from_formula(
        formula,
        data,
        eval_env=EvalEnvironment.capture(1),
        **{name: given[name] for name in KEYWORDS},
    )
    return model.fit()


class DRPLM(Versioned):
    """The two-step form of `drplm`, as in statsmodels.

    Parameters
    ----------
    endog
        The outcome.
    treatments, controls
        Arrays, Series or frames.
    **keywords
        Those of `drplm`, which may also be given to `fit`.

    Examples
    --------
    >>> from drinference import DRPLM, datasets
    >>> df = datasets.load_nhefs()
    >>> res = DRPLM(df.wt82_71, df.qsmk, df[["age", "sex"]]).fit()
    """

    namesake = ""  # the function of statsmodels whose results these are to be read as, if any
    _twin: Any = None

    def __init__(self, endog: Any, treatments: Any, controls: Any = None, **keywords: Any) -> None:
        self._build(
            partial(design_from_arrays, endog, treatments, controls), _read(keywords, "DRPLM")
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        eval_env: int | EvalEnvironment = 0,
        first_level: bool = False,
        **keywords: Any,
    ) -> "DRPLM":
        """Build a model from a formula, without fitting it.

        Parameters
        ----------
        formula, data, subset, **keywords
            As in `drplm`.
        eval_env
            Where the formula's own functions are found, as in patsy.
        first_level
            Whether an outcome of two labels counts its first as 1, as statsmodels' GLM does.

        Returns
        -------
        DRPLM

        Examples
        --------
        >>> from drinference import DRPLM, datasets
        >>> df = datasets.load_nhefs()
        >>> DRPLM.from_formula("wt82_71 ~ qsmk | age", df).exog_names
        ['qsmk']
        """
        keywords = _read(keywords, "from_formula") | {"subset": subset}
        env = EvalEnvironment.capture(eval_env, reference=1)
        folds = keywords.get("folds")
        name = folds if isinstance(folds, str) else getattr(folds, "name", None)
        if isinstance(folds, str):
            if folds not in (table := Table(data, [folds])).labels:
                raise OptionError(f"folds={folds!r} is not a column of the data.")
            keywords["folds"] = table.series(folds)
        # A later fit may read the data again, by when the user may have added or replaced columns.
        data = data.copy(deep=False) if isinstance(data, pd.DataFrame) else data
        reserved = [name] if isinstance(name, str) else []
        model = cls.__new__(cls)
        model._build(
            partial(
                build_design, formula, data, env=env, reserved=reserved, first_level=first_level
            ),
            keywords,
            data,
        )
        return model

    def _build(self, build: Callable[..., Any], keywords: dict[str, Any], data: Any = None) -> None:
        about_data = _only(keywords, DATA_KEYWORDS) | {
            "family": read_family(keywords.get("family"))
        }
        self._source: Source | None = Source(build, about_data, data)
        self.design, self.encoder = build(**about_data)
        self._options = self._updated(Options(), _only(keywords, FIT_KEYWORDS))

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds the rows that were fitted, and not the user's other columns or variables.
        return vars(self) | {"_source": None, "_twin": None}

    def __getattr__(self, name: str) -> Any:
        """With no bar, give statsmodels' tools what they read of its own models."""
        if name not in OF_TWIN or not self.design.line:
            return object.__getattribute__(self, name)
        if self._twin is None:
            from .results.twins import twin_model

            family = self._options.family
            self._twin = twin_model(self.design, self.encoder.index, family, self.namesake)
            if self._source and isinstance(self._source.data, pd.DataFrame):
                self._twin.data.frame = self._source.data
        return getattr(self._twin, name)

    def _with(self, changes: dict[str, Any], options: Options) -> "DRPLM":
        """Return the model of the same formula and data, with other keywords about the rows."""
        if self._source is None:
            raise OptionError(
                f"{', '.join(changes)} would change how the data are read, but a pickle does not "
                "hold them. Call drplm() again with these keywords."
            )
        model = copy(self)
        model._twin = None
        model._source = source = self._source.changed(changes, self.design, self.encoder)
        model.design, model.encoder = source.build(**source.keywords)
        if "subset" not in changes:  # center() and its like see the subset
            check_same_data(self.design, model.design)
        if isinstance(options.folds, np.ndarray):
            options = replace(options, folds=moved_labels(options.folds, self.design, model.design))
        if changes.keys() & DEPENDENCE:
            options = replace(options, cov_type=None, cov_kwds=None)
        model._options = options
        return model

    def _updated(self, options: Options, changes: dict[str, Any]) -> Options:
        folds: Any = changes.get("folds")
        if isinstance(folds, str):
            raise OptionError(f"folds={folds!r} needs the data: give it to from_formula or drplm.")
        if hasattr(folds, "__len__"):
            changes = changes | {"folds": self.encoder.align(folds, "folds").copy()}
        elif hasattr(folds, "test_fold") and len(folds.test_fold) == self.encoder.n_given:
            # A PredefinedSplit labels the rows given, of which some may have been left out.
            changes = changes | {"folds": type(folds)(self.encoder.align(folds.test_fold, "folds"))}
        if changes.get("estimand", options.estimand) != options.estimand:
            changes = {"quantiles": None, "control": None} | changes
        options = replace(options, **changes)
        if options.in_sample and changes.get("repeats", 1) not in ("auto", 1):
            raise OptionError("repeats= counts the splits of the rows, but folds=1 makes none.")
        return options

    def fit(self, **keywords: Any) -> DRPLMResults:
        """Fit the model.

        Parameters
        ----------
        **keywords
            Those of `drplm`.

        Returns
        -------
        DRPLMResults

        Examples
        --------
        >>> from drinference import DRPLM, datasets
        >>> df = datasets.load_nhefs()
        >>> res = DRPLM.from_formula("wt82_71 ~ qsmk | age", df).fit(learner="ols")
        """
        return self._fit(None, keywords)

    def _fit(self, earlier: Fit | None, keywords: dict[str, Any]) -> DRPLMResults:
        """Fit with keywords that change those of an `earlier` fit, which is reused if it can be."""
        given = {k: v for k, v in keywords.items() if v is not None or k not in UNSET_IS_NONE}
        given = {k: v for k, v in given.items() if k not in OF_SOLVER}
        if given.get("method") in SOLVERS:
            del given["method"]
        if cov_kwargs := given.pop("cov_kwargs", None):  # as statsmodels 0.14 spells it in RESET
            given["cov_kwds"] = cov_kwargs
        if "scale" in given:  # statsmodels' way to ask for a quasi-likelihood's errors
            given |= {"cov_type": given.get("cov_type", "nonrobust")}
            given["cov_kwds"] = {**(given.get("cov_kwds") or {}), "scale": given.pop("scale")}
        keywords = _read(given, "fit", self._source.keywords if self._source else {})
        about_data, changes = _only(keywords, DATA_KEYWORDS), _only(keywords, FIT_KEYWORDS)
        options = earlier.asked if earlier else self._options
        about_data, changes = keeping_independent(about_data, changes, options, self.design)
        family = read_family(changes.get("family", options.family))
        if family != options.family and (
            self._source or self.design.absorb or self.encoder.left_out
        ):
            about_data["family"] = family  # it decides which groups say nothing
        model = self._with(about_data, options) if about_data else self
        options = model._updated(model._options if about_data else options, changes)
        check_named(options.cov_type, model.design)
        if earlier is not None and model is self and set(changes) <= set(ABOUT_ERRORS):
            fit = earlier.with_errors(options)
        else:
            model, fit = model._with_enough_knots(options)
        warn_of_doubts(fit, model.encoder.index)
        if not fit.line:
            return DRPLMResults(model, fit)
        from .results.line import LineResults  # it imports much of statsmodels

        return LineResults(model, fit)

    def _with_enough_knots(self, options: Options) -> tuple["DRPLM", Fit]:
        model, fit = self, Fit.of(self.design, options)
        while model._source and needs_more_knots(fit):
            doublings = model._source.keywords.get("doublings", 0) + 1
            model = model._with({"doublings": doublings}, options)
            fit = Fit.of(model.design, replace(options, random_state=fit.options.random_state))
        return model, fit

    def _column(self, values: Any, keyword: str) -> Array:
        """Return a number, a column's name or a vector as a value for each of the rows used."""
        if isinstance(values, str):
            if self._source is None or self._source.data is None:
                raise OptionError(f"{keyword}={values!r} needs the data. Give its values instead.")
            return Table(self._source.data, [values])[values].read(self.design.rows, numeric=True)
        if np.ndim(values):
            values = self.encoder.align(self.encoder.widened(values), f"{keyword}=")
        return np.broadcast_to(values, self.design.n).astype(float)

    def _frame(self) -> pd.DataFrame:
        """Return the formula's variables in the rows used."""
        if self._source is None or self._source.data is None:
            raise OptionError(
                "This needs the formula's data, which arrays and pickles do not hold."
            )
        table = Table(self._source.data, names := self.encoder.variables)
        columns = {name: table.series(name).iloc[self.design.rows] for name in names}
        return pd.DataFrame({name: c.reset_index(drop=True) for name, c in columns.items()})

    @property
    def formula(self) -> str | None:
        return self.encoder.formula

    @property
    def endog(self) -> Array:
        return self.design.y.copy()

    @property
    def exog(self) -> Array:
        """The columns that have coefficients: the treatments, or with no bar all of the line's."""
        return self.design.treatments.values.copy()

    @property
    def endog_names(self) -> str:
        return self.design.outcome_name

    @property
    def exog_names(self) -> list[str]:
        return list(self.design.treatments.names)


def _only(keywords: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name in names}


def _read(
    keywords: dict[str, Any], caller: str, earlier: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    _check_keywords({name: None for name in keywords if name not in KEYWORDS}, caller)
    return translated(keywords, earlier or {})


def _check_keywords(unknown: dict[str, Any], caller: str) -> None:
    for name in sorted(unknown):
        if name in FROM_STATSMODELS:
            advice = FROM_STATSMODELS[name]
        elif nearest := difflib.get_close_matches(name, KEYWORDS, n=1):
            advice = f"Did you mean {nearest[0]}=?"
        else:
            advice = f"The keywords are {', '.join(KEYWORDS)}."
        raise OptionError(f"{caller}() takes no {name}=. {advice}")
