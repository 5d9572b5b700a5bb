"""The public entry points, which wire the layers together."""

import difflib
from dataclasses import fields, replace
from typing import Any

from patsy import EvalEnvironment

from .design import Array, Design
from .errors import OptionError
from .fit import Fit
from .formula import Encoder, build_design, design_from_arrays
from .options import Options
from .results import DRPLMResults
from .results.saving import Versioned

FIT_KEYWORDS = [field.name for field in fields(Options)]
DATA_KEYWORDS = ["cluster", "weights", "absorb", "instruments", "subset", "missing"]
ROBUST = (
    'Errors are always robust to heteroskedasticity. For clustered ones write cluster="column".'
)
FROM_STATSMODELS = {
    "cov_type": ROBUST,
    "cov_kwds": ROBUST,
    "groups": 'Write cluster="column".',
    "use_t": "Intervals use t with clusters, and the normal without.",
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
    folds: Any = 5,
    repeats: int | str = "auto",
    bandwidth: Any = "cv",
    cluster: Any = None,
    weights: Any = None,
    absorb: str | list[str] | None = None,
    instruments: str | list[str] | None = None,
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
        wanted, and right of it the controls.
    data
        A pandas or polars frame, a pyarrow table, or a dict of arrays. It is never modified.
    learner
        ``"auto"``, ``"gam"``, ``"ols"``, ``"lasso"``, ``"forest"``, ``"boosting"``, a
        scikit-learn estimator, or a list of these to stack.
    outcome_learner, treatment_learner
        The same choices, for one side.
    method
        ``"dr"`` for the corrected score, ``"published"`` for the paper's algorithm with nothing
        added, or ``"dml"``, ``"partialling"`` or ``"plugin"``.
    folds
        A count, a scikit-learn splitter, or one label for each row, as a vector or a column
        name. 1 means no splitting.
    repeats
        The number of sample splits to average. ``"auto"`` is 5 up to 50,000 rows, and then 1.
    bandwidth
        ``"cv"``, or fixed values for the correction: one number, a pair ``(h_G, h_M)``, or a
        dict with a pair for each fold.
    cluster, weights
        A column name, or a vector aligned with `data`. A Series is matched by its index.
    absorb
        One or more column names, as fixed effects. The first is the default `cluster`.
    instruments
        Formula terms that give one column for each treatment column.
    subset, missing
        As in statsmodels: the rows to use, and ``"drop"`` or ``"raise"``.
    random_state
        Seeds the folds, and every learner that has no seed of its own.
    n_jobs
        The number of joblib workers. It never changes the numbers.
    progress
        ``"auto"`` shows a bar on long fits alone, and only in a terminal or a notebook.
    """
    given = locals()
    _check_keywords(unknown, [], "drplm")
    model = DRPLM.from_formula(
        formula,
        data,
        eval_env=EvalEnvironment.capture(1),
        **{name: given[name] for name in DATA_KEYWORDS + FIT_KEYWORDS},
    )
    return model.fit()


class DRPLM(Versioned):
    """The two-step form of `drplm`, as in statsmodels.

    `endog` is the outcome. `treatments` and `controls` are arrays, Series or frames. The keywords
    are those of `drplm`, and the ones that do not describe the data may also be given to `fit`.
    """

    def __init__(self, endog: Any, treatments: Any, controls: Any = None, **keywords: Any) -> None:
        about_data, about_fit = _split(keywords, "DRPLM")
        self._keep(*design_from_arrays(endog, treatments, controls, **about_data), about_fit)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        eval_env: int | EvalEnvironment = 0,
        **keywords: Any,
    ) -> "DRPLM":
        """Build a model from a formula. `eval_env` says where its functions are found."""
        about_data, about_fit = _split(keywords, "from_formula")
        env = EvalEnvironment.capture(eval_env, reference=1)
        folds = about_fit.get("folds")
        name = folds if isinstance(folds, str) else getattr(folds, "name", None)
        about_data |= {"subset": subset, "reserved": [name] if isinstance(name, str) else []}
        design, encoder = build_design(formula, data, env=env, **about_data)
        if isinstance(folds, str):
            if folds not in list(getattr(data, "column_names", getattr(data, "columns", data))):
                raise OptionError(f"folds={folds!r} is not a column of the data.")
            about_fit["folds"] = data[folds]
        model = cls.__new__(cls)
        model._keep(design, encoder, about_fit)
        return model

    def _keep(self, design: Design, encoder: Encoder, about_fit: dict[str, Any]) -> None:
        self.design, self.encoder = design, encoder
        self._options = self._updated(Options(), about_fit)

    def _updated(self, options: Options, changes: dict[str, Any]) -> Options:
        folds: Any = changes.get("folds")
        if isinstance(folds, str):
            raise OptionError(f"folds={folds!r} needs the data: give it to from_formula or drplm.")
        if hasattr(folds, "__len__"):
            changes = changes | {"folds": self.encoder.align(folds, "folds").copy()}
        elif hasattr(folds, "test_fold") and len(folds.test_fold) == self.encoder.n_given:
            # A PredefinedSplit labels the rows given, of which some may have been left out.
            changes = changes | {"folds": type(folds)(self.encoder.align(folds.test_fold, "folds"))}
        return replace(options, **changes)

    def fit(self, **keywords: Any) -> DRPLMResults:
        """Fit the model. The keywords are those of `drplm` that do not describe the data."""
        _check_keywords(keywords, FIT_KEYWORDS, "fit")
        return DRPLMResults(self, Fit(self.design, self._updated(self._options, keywords)))

    @property
    def formula(self) -> str | None:
        return self.encoder.formula

    @property
    def endog(self) -> Array:
        return self.design.y.copy()

    @property
    def exog(self) -> Array:
        """The treatment columns, which alone have coefficients."""
        return self.design.treatments.values.copy()

    @property
    def endog_names(self) -> str:
        return self.design.outcome_name

    @property
    def exog_names(self) -> list[str]:
        return list(self.design.treatments.names)


def _split(keywords: dict[str, Any], caller: str) -> tuple[dict[str, Any], dict[str, Any]]:
    _check_keywords(keywords, DATA_KEYWORDS + FIT_KEYWORDS, caller)
    about_data = {name: value for name, value in keywords.items() if name in DATA_KEYWORDS}
    return about_data, {name: keywords[name] for name in keywords.keys() - about_data.keys()}


def _check_keywords(keywords: dict[str, Any], allowed: list[str], caller: str) -> None:
    for name in sorted(keywords.keys() - set(allowed)):
        known = DATA_KEYWORDS + FIT_KEYWORDS
        if name in known:
            advice = "It describes the data, so give it when you build the model."
        elif name in FROM_STATSMODELS:
            advice = FROM_STATSMODELS[name]
        elif nearest := difflib.get_close_matches(name, known, n=1):
            advice = f"Did you mean {nearest[0]}=?"
        else:
            advice = f"The keywords are {', '.join(known)}."
        raise OptionError(f"{caller}() takes no {name}=. {advice}")
