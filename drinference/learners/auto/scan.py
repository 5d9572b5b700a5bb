"""Quick, rough gains of every line, step and kink, from running sums over binned variables."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...design import Array
from ...fixed_effects import indicators

BINS = 61  # odd, so that no rank falls on an edge and a negated column has the mirrored bins
MIN_ROWS = 5  # on each side of a knot


class Gains(NamedTuple):
    """Falls in the sum of squares, over all targets. A step's or kink's comes after the line's."""

    line: Array
    step: Array
    step_bin: Array
    kink: Array
    kink_bin: Array


class Bins(NamedTuple):
    """Some variables, each cut at its quantiles. Every array has a row for each."""

    x: Array
    order: Array
    codes: Array
    ranks: Array  # from -1 to 1
    edges: Array  # a cut just above each bin
    centres: Array
    counts: Array
    mass: Array

    @classmethod
    def of(cls, x: Array, weights: Array) -> "Bins":
        n, order = x.shape[1], np.argsort(x, axis=1).astype(np.int32)
        codes, ranks = np.empty(x.shape, np.int8), np.empty(x.shape, np.float32)
        by_bin = np.empty((4, len(x), BINS))
        for j, rows in enumerate(order):
            ordered = x[j, rows]
            starts = np.flatnonzero(np.r_[True, np.diff(ordered) > 1e-9, True])
            twice_rank = np.repeat(starts[:-1] + starts[1:], np.diff(starts))
            code = twice_rank * BINS // (2 * n)
            codes[j, rows], ranks[j, rows] = code, (twice_rank - n) / n
            counts = np.bincount(code, minlength=BINS)
            above = counts.cumsum().clip(1, n - 1)
            edges = (ordered[above - 1] + ordered[above]) / 2
            centres = np.bincount(code, ordered, BINS) / np.maximum(counts, 1)
            by_bin[:, j] = edges, centres, counts, np.bincount(code, weights[rows], BINS)
        return cls(x, order, codes, ranks, *by_bin)

    def joined(self, other: "Bins") -> "Bins":
        return Bins(*map(np.vstack, zip(self, other)))

    def dummies(self, variables: range | list[int]) -> sparse.csc_array:
        """Return the matrix, (variables * BINS, n), that sums by bin."""
        dummies = indicators([self.codes[j] for j in variables], [BINS] * len(variables))
        return dummies.T.astype(np.float32)

    def scan(
        self, variables: list[int] | slice, sums: Array, mass: Array, fitted: Array | None = None
    ) -> tuple[Gains, Array]:
        """Find each variable's best step and kink, from Σ w r and Σ w by bin.

        `mass` is (..., variables, BINS), and `sums` has the targets before that. `fitted` holds
        functions, (variables, q, BINS), that the model already has, orthonormal under `mass` with
        the constant and the line. A knot is worth only what it adds to them.

        Also return the standardised sums that all those leave.
        """
        total = mass.sum(axis=-1, keepdims=True) + 1e-300
        x = self.centres[variables]
        x = x - (mass * x).sum(axis=-1, keepdims=True) / total
        line = x / np.sqrt((mass * x * x).sum(axis=-1, keepdims=True) + 1e-9 * total)
        known = [1 / np.sqrt(total), line, *([] if fitted is None else fitted.swapaxes(0, 1))]
        line_gain = ((sums * line).sum(axis=-1) ** 2).sum(axis=0)
        for f in known:
            sums = sums - mass * f * (sums * f).sum(axis=-1, keepdims=True)

        def with_step_and_kink(values: Array) -> tuple[Array, Array]:
            below = values.cumsum(axis=-1)
            return below, x * below - (values * x).cumsum(axis=-1)

        step_size, first_moment = with_step_and_kink(mass)
        kink_size = x * (2 * first_moment - x * step_size) + (mass * x * x).cumsum(axis=-1)
        for f in known:
            on_step, on_kink = with_step_and_kink(mass * f)
            step_size, kink_size = step_size - on_step**2, kink_size - on_kink**2
        counts = self.counts[variables]
        below = counts.cumsum(axis=1)
        can_cut = (below >= MIN_ROWS) & (below <= below[:, -1:] - MIN_ROWS) & (counts > 0)
        can_bend = can_cut & (below - counts >= MIN_ROWS)
        floor = 1e-6 * total
        step, kink = (
            (on**2).sum(axis=0) / np.maximum(size, floor) * (allowed & (size > floor))
            for on, size, allowed in zip(
                with_step_and_kink(sums), (step_size, kink_size), (can_cut, can_bend)
            )
        )
        gains = Gains(line_gain, step.max(-1), step.argmax(-1), kink.max(-1), kink.argmax(-1))
        return gains, sums / np.sqrt(mass + 1e-9 * total)
