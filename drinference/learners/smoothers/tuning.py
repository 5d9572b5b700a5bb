"""Choosing a smoother's penalties on the sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...design import Array
from ...folds import leave_one_out
from .bases import Basis, stacked
from .sample import TuningSample
from .solve import fold_coefficients, marginal_likelihood

STIFFER = (4, 16, 128, 1024, 32768)


@dataclass(frozen=True)
class Smoother:
    """A linear smoother: functions of the controls, and a penalty β' penalty β on them."""

    bases: tuple[Basis, ...]
    penalty: Array  # zero for the free functions

    def coefficients(self, grams: Array, training: Array, n: int) -> Array:
        """Return each fit's coefficients, from the Gram matrices of the cells that train it."""
        return fold_coefficients(grams, training, self.penalty, n)


class BasisModel(NamedTuple):
    """Free bases, and groups of penalised ones. The bases of a group share one penalty."""

    free: Sequence[Basis]
    groups: Sequence[Sequence[Basis]] = ()

    @property
    def bases(self) -> tuple[Basis, ...]:
        return (*self.free, *(basis for group in self.groups for basis in group))


def roughness(bases: Sequence[Basis], sample: TuningSample) -> Array:
    """Return R, where a penalty on the bases is a multiple of β'Rβ."""
    return block_diag(*(getattr(f, "roughness", np.eye(len(f(sample.z[:, :1])))) for f in bases))


def by_fold(sample: TuningSample, bases: Sequence[Basis], y: Array) -> list[Array]:
    """Return the clean functions, with the target last, on each of the sample's folds."""
    matrix = np.vstack([*(sample.clean(basis(sample.z)) for basis in bases), y])
    return [matrix[:, fold] for fold in sample.folds]


def tuned(sample: TuningSample, model: BasisModel, y: Array) -> Smoother:
    """Return the model's smoother, with the penalties that suit a target."""
    if not model.groups:
        size = len(stacked(model.free, sample.z[:, :1]))
        return Smoother(model.bases, np.zeros((size, size)))
    parts = by_fold(sample, model.bases, y)
    grams = np.stack([part @ part.T for part in parts])
    blocks = [roughness(group, sample) for group in model.groups]
    penalty = marginal_likelihood(grams.sum(axis=0), blocks, sample.dof)
    if sample.units is None and not sample.weighted:
        return Smoother(model.bases, penalty)

    def loss(factor: float) -> float:
        betas = fold_coefficients(grams, leave_one_out(len(grams)), factor * penalty, sample.n)[0]
        fits = np.concatenate([beta @ part[:-1] for beta, part in zip(betas, parts)])
        return float(np.sum((y - np.clip(fits, *limits)) ** 2))

    # The likelihood takes rows to be independent and alike. If they are not, it is too eager.
    limits = np.outer(np.quantile(y / sample.root_w, [0, 1]), sample.root_w)
    factor, least = 1, loss(1)
    for stiffer in STIFFER:
        if (trial := loss(stiffer)) < least:
            factor, least = stiffer, trial
        elif stiffer > 8 * factor:  # one step may stumble, but two will not
            break
    return Smoother(model.bases, factor * penalty)
