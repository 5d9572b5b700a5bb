"""Removing what both learners miss, by comparing rows within the leaves of deep trees.

The bias of θ̂ is the mean product of the two misses. A learner's misses stop shrinking at some
size, while the standard error goes on. So trees are grown on both residuals, and each leaf gets a
fixed effect. The leaves grow in number with the rows, and each costs one row's information. They
need no cross-fitting: a split gains the same from either sign of each side's noise, so the choice
of leaves does not tie the two noises together.
"""

from collections.abc import Sequence

import numpy as np

from ..design import Array
from ..workers import Workers

# The trees of a round grow side by side, on different rows. On eighteen real truths of 100,000
# rows, the largest bias was 1.2, 0.6, 0.5 and 0.4 standard errors after each round.
ROUNDS, TREES = 4, 2
# A tree grows on a quarter of the rows, or on fewer where the rows are over 100,000.
MOST_SHARE, ROWS_PER_FOURTH_ROOT = 0.25, 1400
# Of those rows. All the leaves then add up to about a fifth to the variance.
LEAST_LEAF, LEAST_SPLIT = 10, 80
MOST_COLUMNS = 30  # that each split looks at
SWEEPS = 2  # over the trees, whose leaves overlap


class Leaves:
    """Some trees' leaves, as fixed effects under the weights w."""

    def __init__(self, trees: Sequence[Array], w: Array) -> None:
        self.trees, self.w = trees, w

    def remove(self, values: Array, sweeps: int = SWEEPS) -> Array:
        """Take from values, (k, n), their means in the leaves of each tree in turn."""
        for leaf in [*self.trees] * sweeps:
            values = values - _means(leaf, values, self.w)
        return values


def grow_leaves(points: Array, sides: Array, w: Array, workers: Workers) -> Leaves:
    """Grow trees on the points, (n, p), each on what the earlier ones leave of some residuals."""
    n, trees, rng = len(w), list[Array](), np.random.default_rng([0, 5])
    count = int(min(MOST_SHARE * n, ROWS_PER_FOURTH_ROOT * n**0.25))
    for _ in range(ROUNDS):
        # Rounded, so that rounding error cannot choose between two splits that are as good.
        targets = (sides / sides.std(axis=1, keepdims=True)).T.round(3)
        drawn = rng.choice(n, (TREES, count), replace=False)
        tasks = [(points, targets, w, np.sort(rows)) for rows in drawn]
        trees += workers.map(_grown, tasks, TREES, threads=True)
        sides = Leaves(trees[-TREES:], w).remove(sides, sweeps=1)
    return Leaves(trees, w)


def _grown(points: Array, targets: Array, w: Array, rows: Array) -> Array:
    """Grow a tree on some rows, and return the leaf of every row."""
    from sklearn.tree import DecisionTreeRegressor  # slow to import, and small fits do without it

    tree = DecisionTreeRegressor(
        min_samples_split=LEAST_SPLIT,
        min_samples_leaf=LEAST_LEAF,
        max_features=min(points.shape[1], MOST_COLUMNS),
        random_state=0,
    )
    return tree.fit(points[rows], targets[rows], w[rows].round(3)).apply(points).astype(np.int32)


def _means(leaf: Array, values: Array, w: Array) -> Array:
    """Give each row the weighted means of its leaf."""
    mass = np.bincount(leaf, w) + 1e-300
    return np.array([(np.bincount(leaf, w * each) / mass)[leaf] for each in values])
