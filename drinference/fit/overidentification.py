"""Whether several instruments point to the same effects."""

import numpy as np
from scipy import special

from ..inference import check_rank, hotelling
from ..workers import single_threaded_blas
from .fit import Fit


def hansen_test(fit: Fit) -> tuple[float, float, int, float]:
    """Return Hansen's J or its F, the p-value, and the degrees of freedom of both kinds."""
    design, most = fit.design, min(fit.vcov.small_df, fit.design.n - 1)
    check_rank(len(design.exogenous.names), most)
    spare = len(design.exogenous.names) - len(design.treatments.names)
    with single_threaded_blas():
        j = fit.linear("overid_test()").model.hansen_j(fit.estimate.params)
    if np.isinf(df := fit.chosen_df(most) if fit.allows_for_few_units else fit.test_df):
        return j, float(special.chdtrc(spare, j)), spare, df
    factor, df = hotelling(spare, df)
    f = factor * j / spare
    return f, float(special.fdtrc(spare, df, f)), spare, df
