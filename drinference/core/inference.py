"""From per-row scores to estimates and tests. Weights, clusters and splits all act here."""

from collections.abc import Iterator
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

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.cov))


@dataclass(frozen=True)
class Inference:
    """How the rows were sampled and split, and how the correction smooths."""

    groups: Groups
    bandwidths: Bandwidths = None
    absorbed_share: float = 0  # fixed effects per row, of those that span clusters
    few_units: bool = False

    def score(self, method: str, r: Residuals) -> Score:
        return METHODS[method](r, self.groups, [self.bandwidths] * len(r.r_a))

    def solve(self, method: str, r: Residuals) -> Estimate:
        """Solve Σψ = 0 in each split, by δ = (Σ slope)⁻¹ Σψ, with a sandwich covariance."""
        corrected = method == "dr"
        if corrected:
            # Only the corrected score is not linear in θ, so it needs a start that is near. The
            # anchor is not, if the outcome learner is wrong. More than two passes only add noise.
            r = r.moved(self.step(self.score("dml", r))[0])
        score = self.score(method, r)
        if corrected:
            r = r.moved(self.step(score)[0])
            chosen = [(c.h_G, c.h_M) for c in score.corrections]
            score = METHODS[method](r, self.groups, chosen)
        delta, bread = self.step(score)
        influence = np.einsum("sij,jsn->isn", bread, score.psi - score.fall(delta))
        units = self.by_unit(influence)
        if corrected:
            # A unit pulls θ towards itself, which hides part of its own error. Adding that part
            # back is the jackknife to first order. The other methods keep their textbook errors.
            units = units + sum(
                np.einsum("sij,jsu->isu", bread, self.by_unit(slope)) * own
                for slope, own in zip(slopes(score), units)
            )
        thetas, covs = (r.theta + delta).T, score.inflation * self._scatter(units)
        rows = (self.groups.weights * influence.mean(axis=1)).T
        return Estimate(*self.pool(thetas, covs), thetas, covs, rows, score.corrections)

    def step(self, score: Score) -> tuple[Array, Array]:
        """Return δ, (k, splits), and the inverse of the summed slope, (splits, k, k)."""
        slope = np.stack([self.total(column) for column in slopes(score)], axis=2)
        # Rescaled, because the columns may differ in their units by many powers of ten.
        across = abs(slope).max(axis=1, keepdims=True)
        down = abs(slope / across).max(axis=2, keepdims=True)
        bread = np.linalg.inv(slope / across / down) / (across * down).swapaxes(1, 2)
        return np.einsum("sij,sj->is", bread, self.total(score.psi)), bread

    def total(self, rows: Array) -> Array:
        """Return the weighted sum over rows, (splits, k)."""
        return (rows @ self.groups.weights).T

    def by_unit(self, rows: Array) -> Array:
        """Return the weighted sum in each independent unit: a cluster, or else a row."""
        rows, clusters = self.groups.weights * rows, self.groups.clusters
        if clusters is None:
            return rows
        return np.array([[np.bincount(clusters, split) for split in column] for column in rows])

    def _scatter(self, units: Array) -> Array:
        """Return the covariance of a sum over C independent units, with the factor C / (C - 1)."""
        count = units.shape[-1]
        units = units - units.mean(axis=-1, keepdims=True)
        return (
            np.einsum("isu,jsu->sij", units, units)
            * count
            / (count - 1)
            / (1 - self.absorbed_share)
        )

    def pool(self, values: Array, covs: Array) -> tuple[Array, Array]:
        """Return the mean over S splits, and mean(V_s) plus the chance error of that mean.

        With few units each V_s runs small, so the scatter of the splits counts in full.
        """
        mean, count = values.mean(axis=0), len(values)
        scatter = (values - mean).T @ (values - mean) / count
        return mean, covs.mean(axis=0) + scatter / (1 if self.few_units else max(count - 1, 1))

    def moments(self, rows: Array, inflation: float = 1) -> tuple[Array, Array]:
        """Return the total of some scores and its covariance, over all the splits."""
        return self.pool(self.total(rows), inflation * self._scatter(self.by_unit(rows)))

    @property
    def df(self) -> float:
        """The degrees of freedom of t: C - 1 for C clusters, and infinite without clusters."""
        return np.inf if self.groups.clusters is None else int(self.groups.clusters.max())

    def critical_value(self, alpha: float) -> float:
        return critical_value(alpha, self.df)

    def test(self, psi: Array, inflation: float = 1) -> tuple[float, float]:
        """Test E[ψ] = 0. Return the statistic and the p-value.

        The statistic is a signed z for one column and χ² for several, or t and F with clusters.
        """
        total, cov = self.moments(psi, inflation)
        k, scale = len(total), np.sqrt(np.diag(cov))
        z = total / scale
        chi2 = float(z @ np.linalg.solve(cov / np.outer(scale, scale), z))
        if np.isinf(self.df):
            joint, pvalue = chi2, special.chdtrc(k, chi2)
        else:
            joint, pvalue = chi2 / k, special.fdtrc(k, self.df, chi2 / k)
        return float(z[0]) if k == 1 else joint, float(pvalue)


def critical_value(alpha: float, df: float) -> float:
    """Return the two-sided critical value of t, which is the normal's if `df` is infinite."""
    return -float(special.ndtri(alpha / 2) if np.isinf(df) else special.stdtrit(df, alpha / 2))


def slopes(score: Score) -> Iterator[Array]:
    """Yield the per-row slope of ψ in each component of θ."""
    k, splits, _ = score.psi.shape
    return (score.fall(np.repeat(unit[:, None], splits, axis=1)) for unit in np.eye(k))
