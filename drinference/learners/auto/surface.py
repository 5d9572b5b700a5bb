"""Noticing that the confounding lies in the joint effect of two or three columns, as on a map.

A fit that spends k functions on a rough surface misses detail in proportion to k / n, and the
standard error falls as 1 / √n. So k / √n measures the bias that is left.
"""

import numpy as np

from ...design import Array
from ..base import Surface
from .proposals import best
from .relevance import bends, index_shares, is_joint
from .selection import Selection
from .terms import width

MOST_COLUMNS = 3  # in more, a row's nearest neighbours are not near
LEAST_BALANCE = 0.1  # beside the leading column's: with less, the weaker side's bend is noise
LEAST_UNITS = 200  # among fewer, the neighbours are most of the map
LEAST_WIDTH = 0.1  # as a variance: columns that move together make a line, and no map
LEAST_VALUES = 40  # with fewer, a spline can pass through every one
LEAST_SHARE = 0.15  # of the first column's χ²: a column with less would only blur the neighbours
MOST_OF_FIT, LEAST_CHI2 = 0.9, 25  # with less, most of what is missed lies in other columns
# The least k / √n, over (d + 1)², with which the neighbours' noise grows in d columns. Maps
# with borders stay above it in nearly every sample, even where few clusters cut the search short.
# Below it they would keep a bias of one or two standard errors.
LEAST_DETAIL = 0.03
# A fit with few terms, beside which the kernel finds little, has caught the whole shape: simple
# simulated ones stay below these, and real truths with a bias at 100,000 rows do not.
MANY_FUNCTIONS, MUCH_KERNEL = 50, 10
# Any other misses a share, which counts for more as the rows grow. Real truths showed a bias from
# 190 functions at 20,000 rows, and from 30 at 100,000.
FUNCTIONS_TIMES_ROWS = 1e6


def is_detailed(selection: Selection, treatments: Array, kernel_size: float) -> bool:
    """Say whether the controls predict the treatments, and the fit needed many functions."""
    model, sample = selection.model, selection.sample
    explained = sample.n - np.sum(model.residuals(treatments) ** 2, axis=1).min()
    by_chance = len(model.mixing) * sample.n / sample.dof
    # Fixed effects may have taken most of what the controls say of the treatments.
    confounds = explained > by_chance + 4 * (2 * by_chance) ** 0.5 or sample.dof < 0.99 * sample.n
    functions = sum(map(width, selection.rows))
    intricate = functions >= MANY_FUNCTIONS or kernel_size >= MUCH_KERNEL
    enough_rows = (functions + kernel_size) * sample.n_all >= FUNCTIONS_TIMES_ROWS
    return bool(confounds and intricate and enough_rows)


def main_surface(selection: Selection, kernel_size: float) -> Surface | None:
    """Return the columns, if there are any. `kernel_size` is the kernel's effective size."""
    sample, bent = selection.sample, bends(selection)
    # Only a column that bends both sides can confound.
    less, more = np.sort([bent[:, :-1].sum(axis=1), bent[:, -1]], axis=0)
    balance = less / (more + 1e-9)
    chi2 = np.sqrt(less * more) * (balance > LEAST_BALANCE * balance[less.argmax()])
    fine = [len(values) > LEAST_VALUES for values in sample.distinct[: len(chi2)]]
    columns = sorted(best(chi2 * fine, MOST_COLUMNS, above=LEAST_SHARE * chi2.max()))
    if len(columns) < 2 or chi2[columns].sum() < max(MOST_OF_FIT * chi2.sum(), LEAST_CHI2):
        return None
    if np.linalg.eigvalsh(np.corrcoef(sample.z[columns]))[0] < LEAST_WIDTH:
        return None
    inside = np.r_[
        np.isin(range(len(chi2)), columns), index_shares(selection)[:, columns].sum(1) > 2 / 3
    ]
    parts = [part for part in selection.rows if all(inside[shape.variable] for shape in part)]
    root_n = sample.n / sample.n_all**0.5  # a subsample misses more, beside an error from all rows
    of_clusters, clusters = sample.cluster_level(sample.z[columns])
    if (clusters if of_clusters > 1 else sample.n) < LEAST_UNITS:
        return None
    if of_clusters > 1:  # then it is the clusters that sample the surface
        root_n *= (clusters / sample.n) ** 0.5
    detail = (sum(map(width, parts)) + kernel_size) / root_n
    if not is_joint(selection) or detail < LEAST_DETAIL * (len(columns) + 1) ** 2:
        return None
    return Surface(tuple(columns), tuple(map(sample.columns.spread, columns)))
