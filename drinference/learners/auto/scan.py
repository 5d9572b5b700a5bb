"""Quick, rough gains of every line, step and kink, from running sums over binned columns."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...design import Array
from ...effects import indicators
from ..smoothers.sample import TuningSample

BINS = 61  # odd, so that no rank falls on an edge and a negated column has the mirrored bins
MIN_ROWS = 5  # on each side of a knot


class Gains(NamedTuple):
    """Falls in the residual sum of squares. Those of a step or kink come after the line's."""

    line: Array
    step: Array
    step_bin: Array
    kink: Array
    kink_bin: Array
    rest: Array  # by bin, the standardised sums that the line leaves


class Bins:
    """Each column of a sample, cut at its quantiles."""

    def __init__(self, sample: TuningSample) -> None:
        z, n = sample.z[: sample.columns.p], sample.n
        self.order = np.argsort(z, axis=1).astype(np.int32)
        self.codes = np.empty(z.shape, dtype=np.int8)
        self.ranks = np.empty(z.shape, dtype=np.float32)  # from -1 to 1
        self.edges = np.empty((len(z), BINS))  # a cut just above each bin
        for j, order in enumerate(self.order):
            ordered = z[j, order]
            starts = np.flatnonzero(np.r_[True, np.diff(ordered) > 1e-9, True])
            twice_rank = np.repeat(starts[:-1] + starts[1:], np.diff(starts))
            codes = twice_rank * BINS // (2 * n)
            self.codes[j, order], self.ranks[j, order] = codes, (twice_rank - n) / n
            above = np.clip(np.searchsorted(codes, np.arange(1, BINS + 1)), 1, n - 1)
            self.edges[j] = (ordered[above - 1] + ordered[above]) / 2
        self.dummies = self.dummies_of(range(len(z)))
        counts = (self.dummies @ np.ones(n)).reshape(-1, BINS)
        sums = np.array([np.bincount(codes, x, BINS) for codes, x in zip(self.codes, z)])
        self.centres = sums / np.maximum(counts, 1)
        self.mass = (self.dummies @ sample.w).reshape(-1, BINS)
        below = counts.cumsum(axis=1)
        self.can_cut = (below >= MIN_ROWS) & (below <= n - MIN_ROWS) & (counts > 0)
        self.can_bend = (below - counts >= MIN_ROWS) & self.can_cut

    def dummies_of(self, columns: range | list[int]) -> sparse.csc_array:
        """Return the matrix, (columns * BINS, n), that sums by bin."""
        return indicators([self.codes[j] for j in columns], [BINS] * len(columns)).T

    def scan(
        self, columns: list[int] | slice, sums: Array, mass: Array, fitted: Array | None = None
    ) -> Gains:
        """Find each column's best step and kink, from Σ w r and Σ w by bin: (..., columns, BINS).

        `fitted` holds functions, (columns, q, BINS), that the model already has, orthonormal
        under `mass` with the constant and the line. A knot is worth only what it adds to them.
        """
        total = mass.sum(axis=-1, keepdims=True) + 1e-300
        x = self.centres[columns]
        x = x - (mass * x).sum(axis=-1, keepdims=True) / total
        line = x / np.sqrt((mass * x * x).sum(axis=-1, keepdims=True) + 1e-9 * total)
        known = [1 / np.sqrt(total), line, *([] if fitted is None else fitted.swapaxes(0, 1))]
        line_gain = (sums * line).sum(axis=-1) ** 2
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
        on_step, on_kink = with_step_and_kink(sums)
        floor = 1e-7 * total
        step = (
            on_step**2
            / np.maximum(step_size, floor)
            * (self.can_cut[columns] & (step_size > floor))
        )
        kink = (
            on_kink**2
            / np.maximum(kink_size, floor)
            * (self.can_bend[columns] & (kink_size > floor))
        )
        rest = sums / np.sqrt(mass + 1e-9 * total)
        return Gains(line_gain, step.max(-1), step.argmax(-1), kink.max(-1), kink.argmax(-1), rest)
