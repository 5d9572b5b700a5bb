"""Projection pursuit: curves of a weighted sum of columns, which no column shows alone."""

from collections.abc import Sequence

import numpy as np

from ..design import Array
from .bases import Basis, Curve, Lines, stacked
from .sample import Sample
from .solve import least_squares
from .splines import natural_splines, quantile_knots

DF = 6
MAX_CURVES, MAX_STEPS = 3, 8
ONE_COLUMN = 0.97  # a sum this correlated with a column is left to forward selection


def pursue(
    sample: Sample, base: Sequence[Basis], columns: list[int], y: Array, rival: float
) -> list[Basis]:
    """Return curves to add to `base`. The first must gain half of `rival`, the χ² of other terms."""
    z = sample.z[columns]
    covariance = z @ z.T / sample.n
    spread, axes = np.linalg.eigh(covariance)
    whitening = (axes[:, spread > 1e-8] / np.sqrt(spread[spread > 1e-8])).T
    white = whitening @ z
    known = sample.clean(stacked(base, sample.z))
    curves: list[Basis] = []

    def regress(*blocks: Array) -> tuple[Array, float]:
        matrix = np.vstack([known, *map(sample.clean, blocks), y])
        return least_squares(matrix @ matrix.T, sample.n)[:2]

    def fit(direction: Array, df: int = DF) -> tuple[float, Curve, Array, Array]:
        direction = direction / (np.linalg.norm(direction) or 1)
        index = direction @ white
        knots = quantile_knots(np.unique(index.round(9)), df)
        curve = Curve(Lines(columns, (direction @ whitening)[None]), natural_splines(knots))
        beta, rss = regress(curve.splines(index).T)
        return rss, curve, direction, beta[len(known) :]

    while len(curves) < MAX_CURVES:
        beta, before = regress()
        r = (y - beta @ known) * sample.root_w
        noise = max(before / max(sample.dof - len(known), 1), 1e-12)
        # The linear fit points along a curve that rises, and the Hessian along one that turns.
        curvature, turns = np.linalg.eigh((white * r) @ white.T)
        starts = [white @ (y * sample.root_w), turns[:, abs(curvature).argmax()]]
        fits = [fit(start) for start in starts if start @ start > 1e-12]
        rss, curve, direction, beta = min(fits, key=lambda fit: fit[0])
        if before - rss < noise * (2 * DF + 4):
            break
        for _ in range(MAX_STEPS):
            index = direction @ white
            slope = beta @ curve.splines(index, 1).T
            step = regress(curve.splines(index).T, slope * white)[0][-len(white) :]
            # A move along the direction itself would only rescale the sum.
            trial = fit(direction + step - direction * (direction @ step))
            improvement = rss - trial[0]
            if improvement > 0:
                rss, curve, direction, beta = trial
            if improvement < max(rss / sample.dof, 1e-3 * (before - rss) / sample.dof**0.5):
                break
        net = (before - rss) / (rss / sample.dof + 1e-12) - 3 * (DF + len(white))
        alignment = abs(z @ (direction @ white)) / sample.n / np.sqrt(np.diag(covariance) + 1e-12)
        if net < max(rival / 2, 4) or alignment.max() > ONE_COLUMN:
            break
        finer = fit(direction, 2 * DF)
        if rss - finer[0] > (2 * DF + 2) * rss / sample.dof:
            curve = finer[1]
        curves.append(curve)
        known, rival = np.vstack([known, sample.clean(curve(sample.z))]), 0
    return curves
