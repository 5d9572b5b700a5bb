"""The results of a formula with no bar, which read as those of OLS do."""

from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base._prediction_inference import PredictionResultsMean, PredictionResultsMonotonic
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.regression.linear_model import PredictionResults, RegressionResultsWrapper
from statsmodels.stats.contrast import t_test_multi

from ..checks.doubts import warn_unless_best
from ..design import Array
from ..errors import NotAvailableError, OptionError
from ..estimands import Line
from ..fixed_effects import side_by_side
from ..specification import NewRows
from .results import DRPLMResults
from .twins import FAMILIES, twin_results
from .unavailable import LINE_REASONS

# What statsmodels computes from the line's fitted values and residuals.
FROM_THE_LINE = [
    "rsquared",
    "rsquared_adj",
    "ssr",
    "ess",
    "centered_tss",
    "uncentered_tss",
    "mse_model",
    "mse_resid",
    "mse_total",
    "scale",
    "df_model",
    "k_constant",
    "llf",
    "aic",
    "bic",
    "bic_llf",
    "info_criteria",
    "wresid",
    "resid_pearson",
    "llnull",
    "llr",
    "llr_pvalue",
    "prsquared",
    "pseudo_rsquared",
    "deviance",
    "null_deviance",
    "pearson_chi2",
    "mu",
    "null",
    "family",
    "pred_table",
    "mle_retvals",
    "converged",
    "resid_response",
    "resid_deviance",
    "resid_dev",
    "resid_working",
    "resid_anscombe",
    "resid_generalized",
]
# And what it computes from the line's columns, which then must be the whole model.
FROM_THE_COLUMNS = [
    "get_influence",
    "outlier_test",
    "condition_number",
    "eigenvals",
    "get_hat_matrix_diag",
]
FEW_DF = 5  # the square of a t on fewer has no variance
OF_TWO_FITS = ("compare_f_test", "compare_lr_test", "compare_lm_test")
SANDWICHES = {f"{a}HC{j}{b}": f"HC{j}" for j in range(4) for a, b in [("", "_se"), ("cov_", "")]}


class LineResults(DRPLMResults, RegressionResultsWrapper):
    """The results of a formula with no bar: one line, with statsmodels' names and order.

    Besides all that `DRPLMResults` have, they have `rsquared`, `ssr`, `aic`, `get_influence` and
    the other measures that statsmodels takes from a fitted line.
    """

    @property
    def _line(self) -> Line:
        assert self._fit.line is not None
        return self._fit.line

    @cached_property
    def _twin(self) -> Any:
        return twin_results(self._fit, self.model.encoder.index, self.model.namesake)

    @cached_property
    def _written(self) -> Any:
        """statsmodels' results for the same columns, with nothing learned."""
        return twin_results(self._fit.as_written, self.model.encoder.index, self.model.namesake)

    @property
    def _results(self) -> Any:
        """What statsmodels' plots and measures of influence unwrap results to."""
        return self._whole_twin("statsmodels' own tools")._results

    def _whole_twin(self, wanted: str) -> Any:
        if not self._fit.design.is_plain_line:
            raise OptionError(
                f"{wanted} would take the line's columns for the whole model, and miss its s() "
                "curves or fixed effects. Write those as terms, such as bs(x, df=5) or C(unit)."
            )
        return self._twin

    def __getattr__(self, name: str) -> Any:
        if name in LINE_REASONS:
            raise NotAvailableError(f"These results have no {name}. {LINE_REASONS[name]}")
        if name in SANDWICHES:
            other = self.fit(cov_type=SANDWICHES[name])
            return other.bse if name.endswith("se") else other.cov_params().to_numpy()
        if name in OF_TWO_FITS:
            compare = getattr(self._written, name)
            return lambda other, *more, **named: compare(
                getattr(other, "_written", other), *more, **named
            )
        if name in ("ssr", "llf"):
            warn_unless_best(self._fit, name)
        if name in (*FROM_THE_LINE, *FROM_THE_COLUMNS):
            twin = self._twin if name in FROM_THE_LINE else self._whole_twin(name)
            found = getattr(twin, name)
            return found.copy() if isinstance(found, np.ndarray | pd.Series) else found
        return object.__getattribute__(self, name)

    def __dir__(self) -> list[str]:
        offered = (n for n in (*FROM_THE_LINE, *FROM_THE_COLUMNS) if n in dir(self._twin._results))
        return sorted({*object.__dir__(self), *offered, *SANDWICHES})

    @property
    def effects(self) -> NoReturn:
        """A line has none, and `anova_lm` would take anything of this name for an array."""
        raise NotAvailableError("effects() needs a | after the treatment, as in y ~ a | x1 + x2.")

    @property
    def fvalue(self) -> float:
        """Wald's F that all the slopes are zero. It is NaN if they cannot be tested.

        It leaves out a slope with under five degrees of freedom, whose noise would drown the rest.
        """
        return self._overall[0]

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        return self._overall[1]

    @cached_property
    def _overall(self) -> tuple[float, float]:
        try:
            slopes, estimate = self._line.all_slopes(), self._fit.estimate
            thick = estimate.freedom.each(slopes) >= FEW_DF
            test = self.f_test(slopes[thick] if thick.any() else slopes)
        except OptionError:
            return np.nan, np.nan
        return test.statistic, test.pvalue

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        """The covariance for errors of variance 1, which for least squares is (X'X)⁻¹."""
        unscaled = self._line.unscaled(self._fit.estimate) / self._line.columns.mean_weight
        if self._line.family:
            unscaled *= self._line.dispersion
        return pd.DataFrame(unscaled, self._names, self._names)

    @property
    def _index(self) -> Array:
        return self._line.fitted.eta

    def _index_at(self, new: NewRows) -> Array:
        fit = self._fit
        index = self._columns(new.treatments, new.controls) @ fit.with_curves.params + new.offset
        if fit.design.absorb:
            blocks = fit.effects.at(new.absorb, new.absorbed, new.controls)
            index += side_by_side(blocks) @ self._effects
        return index

    @cached_property
    def _effects(self) -> Array:
        design, within = self._fit.design, self._fit.effects.within
        assert within is not None
        columns = self._columns(design.treatments.values, design.controls.values)
        offset = design.offset_or_zero
        return within.coefficients(self._index - offset - columns @ self._fit.with_curves.params)

    def _columns(self, terms: Array, controls: Array) -> Array:
        return np.hstack([terms, self._line.curves_at(controls)])

    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, **scales: Any
    ) -> Any:
        """Return predictions with their intervals, as statsmodels does.

        Parameters
        ----------
        exog
            A frame with the formula's columns. The default is the rows fitted.
        transform
            False if `exog` holds the line's own columns, as ``model.exog`` does.
        weights
            For the interval of a new row: the precision of each, beside the weights of the fit.
        **scales
            `offset` or `exposure`, as in `predict`.

        Returns
        -------
        PredictionResults
            statsmodels' kind, with `summary_frame`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("lwage ~ educ + exper", datasets.load_card())
        >>> res.get_prediction({"educ": [12, 16], "exper": 10}).summary_frame().shape
        (2, 6)
        """
        fit, design, line = self._fit, self._fit.design, self._line
        if design.absorb:
            raise OptionError(
                "The fixed effects of absorb= have no standard errors, so a prediction has no "
                "interval. Write the factor as a term, such as C(unit), or use predict()."
            )
        index = self._predicted(exog, scales, transform)
        terms, controls = design.treatments.values, design.controls.values
        if exog is not None:
            new = self._encoded(exog, transform, {})
            terms, controls = new.treatments, new.controls
        columns, variance = self._columns(terms, controls), np.full(len(index), np.nan)
        rows = slice(None) if exog is None else new.complete
        variance[rows] = np.sum(columns @ fit.with_curves.cov * columns, axis=1)
        df, dist = self.df_resid_inference, "t" if self.use_t else "norm"
        if not line.family:
            if weights is None:  # a new row counts as one of weight 1, and a fitted one as it did
                weights = design.w * line.columns.mean_weight if exog is None else 1
            noise = line.dispersion * line.columns.mean_weight / np.asarray(weights)
            return PredictionResults(index.to_numpy(), variance, noise, df, dist, index.index)
        family, eta, rest = line.family, index.to_numpy(), (df, dist, index.index)
        mean, spread = family.mean(eta), variance * family.variance(eta) ** 2
        if self.model.namesake in ("logit", "poisson"):
            links = family.mean, family.variance
            return PredictionResultsMonotonic(mean, spread, eta, variance**0.5, *links, *rest)
        linear = PredictionResults(eta, variance, 1.0, *rest)
        return PredictionResultsMean(mean, spread, 1.0, *rest, linear, FAMILIES[family.name]().link)

    def get_margeff(self, *args: Any, **keywords: Any) -> Any:
        """Return the marginal effects of a logit or Poisson fit, as statsmodels does.

        Parameters
        ----------
        *args, **keywords
            statsmodels' own: `at`, `method`, `atexog`, `dummy` and `count`.

        Returns
        -------
        DiscreteMargins

        Examples
        --------
        >>> from drinference import api, datasets
        >>> res = api.logit("death ~ qsmk + age", datasets.load_nhefs()).fit()
        >>> res.get_margeff().margeff.shape
        (2,)
        """
        design = self._fit.design
        plain = design.is_plain_line and not design.offsets
        if self._line.family and plain and design.weights is None:
            return self._twin.get_margeff(*args, **keywords)
        # statsmodels' own would leave out the weights, offsets, curves and fixed effects.
        return super().get_margeff(*args, **keywords)

    def wald_test_terms(self, *args: Any, **keywords: Any) -> Any:
        """Test all the columns of each term at once, as statsmodels does.

        Parameters
        ----------
        *args, **keywords
            statsmodels' own: `skip_single`, `extra_constraints` and `combine_terms`.

        Returns
        -------
        WaldTestResults

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + C(exercise)", datasets.load_nhefs())
        >>> list(res.wald_test_terms().table.index)
        ['Intercept', 'C(exercise)', 'qsmk']
        """
        return LikelihoodModelResults.wald_test_terms(self, *args, **{"scalar": True} | keywords)

    def t_test_pairwise(
        self,
        term_name: str,
        method: str | Sequence[str] = "hs",
        alpha: float = 0.05,
        factor_labels: Sequence[str] | None = None,
    ) -> Any:
        """Compare each two levels of a factor, as statsmodels does.

        Parameters
        ----------
        term_name
            The factor's term, such as ``"C(region)"``.
        method, alpha
            The correction for making many tests, and their level.
        factor_labels
            Other names for the levels.

        Returns
        -------
        object
            With the table in `result_frame`.

        Examples
        --------
        >>> from drinference import datasets, drplm
        >>> res = drplm("wt82_71 ~ qsmk + C(exercise)", datasets.load_nhefs())
        >>> list(res.t_test_pairwise("C(exercise)").result_frame.index)
        ['1-0', '2-0', '2-1']
        """
        recipes, levels = self.model.encoder.treatments, self.model.encoder.levels
        if term_name not in levels or all(recipe.term != (term_name,) for recipe in recipes):
            raise OptionError(f"{term_name!r} is not among the factors: {', '.join(levels)}.")
        coding = np.zeros((len(levels[term_name]), len(recipes)))
        for j, recipe in enumerate(recipes):
            if recipe.term == (term_name,):
                (part,) = recipe.parts
                coding[:, j] = part.contrast or np.arange(len(coding)) == part.position
        labels = list(levels[term_name] if factor_labels is None else factor_labels)
        first, second = np.triu_indices(len(coding), 1)
        names = [f"{labels[j]}-{labels[i]}" for i, j in zip(first, second)]
        contrasts = coding[second] - coding[first]
        table = t_test_multi(self, contrasts, method, alpha=alpha, contrast_names=names)
        found = {"result_frame": table, "contrasts": contrasts, "contrast_labels": names}
        return SimpleNamespace(term=term_name, term_encoding_matrix=coding, **found)
