"""What OLS results offer and these do not: why, and what to use."""

import difflib
from typing import Any

from ..errors import NoCoefficientError, NotAvailableError

_REASONS = {
    "aic bic llf llnull llr llr_pvalue info_criteria compare_lr_test compare_lm_test": (
        "The model has no likelihood, and its learners no fixed number of parameters. To compare "
        "learners, read their out-of-fold fit in summary() or diagnostics()."
    ),
    "rsquared rsquared_adj prsquared ess mse_model mse_total centered_tss uncentered_tss": (
        "The controls are fitted by learners, so the sums of squares do not add up as in OLS. "
        "summary() and diagnostics() give each learner's out-of-fold R-squared."
    ),
    "ssr mse_resid scale resid_pearson wresid": (
        "No common error variance is assumed. resid holds the residuals, and "
        "summary() gives each learner's root mean squared error."
    ),
    "fvalue f_pvalue df_model compare_f_test": (
        "In OLS it concerns all the slopes, but here the controls have none. wald_test() and "
        "f_test() test that all the treatments' effects are zero."
    ),
    "normalized_cov_params HC0_se HC1_se HC2_se HC3_se cov_HC0 cov_HC1 cov_HC2 cov_HC3": (
        "bse and cov_params() are already robust to heteroskedasticity. For another kind, use "
        "fit(cov_type=...) or get_robustcov_results()."
    ),
    "get_influence outlier_test": (
        "The learners have no hat matrix. diagnostics() lists the most influential rows."
    ),
    "get_prediction": (
        "The intervals are valid for the effects, but not for the learned part of a prediction. "
        "Use predict(newdata) for predictions, and t_test() for combinations of effects."
    ),
    "condition_number eigenvals": (
        "Collinear controls do no harm here. diagnostics() says how much of each treatment's "
        "variation the controls leave."
    ),
    "wald_test_terms t_test_pairwise": (
        "Only the treatment columns have coefficients. Name the contrasts in t_test() or "
        "wald_test(), or call wald_test() with no argument to test all the effects at once."
    ),
    "remove_data": (
        "Score tests and predictions refit the learners, so the results need their data. To keep "
        "only the numbers, save tidy() and cov_params()."
    ),
    "fit_regularized": 'The effects are never shrunk. To shrink the controls, use learner="lasso".',
}
REASONS = {name: reason for names, reason in _REASONS.items() for name in names.split()}


LINE_REASONS = {name: REASONS[name] for name in ("remove_data", "fit_regularized")} | dict.fromkeys(
    ("el_test", "conf_int_el"), "It would test least squares' slopes, and not these. Use t_test()."
)
MOST_NAMED = 30
FITTED_BY_LEARNERS = (
    " The intercept and the controls are fitted by the learners. To estimate a control's effect, "
    "move it left of |."
)


def not_available(name: str) -> NotAvailableError:
    advice = "" if name in LINE_REASONS else " A formula with no | gives a line that has it."
    return NotAvailableError(f"These results have no {name}. {REASONS[name]}{advice}")


def no_coefficient(label: Any, names: list[str]) -> NoCoefficientError:
    nearest = difflib.get_close_matches(str(label), names, n=1, cutoff=0.75)
    nearest = nearest or [name for name in names if f"{label}[" in name or f"({label})" in name]
    return NoCoefficientError(
        f"There is no coefficient for {label!r}. "
        + (f"Did you mean {nearest[0]!r}? " if nearest else "")
        + ("These have one: " if "Intercept" in names else "Only the treatment columns have one: ")
        + f"{', '.join(names[:MOST_NAMED])}{', ...' * (len(names) > MOST_NAMED)}."
        + ("" if "Intercept" in names else FITTED_BY_LEARNERS)
    )
