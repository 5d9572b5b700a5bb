"""Nadaraya–Watson regression with a Gaussian kernel, binned so that it is linear in n."""

from functools import cache

import numpy as np

from ..design import Array
from .groups import Groups

# As shares of the index's range, widest first so that ties go to the smoother fit. Without the
# floor a tiny bandwidth often wins, and the regression copies its own response.
CANDIDATES = np.geomspace(3, 0.012, 24)
FEW_ROWS = 10
SEARCH_BINS = 160
CLUSTER_FOLDS = 5
NO_NEIGHBOURS = 1e-9  # of the weight that was left out

NODES_PER_BANDWIDTH = 24
REACH = 6 * NODES_PER_BANDWIDTH  # the kernel is below 2e-8 past six bandwidths
SHARES = (1e-5, 1e6)  # of the range: beyond these a fit no longer changes


def nadaraya_watson(
    index: Array, response: Array, groups: Groups, bandwidth: Array | None = None, noise: float = 0
) -> tuple[Array, Array]:
    """Regress `response` on `index` in each group: Σ w K(Δ/h) response / Σ w K(Δ/h).

    Return the fitted values, which include each row itself, and each group's h. That is the
    kernel's standard deviation, chosen by cross-validation unless it is given. `noise` is the
    size of the residuals of whatever the index predicts.
    """
    low, high = groups.limits(index)
    # An index that varies only by rounding is constant, and its regression is the mean.
    varies = high - low > 1e-10 * noise + 1e-14 * np.maximum(abs(low), abs(high))
    width = np.where(varies, high - low, np.inf)
    position = (index - low[groups.label]) / width[groups.label]
    if bandwidth is None:
        # In a tiny group even the floor would let each row fit itself.
        floor = np.minimum((FEW_ROWS / groups.sizes) ** 2, 1)
        loss = np.where(CANDIDATES[:, None] < floor, np.inf, criterion(position, response, groups))
        bandwidth = CANDIDATES[loss.argmin(axis=0)] * width
    share = np.divide(bandwidth, width, out=np.ones(groups.count), where=varies).clip(*SHARES)
    return _smooth(position, response, groups, share), bandwidth


def _smooth(position: Array, response: Array, groups: Groups, share: Array) -> Array:
    # Each group's grid is spaced in its own bandwidths, so a skewed index loses nothing, and one
    # convolution serves all groups laid end to end.
    half = np.ceil(NODES_PER_BANDWIDTH / share / 2).astype(int)
    lengths = 2 * half + 2 + REACH
    ends = np.cumsum(lengths)
    # Measured from the middle, so that a negated index has the mirrored grid.
    node = (position - 0.5) * (NODES_PER_BANDWIDTH / share)[groups.label] + half[groups.label]
    left = node.astype(np.intp)
    fraction = np.subtract(node, left, out=node).ravel()
    left += (REACH + ends - lengths)[groups.label]
    left = left.ravel()
    size = ends[-1] + REACH
    # Binning and interpolating each add 1/6 to the kernel's variance, which is taken off here.
    kernel = np.exp(-0.5 * np.arange(-REACH, REACH + 1) ** 2 / (NODES_PER_BANDWIDTH**2 - 1 / 3))

    def kernel_sum(values: Array) -> Array:
        right = np.bincount(left, values.ravel() * fraction, size)
        binned = np.bincount(left, values.ravel(), size) - right + np.roll(right, 1)
        smoothed = np.convolve(binned, kernel, "same")
        sums = np.diff(smoothed)[left]
        sums *= fraction
        sums += smoothed[left]
        return sums

    weights = np.broadcast_to(groups.weights, position.shape)
    return (kernel_sum(weights * response) / kernel_sum(weights)).reshape(position.shape)


def criterion(position: Array, response: Array, groups: Groups) -> Array:
    """Return the cross-validated sum of squares, (candidates, groups), for positions in [0, 1].

    Rows are moved to the nearest bin, so that the sum needs only a few totals per bin. One row is
    left out at a time, or with clusters a fifth of the clusters.
    """
    parts = 1 if groups.clusters is None else CLUSTER_FOLDS
    cell = np.rint(position * (SEARCH_BINS - 1)).astype(np.intp) * groups.count + groups.label
    if groups.clusters is not None:
        cell = cell * parts + groups.clusters % parts
    shape = (SEARCH_BINS, groups.count, parts)
    w = np.broadcast_to(groups.weights, position.shape)
    y = response - (groups.sum(response) / groups.sum(np.ones_like(response)))[groups.label]

    def total(values: Array) -> Array:
        return np.bincount(cell.ravel(), values.ravel(), np.prod(shape)).reshape(shape)

    def spread(binned: Array) -> Array:
        return (_kernels() @ binned.reshape(SEARCH_BINS, -1)).reshape(-1, *shape)

    sw, swy, swyy = total(w), total(w * y), total(w * y * y)
    if groups.clusters is None:
        # Leaving row i out turns its residual y - N/D into (y - N/D) D / (D - w_i).
        own = np.divide(total(w * w), sw, out=np.zeros(shape), where=sw > 0)
        mass = spread(sw) + 1e-300
        others = mass - own
        fitted = spread(swy) / mass
        alone = others <= NO_NEIGHBOURS * own
        inflation = (mass / np.where(alone, mass, others)) ** 2
    else:
        others = spread(sw.sum(axis=2, keepdims=True) - sw) + 1e-300
        fitted = spread(swy.sum(axis=2, keepdims=True) - swy) / others
        alone = others <= NO_NEIGHBOURS * sw
        inflation = np.ones(1)
    # In this form a bin of one row keeps its precision, however near the fit comes to that row.
    mean = np.divide(swy, sw, out=np.zeros(shape), where=sw > 0)
    scatter = swyy - swy * mean
    scatter[scatter < 1e-12 * swyy] = 0
    squares = (scatter + sw * (mean - fitted) ** 2) * inflation
    sums = np.where(alone, swyy, squares).sum(axis=(1, 3))
    # Rounding must not decide a tie.
    return sums * (1 + 1e-10 * np.arange(len(CANDIDATES)))[:, None]


@cache
def _kernels() -> Array:
    """Return every candidate's kernel between the search bins, stacked."""
    grid = np.linspace(0, 1, SEARCH_BINS)
    distance = (grid[:, None] - grid) / CANDIDATES[:, None, None]
    # Subnormal numbers would slow the product down many times.
    return np.where(abs(distance) < 12, np.exp(-0.5 * distance**2), 0).reshape(-1, SEARCH_BINS)
