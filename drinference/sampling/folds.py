"""Which rows each fit is trained on, and which it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design import Array


@dataclass(frozen=True, eq=False)
class Folds:
    """Some splits of the rows into folds. Each fold is predicted from the other folds.

    With `halves` it is predicted twice, once from each half of them. A learner returns one row of
    predictions for each split and half, with a split's two halves side by side.
    """

    labels: Array  # (splits, n), from 0 to count - 1
    names: tuple[Any, ...]
    halves: Array | None = None  # (splits, n), 0 or 1

    @classmethod
    def none(cls, n: int) -> "Folds":
        """Return the one fold that is trained on itself."""
        return cls(np.zeros((1, n), dtype=np.int32), (0,))

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def splits(self) -> int:
        return len(self.labels)

    @property
    def copies(self) -> int:
        """The number of predictions of each row in one split."""
        return 1 if self.halves is None else 2

    @property
    def cells(self) -> Array:
        """Number the sets of rows that are always trained on together, (splits, n)."""
        return self.labels if self.halves is None else self.labels + self.count * self.halves

    @property
    def training(self) -> Array:
        """Mark the cells that train each fit, (copies * folds, cells)."""
        return np.kron(np.eye(self.copies, dtype=bool), leave_one_out(self.count))

    def pairs(self) -> Iterator[tuple[int, Array, Array]]:
        """Yield each fit's row among the predictions, its training rows and its test rows."""
        for split, (labels, cells) in enumerate(zip(self.labels, self.cells)):
            for i, trains in enumerate(self.training):
                copy, fold = divmod(i, self.count)
                yield split * self.copies + copy, trains[cells], labels == fold

    def first(self) -> "Folds":
        """Return the first split, without halves."""
        return Folds(self.labels[:1], self.names)


def leave_one_out(count: int) -> Array:
    """Mark the training folds of fits that each leave out one. A single fold trains itself."""
    return ~np.eye(count, dtype=bool) | (count == 1)


def deal(strata: Array, count: int, rng: np.random.Generator) -> Array:
    """Deal units to folds at random, like cards, so that each stratum is spread evenly."""
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    labels = np.empty(len(strata), dtype=np.int32)
    labels[order] = np.arange(len(strata)) % count
    return labels
