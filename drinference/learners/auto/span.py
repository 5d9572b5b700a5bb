"""The span of the functions chosen so far, and what it leaves of other functions."""

import numpy as np
from scipy.linalg import lapack

from ...design import Array
from ..smoothers.sample import TuningSample
from ..smoothers.solve import whitening

NEW_DIRECTION = 1e-7  # the least share of a function's sum of squares that counts as new


class Span:
    """Clean functions on the sample, and the `mixing` that would make them orthonormal."""

    def __init__(self, sample: TuningSample, functions: Array, room: int) -> None:
        self.sample = sample
        self._store = np.empty((len(functions) + room, sample.n))
        self.functions = self._store[: len(functions)]
        self.functions[:] = functions
        self.mixing = whitening(self.gram(), sample.n)

    @property
    def room(self) -> int:
        return len(self._store) - len(self.functions)

    @property
    def dof(self) -> int:
        return max(self.sample.dof - len(self.mixing), 1)

    def gram(self) -> Array:
        def on_stretch(rows: slice) -> tuple[Array]:
            return (self.functions[:, rows] @ self.functions[:, rows].T,)

        return self.sample.summed(on_stretch, len(self.functions) ** 2)[0]

    def residuals(self, clean: Array) -> Array:
        return clean - clean @ self.functions.T @ self.mixing.T @ self.mixing @ self.functions

    def keep(self, rows: Array, replaced: dict[int, Array]) -> None:
        """Keep some functions, in rising order, after replacing those that start at some rows."""
        for row, functions in replaced.items():
            self.functions[row : row + len(functions)] = functions
        for new, old in enumerate(rows):
            self._store[new] = self._store[old]
        self.functions = self._store[: len(rows)]
        self.mixing = whitening(self.gram(), self.sample.n)

    def append(self, clean: Array, mixing: Array) -> None:
        """Add functions. `mixing` makes the new orthonormal directions from the old and the new."""
        self._store[len(self.functions) :][: len(clean)] = clean
        self.functions = self._store[: mixing.shape[1]]
        wider = np.zeros((len(self.mixing), mixing.shape[1]))
        wider[:, : self.mixing.shape[1]] = self.mixing
        self.mixing = np.vstack([wider, mixing])


class Net:
    """Some functions, as they would be if cleaned and taken net of a span."""

    def __init__(self, span: Span, functions: Array) -> None:
        self.span, self.functions, sample = span, functions, span.sample

        def on_stretch(rows: slice) -> tuple[Array, ...]:
            f = functions[:, rows] * sample.root_w[rows] if sample.weighted else functions[:, rows]
            sums = sample.within.sums(functions[:, rows].T, rows) if sample.within else np.zeros(0)
            return f @ f.T, f @ span.functions[:, rows].T, sums

        work = len(functions) * (len(functions) + len(span.functions))
        gram, cross, sums = sample.summed(on_stretch, work)
        self.sizes = gram.diagonal() + 1e-6 * sample.n
        self.overlap = cross @ span.mixing.T
        self.gram = gram - self.overlap @ self.overlap.T
        if sample.within:
            self.gram -= sums.T @ sample.within.solve(sums)

    def products(self, r: Array) -> Array:
        """Return the products with some residuals of the span, (functions, targets)."""
        return self.functions @ (r * self.span.sample.root_w).T

    def combined(self, mixing: Array, own: Array | slice = slice(None)) -> Array:
        """Return combinations of the functions, or of those at `own`, on the rows."""
        span = self.span
        mixed = span.sample.clean(mixing @ self.functions[own])
        mixed -= mixing @ self.overlap[own] @ span.mixing @ span.functions
        return mixed

    def directions(self, own: Array) -> Array:
        """Return the orthonormal combinations of some functions that are new to the span."""
        spread, axes, _ = lapack.dsyevd(self.gram[own[:, None], own])
        new = spread > NEW_DIRECTION * self.sizes[own].max()
        return (axes[:, new] / np.sqrt(spread[new])).T

    def take(self, mixing: Array, own: Array) -> Array:
        """Add some functions to the span. Return all the functions' products with its `mixing`."""
        span, shared = self.span, self.gram[:, own] @ mixing.T
        old = -mixing @ self.overlap[own] @ span.mixing
        span.append(span.sample.clean(self.functions[own]), np.hstack([old, mixing]))
        self.overlap = np.hstack([self.overlap, shared])
        self.gram -= shared @ shared.T
        return shared
