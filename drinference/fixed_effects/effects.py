"""The fixed effects of one fit."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy import linalg, sparse

from ..design import Array, Design, Factor
from .curves import UnitCurves, are_units
from .ids import NumericId, find_ids
from .unseen import unseen_directions
from .within import Within, indicators, side_by_side


def written_blocks(
    design: Design, absorb: Sequence[Factor] | None = None, absorbed: sparse.csc_array | None = None
) -> list[sparse.csr_array]:
    """Return the dummies of `absorb=` and the absorbed controls, for the design's rows or others.

    The first block is the dummies of a factor. There are no blocks if nothing is absorbed.
    """
    absorb = design.absorb if absorb is None else absorb
    absorbed = design.absorbed.values if absorbed is None else absorbed
    blocks = [indicators([factor.codes], [len(factor.levels)]) for factor in absorb]
    trends = [(block, trend) for block, f in zip(blocks, absorb) for trend in f.trends.values()]
    blocks += [block.multiply(trend[:, None]).tocsr() for block, trend in trends]
    ends = np.cumsum([0, *(len(list(run)) for _, run in groupby(design.absorbed.blocks))])
    blocks += [sparse.csr_array(absorbed[:, start:end]) for start, end in zip(ends, ends[1:])]
    if blocks and not design.absorb:
        dummies = (design.absorbed.values[:, : ends[1]].data == 1).all()
        first = blocks.pop(0) if dummies else blocks[0][:, :0]
        reference = sparse.csr_array(1 - first.sum(axis=1)[:, None])
        blocks.insert(0, side_by_side([reference, first]))
    return blocks


class FixedEffects:
    """The factors of `absorb=`, and the controls that the folds cannot learn.

    With `search`, those include what some units, or the rows marked in `training`, do not show.
    `with_ids` is the design as the learners see it, with any repeats as clusters. Given that, a
    numeric control whose values act as labels counts as a factor too.
    """

    def __init__(
        self,
        design: Design,
        training: Sequence[Array] = (),
        with_ids: Design | None = None,
        search: bool = True,
    ) -> None:
        self.design = design
        written = written_blocks(design)
        self.ids: list[NumericId] = find_ids(with_ids, written) if with_ids else []
        coded = [ids.dummies() for ids in self.ids]
        self.directions = np.empty(0)
        self.curves: UnitCurves | None = None
        if search:
            self.directions = unseen_directions(design, self._ordered(written, coded), training)
        self.blocks = self._blocks(written, coded, design.controls.values)
        self.within = Within(self.blocks, design.w) if self.blocks else None
        # A few rare levels leave most rows as they are. A panel's units change every row.
        many_rows = len(np.unique(design.absorbed.values.indices)) > design.n / 2
        self.has_units = bool(
            design.absorb or design.as_written or self.ids or many_rows or self.directions.size
        )

    def _ordered(self, written: list, coded: list) -> list:
        """Put first the factor that best stands for a panel's units."""
        return written + coded if self.design.absorb else coded + written

    def _blocks(self, written: list, coded: list, controls: Array) -> list[sparse.csr_array]:
        blocks = self._ordered(written, coded)
        if self.directions.size:
            centred = controls - self.design.controls.values.mean(axis=0)
            constant = [sparse.csr_array(np.ones((len(controls), 1)))]
            blocks = [*(blocks or constant), sparse.csr_array(centred @ self.directions)]
        return [*blocks, self.curves.columns(blocks, controls)] if self.curves else blocks

    def within_rows(self, rows: Array, weights: Array) -> Within | None:
        """Return the projection as if some rows, with these weights, were all the data."""
        blocks = [block[rows] for block in self.blocks[: -1 if self.curves else None]]
        if self.curves:
            controls = self.design.controls.values[rows]
            blocks.append(self.curves.on(blocks, controls, weights).columns(blocks, controls))
        return Within(blocks, weights) if blocks else None

    def at(
        self, absorb: Sequence[Factor], absorbed: sparse.csc_array, controls: Array
    ) -> list[sparse.csr_array]:
        """Return the blocks on new rows."""
        coded = [ids.dummies(controls) for ids in self.ids]
        return self._blocks(written_blocks(self.design, absorb, absorbed), coded, controls)

    @property
    def names(self) -> list[str]:
        """The term of each block that can be a factor of units, and "" for the rest."""
        design, controls = self.design, self.design.controls
        runs = groupby(zip(design.absorbed.blocks, design.absorbed.terms), lambda each: each[0])
        first, last = [f.name for f in design.absorb], [next(run)[1] for _, run in runs]
        between = [""] * (len(written_blocks(design)) - len(first) - len(last))
        coded = [controls.names[c.column] for c in self.ids]
        return self._ordered(first + between + last, coded)

    @property
    def units(self) -> dict[int, sparse.csr_array]:
        """The blocks whose levels could each have a curve, by their positions."""
        blocks = {j: self.blocks[j] for j, name in enumerate(self.names) if name}
        return {j: block for j, block in blocks.items() if are_units(self.design, block)}

    def with_curves(self, curves: UnitCurves) -> "FixedEffects":
        other, design = copy(self), self.design
        other.curves, other.has_units = curves, True
        other.blocks = [*self.blocks, curves.columns(self.blocks, design.controls.values)]
        other.within = Within(other.blocks, design.w)
        return other

    def reweighted(self, weights: Array) -> "FixedEffects":
        """Return the same effects under other weights."""
        other = copy(self)
        other.design = replace(self.design, weights=weights)
        other.within = Within(self.blocks, weights) if self.blocks else None
        return other

    def none(self) -> "FixedEffects":
        """Return no effects, for a fit to a target that is already net of these."""
        other = copy(self)
        other.blocks, other.within, other.has_units = [], None, False
        other.curves = None
        return other

    def remove(self, values: Array) -> Array:
        """Return an array that has the rows last, less its fixed effects."""
        if self.within is None:
            return values
        return self.within(values.reshape(-1, self.design.n).T).T.reshape(values.shape)

    @property
    def id_factors(self) -> list[Factor]:
        controls = self.design.controls
        return [Factor(controls.names[c.column], c.rows) for c in self.ids]

    @property
    def count(self) -> int:
        """The number of effects, with the constant that whole factors share counted once."""
        blocks = self.within.blocks if self.within else ()
        factors = sum(b.nnz == self.design.n and (b.data == 1).all() for b in blocks)
        return sum(block.shape[1] for block in blocks) - max(factors - 1, 0)

    @property
    def rank(self) -> int:
        """The number of effects that the others do not span, where that is cheap to know."""
        return self.count if self.within is None or self.within.rank is None else self.within.rank

    @property
    def control_axes(self) -> Array:
        """An orthonormal basis, (n, rank), of what the effects leave of the weighted controls."""
        x, w = self.design.controls.values.T, self.design.w
        if not len(x):
            return x.T
        x = x - x @ w[:, None] / self.design.n
        x = self.remove(x / np.linalg.norm(x, axis=1, keepdims=True)) * np.sqrt(w)
        axes, sizes, _ = linalg.svd(x.T, full_matrices=False)
        return axes[:, sizes > 1e-9]

    @property
    def singletons(self) -> Array:
        """Mark the rows that have an absorbed column to themselves."""
        columns = self.design.absorbed.values
        alone = np.zeros(self.design.n, dtype=bool)
        alone[columns[:, np.diff(columns.indptr) == 1].indices] = True
        for dummies in self.blocks[:1]:  # this has the reference level too
            alone |= dummies @ dummies.sum(axis=0) == 1
        return alone

    def absorbed_share(self) -> float:
        """Return the share of a score's variance that the absorbed controls hide from the sandwich.

        They are fitted in sample, so the outcome's residuals e shrink to (I - P) e. For errors of
        one variance, the sum of (r'e)² over units then loses Σ r' P r, where r is one unit's part
        of the treatment's residuals. So a level inside one cluster costs nothing, and one that
        spans several costs a row, or a whole cluster if r is constant within them.
        """
        design, w = self.design, self.design.w
        if self.within is None or len(self.blocks) == len(design.absorb):
            return 0.0
        units = indicators([design.units], [design.n_units]).T
        residuals = np.linalg.qr(self.within(design.exogenous.values) * w[:, None] ** 0.5)[0].T
        lost = []
        for r in residuals / np.sqrt(w):
            by_unit = units.multiply(w * r).tocsr()
            constant = np.sum(by_unit.sum(axis=1) ** 2) / design.n  # C / (C - 1) pays for this
            shares = [
                (by_unit @ block).power(2).sum(axis=0) @ (1 / (w @ block.power(2)))
                - constant * (block.nnz == design.n)
                for block in self.within.blocks[len(design.absorb) :]
            ]
            lost.append(sum(shares))
        return max(float(np.mean(lost)), 0.0)
