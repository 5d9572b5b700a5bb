"""Tests of Rθ = q from the estimate and its covariance."""

import numpy as np
from scipy import linalg, special

from ..design import Array
from ..errors import OptionError
from ..inference import Estimate, check_rank
from .coefficients import two_sided
from .hypotheses import describe
from .hypothesis_test import Contrasts, HypothesisTest

ROUNDING = 1e-10


def t_test(estimate: Estimate, matrix: Array, values: Array, names: list[str]) -> HypothesisTest:
    """Test each row by itself, against t on its own degrees of freedom or the normal."""
    effect, df = matrix @ estimate.params, estimate.freedom.each(matrix).squeeze()[()]
    sd = np.sqrt(np.einsum("ij,jk,ik->i", matrix, estimate.cov, matrix))
    t, equations = ((effect - values) / sd).squeeze()[()], describe(matrix, values, names)
    return HypothesisTest(
        name="Wald test",
        null=", ".join(equations),
        distribution="z" if np.isinf(df).all() else "t",
        statistic=t,
        pvalue=two_sided(t, df),
        df=len(matrix),
        df_denom=df,
        _contrasts=Contrasts(equations, effect, sd, values),
    )


def joint_test(
    estimate: Estimate, matrix: Array, values: Array, names: list[str], scalar: bool, rank: float
) -> HypothesisTest:
    """Test all rows at once by W = (Rθ̂ - q)'(RVR')⁻¹(Rθ̂ - q): as χ², or as F with finite df."""
    # In units of each effect's own error, variances of very different sizes lose no rank.
    se = estimate.standard_errors + (estimate.standard_errors == 0)
    rows, targets = _independent(matrix * se, values)
    check_rank(len(rows), rank)
    gap = rows @ (estimate.params / se) - targets
    cov = rows @ (estimate.cov / np.outer(se, se)) @ rows.T
    try:
        chi2 = gap @ np.linalg.solve(cov, gap)
    except np.linalg.LinAlgError:
        chi2 = np.nan
    if not chi2 >= 0:
        raise OptionError(
            "These restrictions cannot be tested at once, because too few units show their noise. "
            "Test fewer, or each with t_test()."
        )
    k, (factor, df) = len(rows), estimate.freedom.joint(rows / se)
    normal = np.isinf(df)
    statistic = chi2 if normal else factor * chi2 / k
    return HypothesisTest(
        name="Wald test",
        null=", ".join(describe(matrix, values, names)),
        distribution="chi2" if normal else "F",
        statistic=statistic if scalar else np.array([[statistic]]),
        pvalue=special.chdtrc(k, chi2) if normal else special.fdtrc(k, df, statistic),
        df=k,
        df_denom=df,
    )


def _independent(matrix: Array, values: Array) -> tuple[Array, Array]:
    """Return the same hypothesis in rows that are far from parallel, with none redundant."""
    size = np.linalg.norm(matrix, axis=1)
    matrix, values = matrix / size[:, None], values / size
    rotation, triangle, order = linalg.qr(matrix, pivoting=True)
    pivots, rotated = np.diag(triangle), rotation.T @ values
    # A pivot is judged against its own column, which may be tiny beside the others.
    rank = np.sum(abs(pivots) > ROUNDING * np.linalg.norm(triangle, axis=0)[: len(pivots)])
    if (abs(rotated[rank:]) > ROUNDING * np.linalg.norm(values)).any():
        raise OptionError("The restrictions contradict each other. Remove one of them.")
    return triangle[:rank, np.argsort(order)] / pivots[:rank, None], rotated[:rank] / pivots[:rank]
