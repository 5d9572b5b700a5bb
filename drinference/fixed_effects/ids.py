"""Numeric controls whose values act as labels: a firm's number, an industry's code or a year.

An amount has a smooth effect, so each value's mean lies near the line through its neighbours'.
A code's does not, and no curve can follow it. Only a bare column of whole numbers can be one.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from ..design import Array, Design, constant_within, crossed, has_repeats
from ..errors import DataError
from .within import Within, indicators

LEAST_LEVELS = 10  # a spline can pass through fewer
MOST_LEVELS = 0.8  # for each row: with more, OLS would leave next to nothing to compare
TREATMENT_Z, OUTCOME_Z = 3, 2  # by chance, about one smooth column in 10,000 passes both
LARGEST_Z = 3  # of one value, so that a single jump or spike does not make a code
SEVERAL_ROWS = 3  # at the median value: with fewer, fixed effects cost half of the rows or more
MOVE = 2  # in standard errors
LEAST_VARIED = 0.2  # of the rows: ties among 160 schools' sizes hold about a tenth
LEAST_LEFT = 1e-3  # of a treatment's variance: with less, the code stands for the treatment itself


class NumericId(NamedTuple):
    column: int
    levels: Array  # sorted
    rows: Array  # the level of each row of the fit

    @classmethod
    def of_column(cls, controls: Array, column: int) -> "NumericId":
        rows, levels = pd.factorize(controls[:, column], sort=True)
        return cls(column, levels, rows)

    def of(self, controls: Array) -> Array:
        """Return each row's level. A value that the fit did not see takes the nearest one."""
        ranks = np.interp(controls[:, self.column], self.levels, np.arange(len(self.levels)))
        return ranks.round().astype(np.intp)

    def dummies(self, controls: Array | None = None) -> sparse.csr_array:
        return indicators(
            [self.rows if controls is None else self.of(controls)], [len(self.levels)]
        )


def find_ids(design: Design, blocks: Sequence[sparse.csr_array]) -> list[NumericId]:
    """Return the columns whose values each have an effect on the treatment and on the outcome."""
    x = design.controls.values
    if design.numeric_ids is not None:
        return [NumericId.of_column(x, j) for j in design.numeric_ids]
    found: list[NumericId] = []
    candidates = sorted(_candidates(design), key=lambda ids: -len(ids.levels))
    if not candidates or 2 * x.shape[1] > design.n:
        return []
    residuals = _residuals(design, Within(blocks, design.w) if blocks else None)
    regressors = list(filter(None, (design.treatments, design.instruments)))
    for ids in candidates:
        cells = _cells(ids, design)
        if not (_confounds(*residuals, ids, cells) and _has_contrasts(ids, cells, design)):
            continue
        others = [*blocks, *(each.dummies() for each in found)]
        within = Within([*others, ids.dummies()], design.w)
        if not all(_least_left(r.values, within) > LEAST_LEFT for r in regressors):
            continue
        if np.median(np.bincount(ids.rows)) >= SEVERAL_ROWS:
            found.append(ids)
            residuals = _residuals(design, within)
        elif _moves_estimate(ids, design, others):
            raise _ambiguous(ids, design)
    return found


def _moves_estimate(ids: NumericId, design: Design, blocks: Sequence[sparse.csr_array]) -> bool:
    """Say whether an effect for each value gives another estimate than a step function does."""
    count, found = int(len(ids.levels) ** 0.5), []
    steps = indicators([ids.rows * count // len(ids.levels)], [count])
    for dummies in steps, ids.dummies():
        within = Within([*blocks, dummies], design.w)
        net = _net_of_controls(design, within)
        a, y = net[:, :-1], net[:, -1]
        omega = np.linalg.pinv(a)
        slopes, spare = omega @ y, max(1 - within.size / design.n, 1 / design.n)
        found.append((slopes, np.linalg.norm(omega * (y - a @ slopes), axis=1) / spare**0.5))
    (smooth, _), (fixed, errors) = found
    return bool((abs(fixed - smooth) > MOVE * errors).any())


def _ambiguous(ids: NumericId, design: Design) -> DataError:
    name, written = design.controls.variables[ids.column][0], design.controls.terms[ids.column]
    return DataError(
        f"Rows that share a value of {name} are alike in the treatment and in the outcome, as if "
        f"its {len(ids.levels):,} values were labels, and the estimate depends on whether they "
        f"are. If so, take it out of the controls and write absorb={name!r} to compare rows within "
        f"its groups, or cluster={name!r} to compare the groups. For an amount, write s({written})."
    )


def _cells(ids: NumericId, design: Design) -> Array | None:
    """Number the pairs of a value and a cluster, if there are clusters."""
    if design.fold_units is None:
        return None
    return crossed(ids.rows, design.units)


def _spans_clusters(ids: NumericId, cells: Array) -> bool:
    return bool((cells.max() + 1) * MOST_LEVELS >= len(ids.levels))


def _has_contrasts(ids: NumericId, cells: Array | None, design: Design) -> bool:
    """Say whether rows that share a value differ in the treatment by more than chance ties.

    A school's size singles out its pupils as its id does. But two schools of one size are no
    comparison to rest an effect on.
    """
    if cells is not None and not _spans_clusters(ids, cells):
        return not any(constant_within(a, cells) for a in design.exogenous.values.T)
    if np.ptp(ids.levels) < 2 * len(ids.levels):
        return True  # numbered in turn, as no amount is by chance
    one = np.empty((len(ids.levels), design.exogenous.values.shape[1]))
    one[ids.rows] = design.exogenous.values
    varied = np.bincount(ids.rows, (one[ids.rows] != design.exogenous.values).any(axis=1)) > 0
    return bool(varied.sum() >= LEAST_LEVELS and varied[ids.rows].mean() >= LEAST_VARIED)


def _least_left(columns: Array, within: Within) -> float:
    """Return the least share of its variance that any combination of the columns keeps."""
    left = within(np.linalg.qr(columns - columns.mean(axis=0))[0])
    return float(np.linalg.eigvalsh(left.T @ left)[0])


def _candidates(design: Design) -> list[NumericId]:
    """Return the bare columns whose whole values repeat. s(x) declares x to be an amount."""
    controls, x = design.controls, design.controls.values
    amounts = {j for smooth in controls.smooths for j in smooth.columns}
    repeating = (j for j in controls.bare if j not in amounts and has_repeats(x[:, j]))
    found = (NumericId.of_column(x, j) for j in repeating if not (x[:100, j] % 1).any())
    return [
        ids
        for ids in found
        if LEAST_LEVELS < len(ids.levels) <= MOST_LEVELS * design.n and not (ids.levels % 1).any()
    ]


def _net_of_controls(design: Design, within: Within | None) -> Array:
    """Return the treatments and then the outcome, standardised, after least squares."""
    p, a = design.controls.values.shape[1], design.exogenous.values
    values = np.column_stack([design.controls.values, a, design.y])
    values -= values.mean(axis=0)
    values /= values.std(axis=0)
    values = within(values) if within else values
    x, targets = values[:, :p], values[:, p:]
    slopes = np.linalg.pinv(x.T @ x + 1e-9 * np.eye(p), hermitian=True) @ (x.T @ targets)
    return targets - x @ slopes


def _residuals(design: Design, within: Within | None) -> tuple[Array, Array]:
    """Return the treatments, whitened, and the outcome, after least squares on all before them."""
    q = np.linalg.qr(_net_of_controls(design, within))[0] * np.sqrt(design.n)
    return q[:, :-1], q[:, -1:]


def _confounds(a: Array, y: Array, ids: NumericId, cells: Array | None) -> bool:
    # Rows of one cluster are alike anyway, so they count as one, unless each value has its own.
    values, levels, owner = np.hstack([a, y]), ids.levels, ids.rows
    if cells is not None and _spans_clusters(ids, cells):
        values = indicators([cells], [cells.max() + 1]).T @ values / np.bincount(cells)[:, None]
        owner = np.empty(len(values), dtype=np.intp)
        owner[cells] = ids.rows
    sizes = np.bincount(owner)
    means = indicators([owner], [len(levels)]).T @ values / sizes[:, None]
    squares = indicators([owner], [len(levels)]).T @ (values - means[owner]) ** 2
    # A count is noisiest among its rare large values. Beside the pooled noise they would seem to
    # jump, so each value also answers to the noise of the tenth of the values around it.
    near = partial(uniform_filter1d, size=max(len(levels) // 10, 3), axis=0)
    local = near(squares) / np.maximum(near(sizes - 1.0), 1e-6)[:, None]
    noise = np.maximum(local, squares.sum(axis=0) / (len(owner) - len(levels)))[1:-1]

    # Each mean less the line through its neighbours', in standard errors.
    right = (np.diff(levels)[:-1] / (levels[2:] - levels[:-2]))[:, None]
    gaps = means[1:-1] - (1 - right) * means[:-2] - right * means[2:]
    share = 1 / sizes[:, None]
    variance = share[1:-1] + (1 - right) ** 2 * share[:-2] + right**2 * share[2:]
    z = gaps / np.sqrt(variance * noise + 1e-12)
    z_a, z_y = np.linalg.norm(z[:, :-1], axis=1) ** 2 / a.shape[1], z[:, -1] ** 2
    # Neighbouring gaps share means, which doubles the variance of their mean square.
    error = np.sqrt(4 / len(z) + 2 / (len(owner) - len(levels)))
    rough_a, rough_y = ((np.minimum(each, LARGEST_Z**2).mean() - 1) / error for each in (z_a, z_y))
    if not rough_a > TREATMENT_Z:
        return False
    return bool(rough_y > OUTCOME_Z or _hausman(values, means[owner]) > TREATMENT_Z)


def _hausman(values: Array, means: Array) -> float:
    """Return the largest z for the slopes within the values being those of all rows.

    A confounded slope takes up much of the outcome's jumps, which hides them but not this.
    """
    a, y = values[:, :-1], values[:, -1:]
    within = a - means[:, :-1]
    scores = (within - a @ np.linalg.lstsq(a, within, rcond=None)[0]) * y
    return float(np.max(abs(scores.sum(axis=0)) / (np.linalg.norm(scores, axis=0) + 1e-12)))
