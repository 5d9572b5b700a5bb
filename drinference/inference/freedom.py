"""The degrees of freedom of an estimate's t and F."""

from dataclasses import dataclass

import numpy as np

from ..design import Array
from ..errors import OptionError
from ..vcov import Vcov


@dataclass(frozen=True, eq=False)
class Freedom:
    """Given the estimator's weights, each combination of the effects counts its own units."""

    nominal: float
    vcov: Vcov | None = None
    estimator_weights: Array | None = None  # (k, n): θ̂ - θ is about these @ noise

    def each(self, matrix: Array) -> Array:
        """Return those of each row of Rθ̂."""
        if self.vcov is None or self.estimator_weights is None:
            return np.full(len(matrix), self.nominal, dtype=float)
        rows = matrix @ self.estimator_weights
        return np.array([self.vcov.effective_df(row) if row.any() else 1.0 for row in rows])

    def joint(self, matrix: Array) -> tuple[float, float]:
        """Return the factor on χ² / k for some independent rows, and F's denominator df.

        The covariance counts as a Wishart matrix that varies as much in total, after
        Pustejovsky and Tipton (2018): five treated clusters cannot show how ten effects covary.
        The df are also at most k times those of the combination that has the fewest units, as if
        the noise of its variance were all that the k of them had.
        """
        if self.vcov is None or self.estimator_weights is None:
            scaled = self.vcov is not None and self.vcov.hotelling
            return hotelling(len(matrix) if scaled else 1, self.nominal)
        if len(matrix) == 1:
            return 1, self.each(matrix).item()
        omega, in_unit = np.linalg.qr((matrix @ self.estimator_weights).T)[0].T, self.vcov.unit_sums
        k, squares = len(omega), (omega**2).sum(axis=0)
        crowding = (omega * in_unit(squares)) @ omega.T
        thinnest = np.linalg.eigh(crowding)[1][:, -1] @ omega
        variation = np.trace(crowding) + self.vcov.squared_products(omega)
        factor, most = hotelling(k, min(max(k * (k + 1) / variation, k), self.nominal))
        return factor, min(k * self.vcov.effective_df(thinnest), most)


def check_rank(k: int, df: float) -> None:
    """Refuse to test more restrictions at once than the covariance has directions."""
    if k > df:
        raise OptionError(
            f"{k} restrictions cannot be tested at once, because the clusters or periods give the "
            f"standard errors only {df:.0f} degrees of freedom. Test fewer, or each with t_test()."
        )


def hotelling(k: int, df: float) -> tuple[float, float]:
    """Return the factor on χ² / k, and F's df, that allow for inverting a noisy covariance."""
    return (1.0, df) if np.isinf(df) else ((df - k + 1) / df, df - k + 1)
