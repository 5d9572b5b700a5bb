"""Moving each step from the edge of a bin, where the scan put it, to its best place.

A jump that is off by a share of the rows leaves a bias of that order, however many rows there are.
"""

import numpy as np

from ...design import Array
from .proposals import Proposer
from .scan import BINS, MIN_ROWS
from .terms import Product, Shape, evaluate


def moved_steps(
    propose: Proposer, coefficients: dict[Product, Array], r: Array, known: dict[Shape, Array]
) -> dict[Shape, float]:
    """Return the new knots. The coefficients, (targets, functions), are held fixed."""
    sample, x = propose.sample, propose.x
    jumps: dict[Shape, Array] = {}
    for part, beta in coefficients.items():
        for step in part:
            if step.kind == "step" and len(propose.distinct[step.variable]) > BINS / 4:
                rest = tuple(shape for shape in part if shape != step)
                jump = beta @ evaluate([rest], x, known) if rest else beta
                key = step._replace(side=0)
                jumps[key] = jumps.get(key, 0) + (step.side or 1) * jump * sample.root_w
    moved = {}
    for step, jump in jumps.items():
        values, order = x[step.variable], propose.bins.order[step.variable]
        ordered, above = values[order], values > step.knot
        # The rise in the sum of squares if a row is put below the cut, and not above it.
        rise = (jump * (2 * r + np.where(above, 1, -1) * jump * sample.dof / sample.n)).sum(axis=0)
        loss = np.where(np.diff(ordered) > 1e-9, rise[order].cumsum()[:-1], np.inf)
        loss[: MIN_ROWS - 1] = loss[sample.n - MIN_ROWS :] = np.inf
        if loss[cut := int(loss.argmin())] < rise[~above].sum() - 1e-6:
            moved[step] = knot = float(ordered[cut] + ordered[cut + 1]) / 2
            r = r + jump * (1.0 * above - (values > knot))
    return moved
