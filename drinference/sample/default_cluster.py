"""The cluster of a fit with fixed effects, if no keyword names one.

Neither names nor counts of levels tell a panel's units from its periods, or from an occupation.
The classical variance under each candidate does, so the cluster is that with the largest. Each is
judged by a lower confidence limit, or the noise of a factor with few levels would often win.
`studies/clusters.py` measures the size and the length that this gives.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from scipy import special

from ..design import MIN_CLUSTERS, Array, Design, Factor, crossed
from ..fixed_effects import Within, written_blocks
from ..formula.sample import Sample
from .absorb import Absorb
from .groups import largest_first

# The levels of the two limits. The plain variance is far noisier, and so serves only for what the
# pooled one cannot see, such as effects that differ between the clusters.
PLAIN_LEVEL, POOLED_LEVEL = 0.001, 0.02
MARGIN = 1.1  # by which fewer clusters must win: it is 5% in the standard error
MOST_LEVELS, MOST_PLACES = 2000, 200  # of the table in which a variance is pooled
SWEEPS = 20


def candidates(absorb: Iterable[Absorb], sample: Sample) -> list[Factor]:
    """Return each absorbed factor and each column in one, from the most levels to the fewest.

    Two factors that share a column, as origin:year and destination:year do, add their pairs.
    """
    groups = [each.groups for each in absorb]
    pairs = [
        tuple(name for name in first + second if (name in first) != (name in second))
        for first, second in combinations(groups, 2)
        if set(first) & set(second)
    ]
    groups += [(name,) for names in groups for name in names] + list(filter(None, pairs))
    factors = (Absorb(names).factor(sample) for names in dict.fromkeys(groups))
    distinct: dict[tuple[int, bytes], Factor] = {}
    for factor in factors:
        distinct.setdefault(largest_first(factor), factor)
    return [
        distinct[key] for key in sorted(distinct) if MIN_CLUSTERS <= distinct[key].count < sample.n
    ]


def default_cluster(design: Design, factors: Sequence[Factor], family: str | None) -> Factor:
    z, residual = _classical_score(design, family)

    def least_variance(factor: Factor) -> float:
        others = (other for other in factors if other is not factor)
        pooled = (_pooled_variance(z, residual, factor, other) for other in others)
        return max(_plain_variance(z, residual, factor), *pooled)

    variances, best = [least_variance(factor) for factor in factors], 0
    for j, variance in enumerate(variances):
        if variance > MARGIN * variances[best]:
            best = j
    return factors[best]


def _classical_score(design: Design, family: str | None) -> tuple[Array, Array]:
    """Return the two sides of least squares' score: (k, n) orthonormal columns, and a residual."""
    y, w = _poisson_step(design) if family == "poisson" else (design.y, design.w)
    within, root = Within(written_blocks(design), w), np.sqrt(w)[:, None]
    x = design.controls.values[:, : None if 2 * len(design.controls.names) < design.n else 0]

    def net(columns: Array) -> Array:
        return within(columns / (columns.std(axis=0) + 1e-300)) * root

    def fitted(regressors: Array, targets: Array) -> Array:
        inverse = np.linalg.pinv(regressors.T @ regressors, 1e-12, hermitian=True)
        return regressors @ (inverse @ (regressors.T @ targets))

    k = len(design.treatments.names)
    instruments = [design.instruments.values] if design.instruments else []
    sides = net(np.column_stack([y, design.treatments.values, *instruments]))
    if x.size:
        sides -= fitted(net(x), sides)
    y, a = sides[:, 0], sides[:, 1 : 1 + k]
    z = np.linalg.qr(fitted(sides[:, 1 + k :], a) if instruments else a)[0].T
    return z, y - a @ np.linalg.lstsq(z @ a, z @ y, rcond=None)[0]


def _poisson_step(design: Design) -> tuple[Array, Array]:
    """Return the outcome and weights of a Newton step from a fit of the fixed effects alone."""
    y, w = np.maximum(design.y, 0), design.w
    mean = np.ones(design.n) if design.offset is None else special.softmax(design.offset) + 1e-300
    for codes in [factor.codes for factor in design.absorb] * SWEEPS:
        mean = mean * (np.bincount(codes, w * y) / np.bincount(codes, w * mean))[codes]
        mean = np.maximum(mean, 1e-12 * mean.mean() + 1e-300)
    return y / mean, w * mean / mean.mean()


def _lower_limit(variance: float, df: float, level: float) -> float:
    return float(variance * df / special.chdtri(df, level))


def _squared_sums(scores: Array, codes: Array) -> float:
    return float(sum(np.sum(np.bincount(codes, score) ** 2) for score in scores))


def _plain_variance(z: Array, residual: Array, factor: Factor) -> float:
    """Return a limit of the sum of the clusters' squared scores."""
    shares = np.bincount(factor.codes, (z**2).mean(axis=0))
    df = max(1 / float(shares @ shares) - 1, 1)
    return _lower_limit(_squared_sums(z * residual, factor.codes) * (df + 1) / df, df, PLAIN_LEVEL)


def _pooled_variance(z: Array, residual: Array, factor: Factor, places: Factor) -> float:
    """Return a limit of that sum, if all clusters' residuals covary alike over another factor.

    In a panel, that pairs each unit's path of the treatment with every unit's path of residuals.
    """
    rows = (factor.codes < MOST_LEVELS) & (places.codes < MOST_PLACES)
    shape = min(factor.count, MOST_LEVELS), min(places.count, MOST_PLACES)
    cells = np.ravel_multi_index((factor.codes[rows], places.codes[rows]), shape)

    def sums(values: Array) -> Array:
        return np.bincount(cells, values[rows], shape[0] * shape[1]).reshape(shape)

    paths = sums(residual) / np.maximum(sums(np.ones_like(residual)), 1)
    of_residual, of_z = paths.T @ paths, sum((path := sums(each)).T @ path for each in z)
    of_z = np.asarray(of_z)
    alone = of_z.diagonal() @ of_residual.diagonal()
    if np.trace(of_z) < 1e-12 or not alone:  # the fixed effects leave nothing of these cells
        return 0
    in_cells = _squared_sums(z * residual, crossed(factor.codes, places.codes))
    variance = in_cells * np.sum(of_z * of_residual) / alone * factor.count / (factor.count - 1)
    directions = np.trace(of_z) ** 2 / np.sum(of_z**2)
    return _lower_limit(variance, (shape[0] - 1) * directions, POOLED_LEVEL)
