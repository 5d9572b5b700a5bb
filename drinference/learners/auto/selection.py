"""Forward selection of curves, steps, kinks and products, for all the targets at once.

A term's gain is the sum of its χ² in the whitened targets. So a term that is faint in both the
treatment and the outcome, which is the kind that confounds, is found sooner than in either alone.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from scipy.linalg import lapack

from ...design import Array
from ..smoothers.bases import Basis, stacked
from .knots import moved_steps
from .noise import Noise
from .proposals import KNOT_COST, Candidate, Proposer
from .span import NEW_DIRECTION, Net, Span
from .terms import Product, Shape, Terms, evaluate, is_line, parts, width

# The passes cost the square of the functions for each row, so past 45,000 rows there are fewer.
MOST_FUNCTIONS, FEWER_FUNCTIONS, CELLS, ROWS_PER_FUNCTION = 200, 150, 9e6, 6
# In χ², for each function, beyond the 1 that noise gains in each target. At 1 the search takes
# much noise, and at 2 it misses parts of a decision tree.
PRICE = 1.5


class Selection:
    """The terms that the targets need beyond `base`.

    The targets and their residuals r are kept whitened, each net of those before it.
    """

    def __init__(
        self, propose: Proposer, base: Sequence[Basis], targets: Array, most: int | None = None
    ) -> None:
        self.propose, self.sample, self.targets = propose, propose.sample, targets
        self.base = self.sample.clean(stacked(base, self.sample.z))
        most = most or int(np.clip(CELLS / self.sample.n_all, FEWER_FUNCTIONS, MOST_FUNCTIONS))
        room = min(self.sample.dof // ROWS_PER_FUNCTION, most)
        self.model = Span(self.sample, self.base, room)
        self.terms: list[Product] = []
        self.rows: dict[Product, Array] = {}  # where the model has each part of a term
        self.gains: list[tuple[Product, Array]] = []  # each step's χ² beyond noise, by target
        self.indices = np.empty((0, len(propose.x)))
        self._known: dict[Shape, Array] = {}
        self._new: list[Product] = []
        self._parts_of = cache(parts)
        self._whiten(self.model.residuals(targets))

    @property
    def basis(self) -> Terms:
        return Terms(tuple(self.rows), self.indices)

    def _parts(self, terms: Iterable[Product]) -> tuple[Product, ...]:
        every = dict.fromkeys(part for term in terms for part in self._parts_of(term))
        return tuple(part for part in every if not (self.propose.has_lines and is_line(part)))

    def _whiten(self, r: Array) -> None:
        """Make the residuals uncorrelated and of variance 1, unless they are only rounding."""
        floor = 1e-10 * np.diag((self.targets**2).mean(axis=1) + 1e-100)
        whitening = np.linalg.inv(np.linalg.cholesky(r @ r.T / self.model.dof + floor))
        self.r, self.targets = whitening @ r, whitening @ self.targets

    def _price(self, functions: int) -> float:
        return functions * (len(self.r) + PRICE)

    def add_indices(self, weights: Array) -> None:
        if len(weights):
            self.indices = weights
            self.propose.extend(weights @ self.propose.x)

    def grow(self, rounds: int, interacting: int, surfaces: bool = True) -> None:
        """Add terms for some rounds, or until a round finds none."""
        for _ in range(rounds):
            before = len(self.terms)
            self._add(self.propose(self.r, self.terms, self._new, interacting, surfaces))
            self._new = self.terms[before:]
            used = {shape for part in self.rows for shape in part}
            self._known = {shape: f for shape, f in self._known.items() if shape in used}
            if not self._new:
                return

    def _add(self, candidates: list[Candidate]) -> None:
        """Add candidates, best first, while they gain more than they cost."""
        offered: dict[tuple[Product, ...], Candidate] = {}
        for candidate in candidates:
            truncated = tuple(
                part for part in self._parts(candidate.terms) if part not in self.rows
            )
            if 0 < sum(map(width, truncated)) <= self.model.room:
                offered.setdefault(truncated, candidate)
        if not offered:
            return
        every = list(dict.fromkeys(part for some in offered for part in some))
        places, pool = _places(every), Net(self.model, evaluate(every, self.propose.x, self._known))
        r, products, noise = self.r, pool.products(self.r), Noise(self.model, self.r)
        variance, entries = np.ones(len(r)), list(offered.items())

        def appraise(i: int) -> tuple[float, float, list[Product], Array, Array]:
            new = [part for part in entries[i][0] if part not in self.rows]
            own = np.concatenate([places[part] for part in new or entries[i][0]])
            mixing = pool.directions(own)
            gain = ((mixing @ products[own]) ** 2 / variance).sum()
            cost = self._price(len(mixing)) + entries[i][1].search
            # Rounded, so that rounding error cannot choose between equals.
            return round(gain - cost, 4), cost, new, own, mixing

        # Gains mostly fall as terms are added, so only the leader needs appraising again.
        queue = [(-appraise(i)[0], i) for i in range(len(entries))]
        heapq.heapify(queue)
        while queue and queue[0][0] < 0:
            i = heapq.heappop(queue)[1]
            net, cost, new, own, mixing = appraise(i)
            if queue and -net > queue[0][0]:
                heapq.heappush(queue, (-net, i))
            elif net > 0 and len(own) <= self.model.room:
                q, coefficients = pool.combined(mixing, own), mixing @ products[own]
                if (chi2 := noise.chi2(q, r)).sum() > cost:
                    luck = len(q) + (2 * len(q)) ** 0.5
                    self.gains.append((entries[i][1].terms[-1], np.maximum(chi2 - luck, 0)))
                    self.terms += [term for term in entries[i][1].terms if term not in self.terms]
                    self.rows |= _places(new, len(self.model.functions))
                    products -= pool.take(mixing, own) @ coefficients
                    r = r - coefficients.T @ q
                    variance = np.maximum((r * r).sum(axis=1) / self.model.dof, 1e-3)
        self._whiten(r)

    def settle(self) -> None:
        """Drop the terms that later ones have made needless, and put each step in its place."""
        if not self.terms:
            return
        gram = self.model.gram()
        scale = np.sqrt(gram.diagonal() + 1e-6 * self.sample.n)
        products = self.targets @ self.model.functions.T / scale
        beta = self._prune(gram / np.outer(scale, scale), products, self.rows) / scale
        needed = set(self._parts(self.terms))
        kept = {part: rows for part, rows in self.rows.items() if part in needed}
        coefficients = {part: beta[:, rows] for part, rows in kept.items()}
        knots = moved_steps(self.propose, coefficients, self.r, self._known)

        def moved(term: Product) -> Product:
            return tuple(s._replace(knot=knots.get(s._replace(side=0), s.knot)) for s in term)

        self._new = [moved(term) for term in self._new if term in self.terms]
        self.terms = list(dict.fromkeys(map(moved, self.terms)))
        replaced = {
            rows[0]: self.sample.clean(evaluate([moved(part)], self.propose.x, self._known))
            for part, rows in kept.items()
            if moved(part) != part
        }
        # Two steps may have met. Then the first stands for both.
        kept = {moved(part): rows for part, rows in reversed(kept.items())}
        kept = dict(sorted(kept.items(), key=lambda entry: entry[1][0]))
        self.model.keep(np.concatenate([range(len(self.base)), *kept.values()]), replaced)
        self.rows = _places(kept, len(self.base))
        self._whiten(self.model.residuals(self.targets))

    def _prune(self, gram: Array, products: Array, rows: dict[Product, Array]) -> Array:
        """Drop terms, the weakest first, and return the coefficients that are left."""
        # A slight ridge stands in for a choice among functions that overlap.
        factor = np.linalg.cholesky(gram + NEW_DIRECTION / 100 * np.eye(len(gram)))
        # In orthonormal coordinates, each coefficient is the fit's product with a row of `dual`.
        dual = lapack.dtrtri(factor.T)[0]
        fit, own_parts = products @ dual, {term: self._parts([term]) for term in self.terms}
        users = Counter(part for some in own_parts.values() for part in some)

        def worth(term: Product) -> tuple[float, Array]:
            alone = [i for part in own_parts[term] if users[part] == 1 for i in rows[part]]
            _, errors, own = np.linalg.svd(dual[alone], full_matrices=False)
            knots = sum(KNOT_COST.get(shape.kind, 0) for shape in term if not shape.side)
            cost = self._price(np.sum(errors**2 < 1 / NEW_DIRECTION)) + knots / 2 + 1
            return round(np.sum((fit @ own.T) ** 2) - cost, 3), own

        for term in sorted(self.terms, key=lambda term: worth(term)[0]):
            net, own = worth(term)
            if net <= 0:
                dual -= dual @ own.T @ own
                users.subtract(own_parts[term])
                self.terms.remove(term)
        return fit @ dual.T


def _places(some: Iterable[Product], start: int = 0) -> dict[Product, Array]:
    """Number the functions of some parts in turn."""
    places = {}
    for part in some:
        places[part] = np.arange(start, start + width(part))
        start += width(part)
    return places
