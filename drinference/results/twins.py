"""statsmodels' own model and results for a line, whose formulas then serve it."""

import warnings
from collections import OrderedDict
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.discrete.discrete_model import Logit, Poisson
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import (
    OLS,
    WLS,
    OLSResults,
    RegressionResults,
    RegressionResultsWrapper,
)

from ..design import Array, Design
from ..fit import Fit

DISCRETE = {"binomial": Logit, "poisson": Poisson}
FAMILIES = {"binomial": families.Binomial, "poisson": families.Poisson, None: families.Gaussian}


def twin_model(
    design: Design, index: pd.Index, family: str | None, namesake: str, more: Array | None = None
) -> Any:
    """Return statsmodels' model of the line's columns, and of any one `more`."""
    assert design.line is not None
    endog = pd.Series(design.y.copy(), index, name=design.outcome_name)
    exog = pd.DataFrame(design.treatments.values, index, list(design.treatments.names), copy=True)
    known: dict[str, Any] = {}
    if more is not None:
        exog["curves and fixed effects"], known["hasconst"] = more, True
    weights = design.w * design.line.mean_weight
    if not family and namesake != "glm":
        model = (
            OLS(endog, exog, **known)
            if design.weights is None
            else WLS(endog, exog, weights, **known)
        )
        model.pinv_wexog = np.linalg.pinv(model.wexog)
    elif family and namesake in ("logit", "poisson") and design.weights is None:
        model = DISCRETE[family](endog, exog, offset=design.offset, check_rank=False, **known)
    else:
        model = GLM(endog, exog, FAMILIES[family](), design.offset, var_weights=weights, **known)
    model.data.design_info = model.data.model_spec = _design_info(design)
    return model


def _design_info(design: Design) -> patsy.DesignInfo:
    """Return the terms' places among the columns, which is all that `anova_lm` reads of them."""
    assert design.line is not None
    info, start = patsy.DesignInfo(list(design.treatments.names)), 0
    info.term_slices = OrderedDict()
    for term, columns in groupby(design.line.terms):
        end = start + len(list(columns))
        info.term_slices[patsy.Term(map(patsy.LookupFactor, term))], start = slice(start, end), end
    info.term_name_slices = OrderedDict((t.name(), own) for t, own in info.term_slices.items())
    return info


def twin_results(fit: Fit, index: pd.Index, namesake: str) -> Any:
    """Return statsmodels' results with our coefficients, so that none of its sums is OLS's."""
    design, line, params = fit.observed, fit.line, fit.estimate.params.copy()
    assert line is not None
    more, cov = None, fit.estimate.cov
    if not design.is_plain_line:
        more = line.fitted.eta - design.offset_or_zero - design.treatments.values @ params
        params, cov = np.r_[params, 1], np.pad(cov, (0, 1))
    model = twin_model(design, index, fit.options.family, namesake, more)
    model.df_resid = float(line.df_resid)
    model.df_model = float(design.n - line.df_resid - (line.has_constant or bool(line.family)))
    if not isinstance(model, WLS):
        with warnings.catch_warnings():  # it takes no step, and says so
            warnings.simplefilter("ignore")
            twin = model.fit(
                params, method="bfgs", maxiter=0, disp=0, skip_hessian=True, **_no_irls(model)
            )
    else:
        kind, unscaled = type(model), model.pinv_wexog @ model.pinv_wexog.T
        results = OLSResults if kind is OLS else RegressionResults
        twin = RegressionResultsWrapper(results(model, params, unscaled))
        model.__class__ = _moved(kind, design.n, params - model.pinv_wexog @ model.wendog)
    inner = twin._results
    inner.params, inner.cov_params_default, inner._cache = params, cov, {}
    if isinstance(model, GLM) and (not line.family or "scale" in (fit.options.cov_kwds or ())):
        inner.scale = inner.pearson_chi2 / line.df_resid
    inner.mle_retvals, inner.converged = {"converged": True}, True  # or the fit would have raised
    return twin


def _no_irls(model: Any) -> dict[str, int]:
    return {"max_start_irls": 0} if isinstance(model, GLM) else {}


def _moved(kind: Any, n: int, gap: Array) -> type:
    """Return least squares whose coefficients keep a gap from its own.

    Measures of influence refit the model's class without each row, and compare that with `params`.
    """

    def fit(self: Any, *args: Any, **keywords: Any) -> Any:
        found = kind.fit(self, *args, **keywords)
        if self.exog.shape == (n - 1, len(gap)):
            found._results.params = found._results.params + gap
        return found

    return type(kind.__name__, (kind,), {"fit": fit})
