"""The degrees of freedom of an estimate's t and F."""

from dataclasses import dataclass

import numpy as np

from ..design import Array
from ..errors import OptionError
from ..sampling import Sampling


@dataclass(frozen=True, eq=False)
class Freedom:
    """With `pull`, each combination of the effects has its own, which count the units behind it."""

    nominal: float
    sampling: Sampling | None = None
    pull: Array | None = None  # (k, n): θ̂ - θ is about pull @ noise

    def each(self, matrix: Array) -> Array:
        """Return those of each row of Rθ̂."""
        if self.sampling is None or self.pull is None:
            return np.full(len(matrix), self.nominal, dtype=float)
        return np.array([self.sampling.effective_df(row @ self.pull) for row in matrix])

    def joint(self, matrix: Array) -> tuple[float, float]:
        """Return the factor on χ² / k for some independent rows, and F's denominator df.

        With `pull`, the covariance counts as a Wishart matrix that varies as much in total, after
        Pustejovsky and Tipton (2018): five treated clusters cannot show how ten effects covary.
        The df are also at most k times those of the combination that has the fewest units, as if
        the noise of its variance were all that the k of them had.
        """
        if self.sampling is None or self.pull is None:
            scaled = self.sampling is not None and self.sampling.hotelling
            return hotelling(len(matrix) if scaled else 1, self.nominal)
        if len(matrix) == 1:
            return 1, self.each(matrix).item()
        pull, in_unit = np.linalg.qr((matrix @ self.pull).T)[0].T, self.sampling.concentration
        k, squares = len(pull), (pull**2).sum(axis=0)
        crowding = (pull * in_unit(squares)) @ pull.T
        thinnest = np.linalg.eigh(crowding)[1][:, -1] @ pull
        variation = np.trace(crowding) + sum(p @ in_unit(p) for row in pull for p in row * pull)
        factor, most = hotelling(k, min(max(k * (k + 1) / variation, k), self.nominal))
        return factor, min(k * self.sampling.effective_df(thinnest), most)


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
