"""The degrees of freedom of an estimate's t and F."""

from dataclasses import dataclass

import numpy as np

from ..design import Array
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

    def joint(self, matrix: Array) -> float:
        """Return those of the combination of some independent rows that has the fewest units."""
        if self.sampling is None or self.pull is None:
            return self.nominal
        pull = np.linalg.qr((matrix @ self.pull).T)[0].T
        crowding = (pull * self.sampling.concentration((pull**2).sum(axis=0))) @ pull.T
        return self.sampling.effective_df(np.linalg.eigh(crowding)[1][:, -1] @ pull)
