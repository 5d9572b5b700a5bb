"""How much each column has earned in a selection, which says where to look for more."""

import numpy as np

from ...design import Array
from .selection import Selection
from .terms import Shape, is_line


def is_joint(selection: Selection) -> bool:
    """Say whether any term is a function of several columns."""
    p = selection.indices.shape[1]
    return any(len(term) > 1 or term[0].variable >= p for term in selection.terms)


def index_shares(selection: Selection) -> Array:
    """Return the share of each column in each index."""
    squares = selection.indices**2
    return squares / squares.sum(axis=1, keepdims=True)


def bends(selection: Selection) -> Array:
    """Return the χ² of the terms that each column is in, lines aside: (columns, targets)."""
    chi2 = np.zeros((len(selection.propose.x), len(selection.r)))
    for term, gain in selection.gains:
        if not is_line(term):
            chi2[[shape.variable for shape in term]] += gain
    p = selection.indices.shape[1]
    return chi2[:p] + index_shares(selection).T @ chi2[p:]


def slopes(selection: Selection) -> Array:
    """Return the χ² of each column's line, over all targets and beyond what luck could give."""
    p, targets = selection.indices.shape[1], selection.targets
    if not selection.propose.has_lines:
        gains = dict(selection.gains)
        return np.array([np.sum(gains.get((Shape(j, "line"),), 0)) for j in range(p)])
    lines = selection.base[1 : 1 + p]
    gram = lines @ lines.T + 1e-3 * selection.sample.n * np.eye(p)
    chi2 = np.sum(np.linalg.solve(gram, lines @ targets.T) ** 2, axis=1) * gram.diagonal()
    return np.maximum(chi2 - 3 * len(targets), 0)
