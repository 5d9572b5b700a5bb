"""What the two methods that use the kernel regressions G and M have in common."""

from collections.abc import Callable, Iterator

import numpy as np

from ...correction import Groups, Regressions, read_bandwidth, regress
from ...design import Array
from ...inference import Score, root
from .model import LinearModel
from .nuisances import Residuals
from .textbook import dml_score

MOST_CELLS = 100_000  # of fits by rows that are corrected at once: more would leave the cache


class Smoothed(LinearModel):
    """Each column has its own G and M, and `correct` makes the score from them."""

    correct: Callable[[Array, Array, Array, Array, Groups], tuple[Array, Array]]

    @property
    def smoothed_in(self) -> tuple[Array, tuple]:
        """The sets of rows in which G and M are fitted: their labels in each split, and names."""
        return self.folds.labels, self.folds.names

    @property
    def groups(self) -> Groups:
        return self._groups(slice(None))

    def _groups(self, fits: slice) -> Groups:
        labels = self.smoothed_in[0].repeat(self.folds.copies, axis=0)[fits]
        cluster = self.design.fold_units
        return Groups.of(labels, self.vcov.weights, cluster.codes if cluster else None)

    def indices(self, r: Residuals, fits: slice = slice(None)) -> tuple[Array, Array]:
        """Return the ĝ and m̂ that G and M are functions of."""
        return r.g_hat(fits), r.m_hat(fits)

    def regressions(self, r: Residuals, fits: slice = slice(None)) -> Iterator[Regressions]:
        """Yield G and M for each column, in some of the fits."""
        r_y, groups, (g_hats, m_hat) = r.r_y[fits], self._groups(fits), self.indices(r, fits)
        bandwidths = read_bandwidth(self.bandwidth, self.smoothed_in[1], len(r_y))
        for r_a, g_hat in zip(r.r_a[:, fits], g_hats):
            yield regress(r_a, r_y, g_hat, m_hat, groups, bandwidths)

    def start(self) -> Array:
        # The anchor is far off if the outcome learner is wrong, and standard DML's estimate is not.
        return root(dml_score(self.residuals), self.vcov)

    def score_of(self, r: Residuals) -> Score:
        psi, z = np.empty((2, *r.r_a.shape))
        step = max(MOST_CELLS // self.design.n, 1)
        for fits in (slice(start, start + step) for start in range(0, len(r.r_y), step)):
            groups = self._groups(fits)
            for j, (G, M, *_) in enumerate(self.regressions(r, fits)):
                psi[j, fits], z[j, fits] = self.correct(r.r_a[j, fits], r.r_y[fits], G, M, groups)
        return Score(r.theta, psi, z[:, :, None], r.v[:, :, None])
