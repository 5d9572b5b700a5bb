"""A quick look at whether a penalised basis has anything to add to a model, in a large sample.

Tuning a basis of m functions takes n m² steps. This takes n m, and m² on a few rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from ...design import Array
from ..smoothers.bases import Basis, stacked
from ..smoothers.sample import TuningSample
from ..smoothers.solve import orthonormal
from ..smoothers.tuning import roughness

FEW_ROWS, STRETCH = 1500, 4096
PENALTIES = np.geomspace(1e-7, 10, 25)  # as shares of the largest eigenvalue


def evidence(sample: TuningSample, bases: Sequence[Basis], model: Array, r: Array) -> float:
    """Return twice the log-likelihood ratio of a ridge on the bases, at its best penalty.

    r is what the functions `model` leave, with unit variance. The few rows understate the
    faint directions, which overstates the ratio, so the look errs towards tuning.
    """
    weighted = r * sample.root_w

    def on_stretch(start: int) -> Array:
        rows = slice(start, start + STRETCH)
        return np.concatenate([basis(sample.z[:, rows]) @ weighted[rows] for basis in bases])

    products = np.sum(sample.each(on_stretch, range(0, sample.n, STRETCH)), axis=0)
    few, scale = _few_rows(sample, model)
    functions = stacked(bases, sample.z[:, few]) * sample.root_w[few] * scale
    known = orthonormal(model[:, few] * scale * sample.n**0.5, sample.n)
    functions -= (functions @ known.T) @ known
    gram = functions @ functions.T
    spread, axes = linalg.eigh(gram, roughness(bases, sample))
    penalties = PENALTIES[:, None] * max(spread[-1], 1e-9 * sample.n)
    gains = (products @ axes) ** 2 / (spread + penalties) - np.log1p(spread.clip(0) / penalties)
    return float(gains.sum(axis=1).max())


def _few_rows(sample: TuningSample, model: Array) -> tuple[Array, Array]:
    """Draw rows, and return them with the scales that make their sums of squares unbiased.

    Rows of high leverage are favoured, because some functions live on those alone.
    """
    leverage = np.einsum("ij,ij->j", model, model)[sample.shuffled]
    chance = np.minimum(FEW_ROWS * (leverage / len(model) + 1 / sample.n) / 2, 1)
    drawn = np.diff(np.floor(chance.cumsum() + 0.5), prepend=0) > 0
    return sample.shuffled[drawn], chance[drawn] ** -0.5
