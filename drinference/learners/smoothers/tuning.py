"""Choosing a smoother's penalties, and measuring its fit, on the sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...design import Array
from ...sampling import leave_one_out
from .bases import Basis
from .sample import TuningSample
from .solve import fold_coefficients, marginal_likelihood, submatrix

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


class Tuned(NamedTuple):
    model: BasisModel
    smoother: Smoother
    out_of_fold: Array  # residuals
    in_sample: Array


def tuned(sample: TuningSample, model: BasisModel, y: Array) -> Tuned:
    return Tuner(sample, model.bases, y)(model)


def roughness(bases: Sequence[Basis], sample: TuningSample) -> Array:
    """Return R, where a penalty on the bases is a multiple of β'Rβ."""
    return block_diag(*(getattr(f, "roughness", np.eye(len(f(sample.z[:, :1])))) for f in bases))


class Tuner:
    """Holds the Gram matrices of some bases and a target, for any model made of those bases."""

    def __init__(self, sample: TuningSample, bases: Sequence[Basis], y: Array) -> None:
        self.sample, self.y = sample, y
        unweighted = y / sample.root_w
        self.limits = unweighted.min() * sample.root_w, unweighted.max() * sample.root_w
        blocks = [sample.clean(basis(sample.z)) for basis in bases]
        ends = np.cumsum([len(block) for block in blocks])
        self.rows = {id(f): np.arange(start, end) for f, start, end in zip(bases, [0, *ends], ends)}
        matrix = np.vstack([*blocks, y])
        self.parts = [matrix[:, fold] for fold in sample.folds]
        self.grams = np.stack([part @ part.T for part in self.parts])

    def __call__(self, model: BasisModel) -> Tuned:
        sample, bases = self.sample, model.bases
        rows = np.concatenate([self.rows[id(basis)] for basis in bases])
        whole = np.array_equal(rows, range(self.grams.shape[1] - 1))
        grams = self.grams if whole else submatrix(self.grams, np.r_[rows, -1])
        total, penalty = grams.sum(axis=0), np.zeros((len(rows), len(rows)))
        if model.groups:
            blocks = [roughness(group, sample) for group in model.groups]
            penalty = marginal_likelihood(total, blocks, sample.dof)

        def residuals(grams: Array, penalty: Array) -> Array:
            betas = np.zeros((len(self.parts), self.grams.shape[1]))
            betas[:, rows] = fold_coefficients(grams, leave_one_out(len(grams)), penalty, sample.n)[
                0
            ]
            fits = np.concatenate([beta @ part for beta, part in zip(betas, self.parts)])
            return self.y - np.clip(fits, *self.limits)

        factor, best = 1, residuals(grams, penalty)
        # The likelihood takes rows to be independent and alike. If they are not, it is too eager.
        if model.groups and (sample.units is not None or sample.weighted):
            for stiffer in STIFFER:
                trial = residuals(grams, stiffer * penalty)
                if trial @ trial < best @ best:
                    factor, best = stiffer, trial
                elif stiffer > 8 * factor:  # one step may stumble, but two will not
                    break
        penalty *= factor
        return Tuned(model, Smoother(bases, penalty), best, residuals(total[None], penalty))
