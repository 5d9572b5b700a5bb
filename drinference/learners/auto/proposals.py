"""Which terms are worth an exact test in one round of forward selection."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from ...design import Array
from ...numerics.splines import Splines, distinct
from ..smoothers.sample import TuningSample
from .scan import BINS, Bins, Gains
from .terms import Product, Shape, boxes_of, evaluate, parts, with_lower_terms

# What a search over knots can gain from noise alone, in χ².
KNOT_COST = {"step": 8.0, "kink": 5.0}
PER_LOG_COUNT = 2.5  # and over columns. With 2, the "sparse" design takes too many idle ones
MOST_LINES, MOST_CURVES, MOST_PAIRS, MOST_PARENTS, MOST_PRODUCTS = 40, 8, 12, 16, 6
MOST_ACTIVE = 30  # the variables that may interact
PAIR_BUDGET = 1e10  # multiplications for one screen of all pairs of columns
WAVES = np.cos(np.pi * np.arange(2, 18)[:, None] * (np.arange(BINS) + 0.5) / BINS) * np.sqrt(
    2 / BINS
)


class Candidate(NamedTuple):
    terms: tuple[Product, ...]
    search: float  # the χ² that it must gain beyond the price of its functions, for being sought


class Proposer:
    """Screens residuals. Its gains are rough, so its bars are lower than those of the test."""

    def __init__(self, sample: TuningSample, has_lines: bool) -> None:
        self.sample, self.has_lines = sample, has_lines
        self.shapeable = shapeable = sample.shapeable
        self.x = x = sample.z[: sample.columns.p]
        self.bins = bins = Bins.of(x, sample.w)
        self.distinct = sample.distinct[: len(x)]
        self.curvable = shapeable & [len(values) > 2 for values in self.distinct]
        self.per_column = PER_LOG_COUNT * np.log(max(shapeable.sum(), 2))
        self._dummies = bins.dummies(range(len(x)))
        self._splines: dict[tuple[int, int], Shape] = {}
        self._active: list[int] = []  # the variables that `_prepare` last saw

    def extend(self, x: Array) -> None:
        self.bins = self.bins.joined(Bins.of(x, self.sample.w))
        self.x = self.bins.x
        self.distinct += [distinct(row) for row in x]
        self.shapeable = np.r_[self.shapeable, [True] * len(x)]
        self.curvable = np.r_[self.curvable, [True] * len(x)]
        self._dummies = self.bins.dummies(range(len(self.x)))

    def __call__(
        self,
        residuals: Array,
        terms: list[Product],
        newest: list[Product],
        interacting: int,
        surfaces: bool,
    ) -> list[Candidate]:
        """Propose terms, given whitened residuals, (targets, n), and the terms chosen so far.

        Only the first `interacting` variables may enter products, and splines only with `surfaces`.
        """
        sample, count = self.sample, len(residuals)
        # Fixed effects take this share from a term's sum of squares, which the scans cannot see.
        r = (residuals * (sample.root_w * np.sqrt(sample.n / sample.dof))).astype(np.float32)
        sums = (self._dummies @ r.T).T.reshape(count, -1, BINS).astype(float)
        gains, rest = self._main_gains(sums, terms)
        waves = (((rest @ WAVES.T) ** 2).sum(axis=0) - count - 1).cumsum(axis=1)
        knots = np.maximum(gains.step - 6, gains.kink - 2) - (count - 1)
        curved = np.where(self.curvable, np.maximum(knots, waves.max(axis=1)), -np.inf)

        found: list[Candidate] = []
        if not self.has_lines:
            search = 2 * np.log(len(curved))
            for j in best(gains.line - (count - 1), MOST_LINES, above=search / 2):
                found.append(Candidate(((Shape(j, "line"),),), search))
        for j in best(curved, MOST_CURVES, above=self.per_column - 2):
            found += self._curves(j, gains, int(np.argmax(waves[j] >= 0.8 * waves[j].max())), terms)
        if not interacting:
            return found

        used = [shape.variable for term in terms for shape in term]
        if self.shapeable.sum() > MOST_ACTIVE:
            used += self._hidden_pairs(r)
        interest = np.maximum(gains.line, curved) + 1e6 * np.isin(range(len(curved)), used)
        active = sorted(
            best(np.where(self.shapeable, interest, -np.inf)[:interacting], MOST_ACTIVE)
        )
        if len(active) > 1:
            self._prepare(active)
            pairs = self._pairs(r, active)
            found += (self._surface(pair, (1, 1)) for pair in pairs)
            found += self._surfaces(pairs, terms) if surfaces else ()
            found += self._products(r, active, terms, pairs[:2])
            found += self._finer(newest)
        return found

    def _main_gains(self, sums: Array, terms: list[Product]) -> tuple[Gains, Array]:
        """Scan each variable net of the bends that the model already gives it."""
        bins = self.bins
        shapes: dict[int, list[Array]] = {}
        for shape in (term[0] for term in terms if len(term) == 1 and term[0].kind != "line"):
            shapes.setdefault(shape.variable, []).append(
                evaluate(parts((shape,)), bins.centres, {})
            )
        gains, rest = bins.scan(slice(None), sums, bins.mass)
        if not shapes:
            return gains, rest
        most = max(sum(map(len, blocks)) for blocks in shapes.values())
        fitted = np.zeros((len(shapes), most, BINS))
        for row, (j, blocks) in zip(fitted, shapes.items()):
            root = np.sqrt(bins.mass[j])
            lines = np.linalg.qr(np.column_stack([root, root * bins.centres[j]]))[0]
            bends = np.vstack(blocks) * root
            _, sizes, directions = np.linalg.svd(
                bends - bends @ lines @ lines.T, full_matrices=False
            )
            directions = directions[sizes > 1e-6 * np.linalg.norm(root)]
            row[: len(directions)] = directions / np.where(root > 0, root, np.inf)
        bent = list(shapes)
        again, rest[:, bent] = bins.scan(bent, sums[:, bent], bins.mass[bent], fitted)
        for whole, part in zip(gains, again):
            whole[bent] = part
        return gains, rest

    def _spline(self, j: int, df: int) -> Shape:
        """Return a spline whose knots are among the variable's values. Doubling df nests them."""
        if df == 1 or not self.curvable[j]:
            return Shape(j, "line")
        if (j, df) not in self._splines:
            values, coarser = self.distinct[j], self._spline(j, df // 2)
            middle = (len(values) - 1) / 2
            # Rounded both ways at a tie, so that a negated variable has the mirrored knots.
            places = np.linspace(0, 2 * middle, df + 1)
            knots = values[np.unique(np.r_[places + 0.5, np.ceil(places - 0.5)].astype(int))]
            new = ~np.isin(knots, coarser.splines.knots if coarser.splines else knots[[0, -1]])
            finer = Shape(j, "spline", df, 0, Splines(knots, only=new), coarser)
            self._splines[j, df] = finer if new.any() else coarser
        return self._splines[j, df]

    def _knotted(self, j: int, gains: Gains, at: int | tuple[int, int]) -> Iterator[Shape]:
        if self.curvable[j] and gains.step[at] > 0:
            yield Shape(j, "step", float(self.bins.edges[j, gains.step_bin[at]]))
        if self.curvable[j] and gains.kink[at] > 0:
            yield Shape(j, "kink", float(self.bins.centres[j, gains.kink_bin[at]]))

    def _curves(
        self, j: int, gains: Gains, waves: int, terms: list[Product]
    ) -> Iterator[Candidate]:
        own = [term[0] for term in terms if len(term) == 1 and term[0].variable == j]
        have = max((shape.knot for shape in own if shape.splines), default=0)
        enough = max(8, 2 * have, 2 * waves)
        splines = [self._spline(j, df) for df in (2, 4, 8, 16, 32) if have < df <= enough]
        for shape in [Shape(j, "square"), *splines, *self._knotted(j, gains, j)]:
            yield Candidate(
                with_lower_terms([shape]), self.per_column + KNOT_COST.get(shape.kind, 1)
            )

    def _hidden_pairs(self, r: Array) -> list[int]:
        """Return variables whose product stands out among all pairs, though neither shows alone."""
        p = len(self.shapeable)
        rows = self.sample.shuffled[: int(PAIR_BUDGET / p**2 / len(r))]
        ranks = self.bins.ranks[:, rows] * self.shapeable[:, None]
        spread = (ranks**2).mean(axis=1)
        chi2 = sum(((ranks * each) @ ranks.T) ** 2 / (each @ each + 1e-9) for each in r[:, rows])
        chi2 = np.triu(chi2 / (np.outer(spread, spread) + 1e-9), 1)
        strong = np.flatnonzero(chi2 > 2 * self.per_column + 5 + len(r))
        return [j for i in strong[best(chi2.flat[strong], MOST_PRODUCTS)] for j in divmod(i, p)]

    def _prepare(self, active: list[int]) -> None:
        if active != self._active:
            ranks = self.bins.ranks[active]
            squares = ranks**2 - (ranks**2).mean(axis=1, keepdims=True)
            self._f = np.vstack([ranks, squares * self.curvable[active, None]])
            size = self._f**2 * self.sample.root_w.astype(np.float32)
            self._size = size @ size.T + 1e-20
            self._active, self._active_dummies = active, self.bins.dummies(active)

    def _pairs(self, r: Array, active: list[int]) -> list[tuple[int, int]]:
        """Rank pairs by what products of their ranks and squared ranks would gain."""
        chi2 = sum(((self._f * each) @ self._f.T) ** 2 for each in r) / self._size - len(r)
        chi2 = chi2.reshape(2, len(active), 2, -1)
        score = np.maximum(chi2[0, :, 0] + 1, chi2.sum(axis=(0, 2)) - 2)
        score[np.tril_indices(len(active))] = -np.inf
        ranked = best(score.ravel(), MOST_PAIRS, above=max(2 * np.log(len(active)), 3))
        return [(active[i // len(active)], active[i % len(active)]) for i in ranked]

    def _surfaces(self, pairs: list[tuple[int, int]], terms: list[Product]) -> Iterator[Candidate]:
        sized = [(pair, size) for pair in pairs[:2] for size in [(2, 2), (1, 4), (4, 1), (4, 4)]]
        # A wavy surface can hide from the screen of pairs, but it bends both of its columns.
        bent = list(dict.fromkeys(t[0].variable for t in terms if len(t) == 1 and t[0].splines))
        if len(bent) > 1:
            sized.append(((bent[0], bent[1]), (4, 4)))
        return (self._surface(pair, size) for pair, size in sized)

    def _surface(self, pair: tuple[int, int], size: tuple[int, int]) -> Candidate:
        return Candidate(with_lower_terms(map(self._spline, pair, size)), 2 * self.per_column)

    def _finer(self, terms: list[Product]) -> Iterator[Candidate]:
        """Propose each product again, with one of its lines or splines made more flexible."""
        for term in (term for term in terms if len(term) > 1):
            for old in term:
                if self.curvable[old.variable] and old.kind in ("line", "spline") and old.knot < 16:
                    new = self._spline(old.variable, int(2 * old.knot) or 4)
                    if prod(max(s.knot, 1) if s.splines else 1 for s in term) <= 16:
                        shapes = [new if shape == old else shape for shape in term]
                        yield Candidate(with_lower_terms(shapes), self.per_column)

    def _products(
        self, r: Array, active: list[int], terms: list[Product], pairs: list[tuple[int, int]]
    ) -> Iterator[Candidate]:
        """Propose a chosen term, a box, or half of a good pair, times a shape of something else."""
        parents: list[Product] = []
        for j in (j for pair in pairs for j in pair):
            parents.append((Shape(j, "line"),))
            if self.curvable[j]:
                parents.append((Shape(j, "step", 1e-4),))  # at the mean, but past any tie
        for term in reversed(terms):
            if not any(shape.splines for shape in term):
                parents += [term] * (len(term) < 3) + [(s._replace(side=0),) for s in term]
        boxes = [box for term in reversed(terms) if len(term) < 4 for box in boxes_of(term)]
        parents = [p for p in dict.fromkeys(parents) if not any(s.side for s in p)][:MOST_PARENTS]
        plain = len(parents)
        parents += list(dict.fromkeys(boxes))[:MOST_PARENTS]
        if not parents:
            return
        values = evaluate(parents, self.x, {}).astype(np.float32)
        values[:plain] -= values[:plain].mean(axis=1, keepdims=True)
        values = np.ascontiguousarray(values.T)
        factors = *r[..., None], values * self.sample.w.astype(np.float32)[:, None]
        binned = np.array([self._active_dummies @ (values * each) for each in factors], dtype=float)
        binned = binned.swapaxes(1, 2).reshape(-1, len(parents), len(active), BINS)
        gains = self.bins.scan(active, binned[:-1], binned[-1])[0]
        knots = np.maximum(gains.step - KNOT_COST["step"], gains.kink - KNOT_COST["kink"])
        score = gains.line + np.maximum(knots - (len(r) - 1), 0) - (len(r) - 1)
        for row, parent in zip(score, parents):
            row[np.isin(active, [shape.variable for shape in parent])] = -np.inf
        search = self.per_column + 2 * np.log(len(parents))
        known = {shape._replace(side=0) for term in terms for shape in term}
        for i in best(score.ravel(), MOST_PRODUCTS, above=search):
            at = divmod(i, len(active))
            j, parent = active[at[1]], parents[at[0]]
            reused = [shape for shape in known if shape.variable == j and shape.kind in KNOT_COST]
            for shape in [Shape(j, "line"), *sorted(reused), *self._knotted(j, gains, at)]:
                unsided = (s._replace(side=0) for s in (*parent, shape))
                cost = sum(KNOT_COST.get(s.kind, 0) for s in unsided if s not in known)
                yield Candidate(with_lower_terms([*parent, shape]), search + cost)


def best(scores: Array, count: int, above: float = -np.inf) -> list[int]:
    """Return the positions of the highest scores, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > above].tolist()
