"""Which rows each fit is trained on, and which it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design import Array


class Layout(NamedTuple):
    """Some fits, in terms of the cells of rows that they all keep together."""

    cells: Array  # (n,)
    training: Array  # (fits, cells), as a mask
    fits: Array  # (splits * copies, cells): the fit that predicts each cell

    @property
    def order(self) -> Array:
        return np.argsort(self.cells.astype(np.min_scalar_type(self.cells.max())), kind="stable")


@dataclass(frozen=True, eq=False)
class Folds:
    """Some splits of the rows into folds. Each fold is predicted from the other folds.

    With a `circle` it is predicted twice: from the half of the others that follows it there, and
    from the half that precedes it. The folds that follow one fold precede another, so with an odd
    count each fit serves twice. An even count has two places on the circle for each fold.

    A learner returns a row of predictions for each split and half, a split's halves side by side.
    """

    labels: Array  # (splits, n), from 0 to count - 1
    names: tuple[Any, ...]
    circle: Array | None = None  # (splits, n): each row's place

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
        return 1 if self.circle is None else 2

    @property
    def cells(self) -> Array:
        """Number the sets of rows that are always trained on together, (splits, n)."""
        return self.labels if self.circle is None else self.circle

    @cached_property
    def plan(self) -> tuple[Array, Array]:
        """Mark the cells that train each fit, (fits, cells), and name each cell's fits, by copy."""
        if self.circle is None:
            return leave_one_out(self.count), np.arange(self.count)[None]
        width = 2 - self.count % 2
        places = np.arange(width * self.count)
        length, first = (len(places) - width) // 2, places - places % width
        starts, fits = np.unique(
            np.r_[first + width, first - length] % len(places), return_inverse=True
        )
        return (places - starts[:, None]) % len(places) < length, fits.reshape(2, -1)

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Yield each fit's training rows, and its places among the predictions, as masks."""
        training, fits = self.plan
        for split, cells in enumerate(self.cells):
            for fit, trains in enumerate(training):
                places = np.zeros((self.splits, self.copies, len(cells)), dtype=bool)
                places[split] = fits[:, cells] == fit
                yield trains[cells], places.reshape(-1, len(cells))

    def layouts(self, most: int) -> Iterator[Layout]:
        """Yield one layout for all splits if they make at most `most` cells, or one for each."""
        training, fits = self.plan
        cells = np.zeros(self.cells.shape[1], dtype=np.intp)
        for split in self.cells:
            cells = pd.factorize(cells * training.shape[1] + split)[0]
        if (count := cells.max() + 1) > min(most, self.splits * training.shape[1]):
            yield from (Layout(split, training, fits) for split in self.cells)
            return
        places = np.empty((self.splits, count), dtype=np.intp)
        places[:, cells] = self.cells
        numbered = [fits[:, own] + split * len(training) for split, own in enumerate(places)]
        yield Layout(cells, np.vstack([training[:, own] for own in places]), np.vstack(numbered))

    def swapped(self, fits: Array) -> Array:
        """Put each half's predictions, (..., fits, n), in the place of the other's."""
        pairs = fits.reshape(*fits.shape[:-2], self.splits, self.copies, -1)
        return pairs[..., ::-1, :].reshape(fits.shape)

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
