"""A small neural network, for smooth shapes that run along several weighted sums at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...design import Array
from ..smoothers.bases import Basis, Lines, constant, stacked, whitened
from ..smoothers.sample import TuningSample
from ..smoothers.solve import orthonormal
from .noise import design_effect, robust_chi2

MAX_UNITS, MAX_STEPS = 8, 12
STARTS, SHIFTS, STEEPNESS = 16, (-1.0, 0.0, 1.0), 1.5
ROWS_PER_PARAMETER = 10
FAINT = 1e-4  # a mean square below which a direction would only amplify rounding error


@dataclass(frozen=True, eq=False)
class Units:
    """Each unit tanh(w'x), with its derivatives in w. Those let every fold refit w as well."""

    inputs: Lines
    weights: Array  # (units, 1 + inputs)
    mixing: Array  # keeps the combinations that are not nearly redundant

    def __call__(self, z: Array) -> Array:
        return self.mixing @ _linearised(self.weights, np.vstack([constant(z), self.inputs(z)]))


def _linearised(weights: Array, x: Array) -> Array:
    hidden = np.tanh(weights @ x)
    return np.vstack([hidden, ((1 - hidden**2)[:, None] * x).reshape(-1, x.shape[1])])


def grow(sample: TuningSample, base: Sequence[Basis], columns: list[int], y: Array) -> Units | None:
    """Add units to `base` one at a time, while each gains more than its parameters cost."""
    inputs = whitened(sample.z, columns)
    x = np.vstack([constant(sample.z), inputs(sample.z)])
    known = orthonormal(sample.clean(stacked(base, sample.z)), sample.n)
    r = y - (known @ y) @ known
    dof = sample.dof / design_effect(sample, known, r, x[1:])

    def net(functions: Array) -> Array:
        functions = sample.clean(functions)
        return functions - (functions @ known.T) @ known

    def fit(weights: Array) -> tuple[Array, Array]:
        hidden = net(np.tanh(weights @ x))
        gram = hidden @ hidden.T + FAINT * sample.n * np.eye(len(hidden))
        outer = np.linalg.solve(gram, hidden @ r)
        return outer, r - outer @ hidden

    def trained(weights: Array) -> tuple[Array, Array]:
        """Improve all the units together by Levenberg–Marquardt steps."""
        (outer, left), damping, count = fit(weights), 1e-3, len(weights)
        for _ in range(MAX_STEPS):
            scale = np.r_[np.ones(count), np.repeat(outer, len(x))]
            jacobian = net(_linearised(weights, x)) * scale[:, None]
            gram = jacobian @ jacobian.T + damping * sample.n * np.eye(len(jacobian))
            moved = weights + np.linalg.solve(gram, jacobian @ left)[count:].reshape(count, -1)
            trial = fit(moved)
            gain = dof * (1 - trial[1] @ trial[1] / (left @ left + 1e-300))
            if gain > 0:
                weights, (outer, left) = moved, trial
            if 0 < gain < 1:
                break
            damping = max(damping * (0.3 if gain > 0 else 10), FAINT)
        return weights, left

    weights, left = np.empty((0, len(x))), r
    for count in range(1, min(MAX_UNITS, int(dof / ROWS_PER_PARAMETER / (len(x) + 1))) + 1):
        # Directions to rows of the data, unlike random ones, turn as the columns do.
        rows = x[1:, np.roll(sample.shuffled, -count * STARTS)[:STARTS]].T
        rows = STEEPNESS * rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
        starts = np.vstack([np.column_stack([np.full(len(rows), s), rows]) for s in SHIFTS])
        hidden = net(np.tanh(starts @ x))
        gains = (hidden @ left) ** 2 / (np.einsum("ij,ij->i", hidden, hidden) + 1e-6 * sample.n)
        more, rest = trained(np.vstack([weights, starts[gains.round(6).argmax()]]))
        if dof * (left @ left - rest @ rest) <= (2 * len(x) + 4) * (rest @ rest):
            break
        weights, left = more, rest
    if not len(weights):
        return None
    functions = net(_linearised(weights, x))
    spread, axes = np.linalg.eigh(functions @ functions.T / sample.n)
    mixing = axes[:, spread > FAINT].T
    q = orthonormal(mixing @ functions, sample.n)
    believed = len(q) and robust_chi2(sample, known, r, q) > 2 * len(q)
    return Units(inputs, weights, mixing) if believed else None
