"""Forward selection of curves, steps, kinks and products, refitted without shrinkage.

Shrinkage would bias ĝ and m̂ the same way, so that their errors would not cancel.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from ...design import Array
from ..smoothers.bases import Basis, stacked
from ..smoothers.solve import least_squares, orthonormal
from .noise import robust_chi2
from .pool import Pool
from .proposals import KNOT_COST, Candidate, Proposer
from .scan import MIN_ROWS
from .terms import Product, Shape, evaluate

MAX_ROUNDS = 12
MAX_FUNCTIONS = 400


class Selection:
    """The terms that y needs beyond `base`. `gains` has what each is worth, in χ²."""

    def __init__(
        self,
        propose: Proposer,
        base: Sequence[Basis],
        y: Array,
        has_lines: bool,
        only_steps: bool = False,
    ) -> None:
        self.sample = sample = propose.sample
        self.y, self.order, self.has_lines = y, propose.bins.order, has_lines
        self.base = sample.clean(stacked(base, sample.z))
        self.terms: list[Product] = []
        self._known: dict[Shape, Array] = {}
        self._refit()
        self.room = len(self.q) + min(sample.dof // 5, MAX_FUNCTIONS)
        seen = 0
        for _ in range(MAX_ROUNDS):
            if self.rss < 1e-12 * sample.n:
                break
            residuals, newest, seen = (
                self.r / np.sqrt(self.noise),
                self.terms[seen:],
                len(self.terms),
            )
            if not self._add(propose(residuals, self.terms, newest, has_lines, only_steps)):
                break
            self._move_knots()
            self._known = {s: self._known[s] for t in self.terms for s in t if s in self._known}
        self.gains = self._prune()

    @property
    def rss(self) -> float:
        return float(self.r @ self.r)

    @property
    def noise(self) -> float:
        return max(self.rss / max(self.sample.dof - len(self.q), 1), 1e-14)

    def _blocks(self, terms: Sequence[Product]) -> list[Array]:
        return [evaluate(term, self.sample.z, self._known) for term in terms]

    def _matrix(self) -> tuple[Array, Array]:
        """Return the model's functions with y below them, and the term of each: -1 for the base."""
        blocks = self._blocks(self.terms)
        owner = np.repeat(range(-1, len(blocks)), [len(self.base), *map(len, blocks)])
        chosen = [self.sample.clean(np.vstack(blocks))] if blocks else []
        return np.vstack([self.base, *chosen, self.y]), owner

    def _refit(self) -> None:
        """Set q, an orthonormal basis of the model, and the residuals r."""
        self.q = orthonormal(self._matrix()[0][:-1], self.sample.n)
        self.r = self.y - (self.q @ self.y) @ self.q

    def _add(self, candidates: list[Candidate]) -> bool:
        """Add candidates, best first, while they gain more than they cost. Say if any was."""
        before = len(self.terms)
        fresh: dict[tuple[Product, ...], float] = {}
        for terms, search in candidates:
            if new := tuple(term for term in terms if term not in self.terms):
                fresh.setdefault(new, search)
        if not fresh:
            return False
        offered = list(fresh)
        pool = Pool(self.sample, list(map(self._beyond_base, offered)), self._known, self.q, self.r)

        def net_gain(i: int) -> tuple[float, float, Array]:
            gain, mixing = pool.appraise(i)
            cost = 2 * len(mixing) + fresh[offered[i]]
            # Rounded, so that rounding error cannot choose between equals.
            return round(gain - cost * noise, 6), cost, mixing

        # Gains mostly fall as terms are added, so only the leader needs appraising again.
        noise = self.noise
        queue = [(-net_gain(i)[0], i) for i in range(len(fresh))]
        heapq.heapify(queue)
        while queue and queue[0][0] < 0:
            i = heapq.heappop(queue)[1]
            net, cost, mixing = net_gain(i)
            if queue and -net > queue[0][0]:
                heapq.heappush(queue, (-net, i))
            elif net > 0 and len(self.q) + len(mixing) <= self.room:
                q = pool.directions(i, mixing)
                if robust_chi2(self.sample, self.q, self.r, q) > cost:
                    pool.take(q)
                    self.terms += [term for term in offered[i] if term not in self.terms]
                    self.q, self.r = pool.q, pool.r
                    noise = self.noise
        return len(self.terms) > before

    def _beyond_base(self, terms: tuple[Product, ...]) -> tuple[Product, ...]:
        """Leave out the lines that the base has, which saves the time to test them."""
        rest = tuple(term for term in terms if len(term) > 1 or term[0].kind != "line")
        return rest if self.has_lines and rest else terms

    def gain_of(self, terms: Sequence[Product]) -> float:
        """Return the χ² that some of the terms add to the others, less 2 a degree of freedom."""
        if not terms:
            return 0.0
        kept = [-1, *(i for i, term in enumerate(self.terms) if term not in terms)]
        matrix, owner = self._matrix()
        gram, rows = matrix @ matrix.T, np.r_[np.isin(owner, kept), True]
        _, rss, rank = least_squares(gram, self.sample.n)
        _, rss_without, rank_without = least_squares(gram[np.ix_(rows, rows)], self.sample.n)
        return (rss_without - rss) / self.noise - 2 * (rank - rank_without)

    def _move_knots(self) -> None:
        """Move each step and kink from its bin to its best place, the coefficients held fixed."""
        shapes = (shape._replace(side=0) for term in self.terms for shape in term)
        knotted = [shape for shape in dict.fromkeys(shapes) if shape.kind in KNOT_COST]
        if not knotted:
            return
        matrix, owner = self._matrix()
        beta = least_squares(matrix @ matrix.T, self.sample.n)[0]
        moved = {}
        for shape in knotted:
            # The model is multiplier · shape, plus terms without the shape.
            multiplier = np.zeros(self.sample.n)
            for i, term in enumerate(self.terms):
                for own in (own for own in term if own._replace(side=0) == shape):
                    others = self._blocks([tuple(other for other in term if other != own)])[0]
                    multiplier += (own.side / 2 or 1) * beta[owner == i] @ others
            place = self._place_step if shape.kind == "step" else self._place_kink
            moved[shape] = place(shape, multiplier)
        if all(shape.knot == knot for shape, knot in moved.items()):
            return
        state, rss = (self.terms, self.q, self.r), self.rss
        terms = (
            tuple(s._replace(knot=moved.get(s._replace(side=0), s.knot)) for s in term)
            for term in self.terms
        )
        self.terms = list(dict.fromkeys(terms))
        self._refit()
        if self.rss > rss:
            self.terms, self.q, self.r = state

    def _place_step(self, shape: Shape, multiplier: Array) -> float:
        sample, order = self.sample, self.order[shape.column]
        x = sample.z[shape.column, order]
        jump, r = (2 * multiplier * sample.root_w)[order], self.r[order]
        above = x > shape.knot
        # The rise in the sum of squares if a row is put below the cut, and not above it.
        rise = 2 * jump * r + np.where(above, 1, -1) * jump**2 * sample.dof / sample.n
        loss = np.where(np.diff(x) > 1e-9, rise.cumsum()[:-1], np.inf)
        loss[: MIN_ROWS - 1] = loss[len(x) - MIN_ROWS :] = np.inf
        cut = int(loss.argmin())
        stays = loss[cut] >= rise[~above].sum() - 1e-9
        return shape.knot if stays else (x[cut] + x[cut + 1]) / 2

    def _place_kink(self, shape: Shape, multiplier: Array) -> float:
        x = self.sample.z[shape.column]
        slope = self.sample.clean(-multiplier * np.sign((x - shape.knot).round(9)))
        slope = slope - (self.q @ slope) @ self.q
        pull, size = slope @ self.r, slope @ slope + 1e-9
        if pull**2 < size * self.noise:  # a Gauss–Newton step would gain less than 1 in χ²
            return shape.knot
        inner = x[self.order[shape.column, [MIN_ROWS - 1, -MIN_ROWS]]]
        return float(np.clip(shape.knot + np.clip(pull / size, -0.3, 0.3), *inner))

    def _prune(self) -> dict[Product, float]:
        """Drop the terms that later ones have made needless, weakest first."""
        if not self.terms:
            return {}
        matrix, owner = self._matrix()
        gram, kept = matrix @ matrix.T, np.ones(len(matrix), dtype=bool)

        def fit(without: int) -> tuple[float, int]:
            rows = np.flatnonzero(kept & np.r_[owner != without, True])
            return least_squares(gram[np.ix_(rows, rows)], self.sample.n)[1:]

        def worth(i: int) -> tuple[float, float]:
            rss, rank = fit(without=i)
            gain = (rss - full[0]) / self.noise
            knots = sum(KNOT_COST.get(shape.kind, 0) for shape in self.terms[i] if not shape.side)
            return gain, round(gain - 2 * (full[1] - rank) - knots / 2 - 1, 4)

        full, gains, changed = fit(without=len(self.terms)), {}, False
        first = [worth(i) for i in range(len(self.terms))]
        for i in sorted(range(len(first)), key=lambda i: first[i][1]):
            gain, net = worth(i) if changed else first[i]
            if net > 0:
                gains[self.terms[i]] = gain
            else:
                kept[:-1] &= owner != i
                full, changed = fit(without=i), True
        self.terms = [term for term in self.terms if term in gains]
        return gains
