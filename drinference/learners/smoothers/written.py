"""The controls just as the formula writes them: the learners "ols" and "gam"."""

from dataclasses import dataclass

import numpy as np

from ...design import Array, Smooth
from ...errors import LearnerError
from ...numerics.splines import Splines, quantile_knots
from ..base import Findings, Task
from .bases import Basis, ColumnSplines, Lines, ThinPlate, Times, constant, stacked
from .sample import TuningSample
from .smoothing import SmoothingLearner
from .solve import independent
from .tuning import BasisModel, Smoother, tuned

ADDITIVE_DF, MOST_ADDITIVE = 8, 100  # for one control, and for all


class Written(SmoothingLearner):
    """Least squares on the control columns, with a penalised spline for each of `smooths`."""

    flexible = False

    def __init__(self, task: Task, name: str, smooths: tuple[Smooth, ...]) -> None:
        super().__init__(task, name)
        self.linear = not smooths
        self.model = self.logit_model = written_model(self.sample, smooths)
        self.findings = Findings(self.sample.per_unit(self.model.free))
        # Beyond the training rows, or clusters, least squares would only copy its target.
        folds, p = task.folds.count, self.sample.columns.p
        kept = 1 - 1 / folds if folds > 1 else 1
        counts = {}
        if p + 1 >= kept * self.sample.n or task.design.fold_units:
            lines = stacked(self.model.free, self.sample.z)
            counts["rows"] = len(independent(lines @ lines.T, self.sample.n)), self.sample.n
            counts["clusters"] = self.sample.cluster_level(lines)
        for units, (rank, count) in counts.items():
            if rank >= kept * count:
                raise LearnerError(
                    f'learner="{name}" cannot fit {rank} coefficients on {int(kept * count)} '
                    f'training {units}. Use fewer controls, or learner="auto" or "lasso".'
                )

    def choose(self, y: Array) -> Smoother:
        return tuned(self.sample, self.model, y)


class Additive(SmoothingLearner):
    """Least squares on a spline of each control, as a quick first look at the residuals."""

    linear, flexible = True, False

    def choose(self, y: Array) -> Smoother:
        sample = self.sample
        bent = np.flatnonzero(
            sample.shapeable & [len(v) > 2 for v in sample.distinct[: sample.columns.p]]
        )
        df = min(
            ADDITIVE_DF, MOST_ADDITIVE // max(len(bent), 1), sample.dof // (10 * len(bent) + 1)
        )
        knots = {j: quantile_knots(sample.distinct[j], df) for j in bent.tolist() if df > 1}
        curves = (ColumnSplines(j, Splines(each, penalised=True)) for j, each in knots.items())
        return tuned(sample, BasisModel([constant, Lines(range(len(sample.z))), *curves]), y)


def written_model(sample: TuningSample, smooths: tuple[Smooth, ...]) -> BasisModel:
    """Return the free and the penalised functions. Only a smooth has its outliers set apart."""
    columns = sample.columns
    apart = {j for smooth in smooths for j in smooth.columns}
    whole = [j for j in columns.excess if j not in apart]
    plain = [j for j in range(columns.p) if j not in whole]
    plain += [columns.excess[j] for j in columns.excess if j in apart]
    rejoined = [Lines([j, columns.excess[j]], np.array([columns.rejoin(j)])) for j in whole]
    curves = [[basis] for smooth in smooths for basis in _curves(sample, smooth)]
    return BasisModel([constant, Lines(plain), *rejoined], curves)


def _curves(sample: TuningSample, smooth: Smooth) -> list[Basis]:
    basis: Basis
    if len(smooth.columns) == 1:
        if len(sample.distinct[smooth.columns[0]]) < 3:
            return []
        knots = quantile_knots(sample.distinct[smooth.columns[0]], smooth.size - 1)
        basis = ColumnSplines(smooth.columns[0], Splines(knots, penalised=True))
    else:
        points = sample.z[list(smooth.columns)][:, sample.shuffled[:2000]]
        basis = ThinPlate(smooth.columns, _spread_out(points, smooth.size))
        if not len(basis.mixing):
            return []
    if smooth.by_factor:
        return [Times(basis, Level(smooth.by, j)) for j in (None, *smooth.by)]
    if smooth.by:
        # With the plain curve beside it, the origin of the multiplier does not matter.
        return [basis, Times(basis, Lines(smooth.by))]
    return [basis]


@dataclass(frozen=True)
class Level:
    """The indicator of one of a factor's dummies, or with None of its reference level."""

    dummies: tuple[int, ...]
    dummy: int | None

    def __call__(self, z: Array) -> Array:
        # A standardised dummy is positive just where it was 1.
        if self.dummy is None:
            return np.all(z[list(self.dummies)] <= 0, axis=0, keepdims=True)
        return z[[self.dummy]] > 0


def _spread_out(points: Array, count: int) -> Array:
    """Choose distinct points that cover the rest, each the farthest from those before it."""
    chosen: list[int] = []
    distance = np.full(points.shape[1], np.inf)
    while len(chosen) < count and distance.max() > 1e-12:
        chosen.append(int(np.argmax(distance >= distance.max() * (1 - 1e-9))))
        distance = np.minimum(distance, ((points - points[:, chosen[-1:]]) ** 2).sum(axis=0))
    return points[:, chosen]
