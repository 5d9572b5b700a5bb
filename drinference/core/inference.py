"""From per-row scores to estimates and tests. Weights, clusters and splits all act here."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..design import Array
from .correction import Bandwidths, Correction
from .groups import Groups
from .scores import METHODS, Residuals, Score


@dataclass(frozen=True)
class Estimate:
    """θ averaged over the splits, with what each split gave."""

    params: Array  # (k,)
    cov: Array  # (k, k)
    split_params: Array  # (splits, k)
    split_covs: Array  # (splits, k, k)
    influence: Array  # (n, k): about how much each row adds to params
    corrections: tuple[Correction, ...]  # one per treatment column, for method "dr" alone


@dataclass(frozen=True)
class Inference:
    """How the rows were sampled and split, and how the correction smooths."""

    groups: Groups
    bandwidths: Bandwidths = None

    def score(self, method: str, r: Residuals) -> Score:
        return METHODS[method](r, self.groups, [self.bandwidths] * len(r.r_a))

    def solve(self, method: str, r: Residuals) -> Estimate:
        """Solve Σψ = 0 in each split, by δ = (Σ slope)⁻¹ Σψ, with a sandwich covariance."""
        score = self.score(method, r)
        if score.corrections:
            # Only the corrected score is not linear in θ. More than two passes only add noise.
            r = r.moved(self.step(score)[0])
            chosen = [(c.h_G, c.h_M) for c in score.corrections]
            score = METHODS[method](r, self.groups, chosen)
        delta, bread = self.step(score)
        influence = np.einsum("sij,jsn->isn", bread, score.psi - score.fall(delta))
        thetas, covs = (r.theta + delta).T, self.covariance(influence)
        rows = (self.groups.weights * influence.mean(axis=1)).T
        return Estimate(*pool(thetas, covs), thetas, covs, rows, score.corrections)

    def step(self, score: Score) -> tuple[Array, Array]:
        """Return δ, (k, splits), and the inverse of the summed slope, (splits, k, k)."""
        k, splits, _ = score.psi.shape
        units = [np.repeat(unit[:, None], splits, axis=1) for unit in np.eye(k)]
        bread = np.linalg.inv(np.stack([self.total(score.fall(unit)) for unit in units], axis=2))
        return np.einsum("sij,sj->is", bread, self.total(score.psi)), bread

    def total(self, rows: Array) -> Array:
        """Return the weighted sum over rows, (splits, k)."""
        return (rows @ self.groups.weights).T

    def covariance(self, rows: Array) -> Array:
        """Return the covariance of `total(rows)`, from the scatter of its C independent units."""
        units, clusters = self.groups.weights * rows, self.groups.clusters
        if clusters is not None:
            units = np.array([[np.bincount(clusters, split) for split in col] for col in units])
        count = units.shape[-1]
        units = units - units.mean(axis=-1, keepdims=True)
        return np.einsum("isn,jsn->sij", units, units) * count / (count - 1)

    def moments(self, rows: Array) -> tuple[Array, Array]:
        """Return the total of some scores and its covariance, over all the splits."""
        return pool(self.total(rows), self.covariance(rows))

    @property
    def df(self) -> float:
        """The degrees of freedom of t: C - 1 for C clusters, and infinite without clusters."""
        return np.inf if self.groups.clusters is None else int(self.groups.clusters.max())

    def critical_value(self, alpha: float) -> float:
        if np.isinf(self.df):
            return float(special.ndtri(1 - alpha / 2))
        return float(special.stdtrit(self.df, 1 - alpha / 2))

    def test(self, psi: Array) -> tuple[float, float]:
        """Test E[ψ] = 0. Return the statistic and the p-value.

        The statistic is a signed z for one column and χ² for several, or t and F with clusters.
        """
        total, cov = self.moments(psi)
        k, scale = len(total), np.sqrt(np.diag(cov))
        z = total / scale
        chi2 = float(z @ np.linalg.solve(cov / np.outer(scale, scale), z))
        if np.isinf(self.df):
            joint, pvalue = chi2, special.chdtrc(k, chi2)
        else:
            joint, pvalue = chi2 / k, special.fdtrc(k, self.df, chi2 / k)
        return float(z[0]) if k == 1 else joint, float(pvalue)


def pool(values: Array, covs: Array) -> tuple[Array, Array]:
    """Return the mean over splits, with the covariance mean(V_s + (θ_s - θ̄)(θ_s - θ̄)')."""
    mean = values.mean(axis=0)
    spread = values - mean
    return mean, covs.mean(axis=0) + spread.T @ spread / len(values)
