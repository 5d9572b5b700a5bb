"""What the two methods that use the kernel regressions G and M have in common."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ...correction import Groups, Regressions, read_bandwidth, regress
from ...design import Array
from ...inference import Score, root
from .model import LinearModel
from .nuisances import Residuals
from .textbook import dml_score


class Smoothed(LinearModel):
    """Each column has its own G and M, and `correct` makes the score from them."""

    correct: Callable[[Array, Array, Array, Array, Groups], tuple[Array, Array]]

    @property
    def smoothed_in(self) -> tuple[Array, tuple]:
        """The sets of rows in which G and M are fitted: their labels in each split, and names."""
        return self.folds.labels, self.folds.names

    @cached_property
    def groups(self) -> Groups:
        labels = self.smoothed_in[0].repeat(self.folds.copies, axis=0)
        cluster = self.design.fold_units
        return Groups.of(labels, self.sampling.weights, cluster.codes if cluster else None)

    def indices(self, r: Residuals) -> tuple[Array, Array]:
        """Return the ĝ and m̂ that G and M are functions of."""
        return r.g_hat, r.m_hat

    def regressions(self, r: Residuals) -> Iterator[Regressions]:
        """Yield G and M for each column."""
        bandwidths = read_bandwidth(self.bandwidth, self.smoothed_in[1], len(r.r_y))
        g_hats, m_hat = self.indices(r)
        for r_a, g_hat in zip(r.r_a, g_hats):
            yield regress(r_a, r.r_y, g_hat, m_hat, self.groups, bandwidths)

    def start(self) -> Array:
        # The anchor is far off if the outcome learner is wrong, and standard DML's estimate is not.
        return root(dml_score(self.residuals), self.sampling)

    def score_of(self, r: Residuals) -> Score:
        psi, z = np.empty((2, *r.r_a.shape))
        for j, fitted in enumerate(self.regressions(r)):
            psi[j], z[j] = self.correct(r.r_a[j], r.r_y, fitted.G, fitted.M, self.groups)
        return Score(r.theta, psi, z[:, :, None], r.v[:, :, None])
