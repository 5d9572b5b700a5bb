"""A quick look at whether a penalised basis has anything to add to a model, in a large sample.

Tuning a basis of m functions takes n m² steps. This takes n m, and m² on a few rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from ..design import Array
from .bases import Basis, stacked
from .sample import Sample
from .solve import orthonormal
from .tuning import roughness

FEW_ROWS, STRETCH = 1500, 4096
PENALTIES = np.geomspace(1e-7, 10, 25)  # as shares of the largest eigenvalue


def evidence(sample: Sample, bases: Sequence[Basis], model: Array, r: Array) -> float:
    """Return twice the log-likelihood ratio of a ridge on the bases, at its best penalty.

    r is what the functions `model` leave, with unit variance. The few rows understate the
    faint directions, which overstates the ratio, so the look errs towards tuning.
    """
    weighted, few = r * sample.root_w, sample.shuffled[:FEW_ROWS]

    def on_stretch(start: int) -> Array:
        rows = slice(start, start + STRETCH)
        return np.concatenate([basis(sample.z[:, rows]) @ weighted[rows] for basis in bases])

    products = np.sum(sample.each(on_stretch, range(0, sample.n, STRETCH)), axis=0)
    functions = stacked(bases, sample.z[:, few]) * sample.root_w[few]
    known = orthonormal(model[:, few] * sample.n**0.5, len(few))
    functions -= (functions @ known.T) @ known
    gram = functions @ functions.T * sample.n / len(few)
    spread, axes = linalg.eigh(gram, roughness(bases, sample))
    penalties = PENALTIES[:, None] * max(spread[-1], 1e-9 * sample.n)
    gains = (products @ axes) ** 2 / (spread + penalties) - np.log1p(spread.clip(0) / penalties)
    return float(gains.sum(axis=1).max())
