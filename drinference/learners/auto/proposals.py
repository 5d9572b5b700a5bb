"""Which terms are worth an exact test in one round of forward selection."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from ...design import Array
from ..smoothers.sample import TuningSample
from .scan import BINS, Bins, Gains
from .terms import Product, Shape, cells, evaluate, with_lower_terms

# What a search over knots can gain from noise alone, in χ².
KNOT_COST = {"step": 8.0, "kink": 5.0}
MOST_LINES, MOST_CURVES, MOST_PAIRS, MOST_PARENTS, MOST_PRODUCTS = 40, 8, 12, 16, 6
MOST_ACTIVE = 30  # the columns that may interact
PAIR_BUDGET = 1e10  # multiplications for one screen of all pairs of columns
WAVES = np.cos(np.pi * np.arange(2, 18)[:, None] * (np.arange(BINS) + 0.5) / BINS) * np.sqrt(
    2 / BINS
)


class Candidate(NamedTuple):
    terms: tuple[Product, ...]
    search: float  # the χ² that it must gain beyond 2 a degree of freedom, for having been sought


class Proposer:
    """Screens residuals. Its gains are rough, so its bars are lower than those of the test."""

    def __init__(self, sample: TuningSample, bins: Bins, shapeable: list[int]) -> None:
        self.sample, self.bins = sample, bins
        self.shapeable = np.isin(range(sample.columns.p), shapeable)
        self.curvable = self.shapeable & [len(v) > 2 for v in sample.distinct[: sample.columns.p]]
        self._active: list[int] = []  # the columns that `_pairs` last prepared
        self.per_column = 2 * np.log(max(len(shapeable), 2))

    def __call__(
        self,
        residuals: Array,
        terms: list[Product],
        newest: list[Product],
        has_lines: bool,
        only_steps: bool,
    ) -> list[Candidate]:
        """Propose terms, given cleaned residuals of unit variance and the terms chosen so far."""
        sample, bins = self.sample, self.bins
        # Fixed effects take this share from a term's sum of squares, which the scans cannot see.
        r = residuals * sample.root_w * np.sqrt(sample.n / sample.dof)
        sums = (bins.dummies @ r).reshape(-1, BINS)
        gains = self._main_gains(sums, terms)
        waves = ((gains.rest @ WAVES.T) ** 2 - 2).cumsum(axis=1)
        curved = np.max([gains.step - 6, gains.kink - 2, waves.max(axis=1)], axis=0)
        curved = np.where(self.curvable, curved, -np.inf)

        found: list[Candidate] = []
        if not has_lines:
            search = 2 * np.log(len(sums))
            for j in best(gains.line, MOST_LINES, above=search / 2):
                found.append(Candidate(((Shape(j, "line"),),), search))
        for j in best(curved, MOST_CURVES, above=self.per_column - 2):
            found += self._curves(j, gains, int(np.argmax(waves[j] >= 0.8 * waves[j].max())), terms)

        used = [shape.column for term in terms for shape in term]
        if self.shapeable.sum() > MOST_ACTIVE:
            used += self._hidden_pairs(r)
        interest = np.maximum(gains.line, curved) + 1e6 * np.isin(range(len(sums)), used)
        active = sorted(best(np.where(self.shapeable, interest, -np.inf), MOST_ACTIVE))
        if len(active) > 1:
            pairs = self._pairs(r, active)
            found += self._surfaces(pairs)
            found += self._products(r, active, terms, pairs[:2])
            found += self._finer(newest)
        return [c for c in found if not only_steps or all(map(self._is_rule, c.terms))]

    def _is_rule(self, term: Product) -> bool:
        # The line of a column with two values is a step too.
        return all(shape.kind == "step" or not self.curvable[shape.column] for shape in term)

    def _main_gains(self, sums: Array, terms: list[Product]) -> Gains:
        bins = self.bins
        gains = bins.scan(slice(None), sums, bins.mass)
        shapes: dict[int, list[Array]] = {}
        for shape in (term[0] for term in terms if len(term) == 1 and term[0].kind != "line"):
            shapes.setdefault(shape.column, []).append(shape(bins.centres))
        if not shapes:
            return gains
        # Columns that the model already bends are scanned again, net of those bends.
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
        for whole, part in zip(gains, bins.scan(bent, sums[bent], bins.mass[bent], fitted)):
            whole[bent] = part
        return gains

    def _spline(self, j: int, df: int) -> Shape:
        if not self.curvable[j]:
            return Shape(j, "line")
        df = min(df, len(self.sample.distinct[j]) - 1)
        return Shape(j, "spline", df, self.sample.curve(j, df))

    def _knotted(self, j: int, gains: Gains, at: int | tuple[int, int]) -> Iterator[Shape]:
        if self.curvable[j] and gains.step[at] > 0:
            yield Shape(j, "step", self.bins.edges[j, gains.step_bin[at]])
        if self.curvable[j] and gains.kink[at] > 0:
            yield Shape(j, "kink", self.bins.centres[j, gains.kink_bin[at]])

    def _curves(
        self, j: int, gains: Gains, waves: int, terms: list[Product]
    ) -> Iterator[Candidate]:
        own = [term[0] for term in terms if len(term) == 1 and term[0].column == j]
        have = max((shape.knot for shape in own if shape.curve), default=0)
        enough = max(8, 2 * have, 2 * waves)
        splines = [self._spline(j, df) for df in (2, 4, 8, 16, 32) if have < df <= enough]
        for shape in [Shape(j, "square"), *splines, *self._knotted(j, gains, j)]:
            yield Candidate(
                with_lower_terms([shape]), self.per_column + KNOT_COST.get(shape.kind, 1)
            )

    def _hidden_pairs(self, r: Array) -> list[int]:
        """Return columns whose product stands out among all pairs, though neither shows alone."""
        p = len(self.shapeable)
        rows = self.sample.shuffled[: int(PAIR_BUDGET / p**2)]
        ranks, r = self.bins.ranks[:, rows] * self.shapeable[:, None], r[rows].astype(np.float32)
        spread = (ranks**2).mean(axis=1)
        chi2 = np.triu((ranks * r) @ ranks.T, 1) ** 2 / (np.outer(spread, spread) * (r @ r) + 1e-9)
        strong = np.flatnonzero(chi2 > 2 * self.per_column + 6)
        return [j for i in strong[best(chi2.flat[strong], MOST_PRODUCTS)] for j in divmod(i, p)]

    def _pairs(self, r: Array, active: list[int]) -> list[tuple[int, int]]:
        """Rank pairs of columns by what products of their ranks and squared ranks would gain."""
        if active != self._active:
            ranks = self.bins.ranks[active].astype(float)
            squares = ranks**2 - (ranks**2).mean(axis=1, keepdims=True)
            self._active, self._f = (
                active,
                np.vstack([ranks, squares * self.curvable[active, None]]),
            )
            size = self._f**2 * self.sample.root_w
            self._size = size @ size.T + 1e-300
        chi2 = (((self._f * r) @ self._f.T) ** 2 / self._size).reshape(2, len(active), 2, -1)
        score = np.maximum(chi2[0, :, 0], chi2.sum(axis=(0, 2)) - 6)
        score[np.tril_indices(len(active))] = -np.inf
        ranked = best(score.ravel(), MOST_PAIRS, above=max(2 * np.log(len(active)), 3))
        return [(active[i // len(active)], active[i % len(active)]) for i in ranked]

    def _surfaces(self, pairs: list[tuple[int, int]]) -> Iterator[Candidate]:
        for rank, (j, k) in enumerate(pairs):
            sizes = [(1, 1), (2, 2), (1, 4), (4, 1), (4, 4)] if rank < 2 else [(1, 1)]
            for size in sizes:
                sides = zip((j, k), size)
                shapes = [self._spline(i, df) if df > 1 else Shape(i, "line") for i, df in sides]
                yield Candidate(with_lower_terms(shapes), 2 * self.per_column)

    def _finer(self, terms: list[Product]) -> Iterator[Candidate]:
        """Propose each product again, with one of its lines or splines made more flexible."""
        for term in (term for term in terms if len(term) > 1):
            for old in term:
                if self.curvable[old.column] and old.kind in ("line", "spline") and old.knot < 16:
                    new = self._spline(old.column, int(2 * old.knot) or 4)
                    if prod(max(s.knot, 1) if s.curve else 1 for s in term) <= 16:
                        shapes = [new if shape == old else shape for shape in term]
                        yield Candidate(with_lower_terms(shapes), self.per_column)

    def _products(
        self, r: Array, active: list[int], terms: list[Product], pairs: list[tuple[int, int]]
    ) -> Iterator[Candidate]:
        """Propose a chosen term, a box, or half of a good pair, times a shape of another column."""
        sample, bins = self.sample, self.bins
        parents: list[Product] = []
        for j in (j for pair in pairs for j in pair):
            parents.append((Shape(j, "line"),))
            if self.curvable[j]:
                parents.append((Shape(j, "step", 1e-7),))  # at the mean, but past any tie
        for term in reversed(terms):
            if not any(shape.curve for shape in term):
                parents += [term] * (len(term) < 3) + [(s._replace(side=0),) for s in term]
        boxes = [box for term in reversed(terms) if len(term) < 4 for box in cells(term)]
        parents = [p for p in dict.fromkeys(parents) if not any(s.side for s in p)][:MOST_PARENTS]
        plain = len(parents)
        parents += list(dict.fromkeys(boxes))[:MOST_PARENTS]
        if not parents:
            return
        values = np.vstack([evaluate(parent, sample.z, {}) for parent in parents])
        values[:plain] -= values[:plain].mean(axis=1, keepdims=True)
        dummies = bins.dummies if len(active) == len(bins.codes) else bins.dummies_of(active)
        binned = dummies @ np.vstack([values * r, values**2 * sample.w]).T
        gains = bins.scan(active, *binned.T.reshape(2, len(parents), len(active), BINS))
        score = gains.line + np.maximum(np.maximum(gains.step - 8, gains.kink - 5), 0)
        for row, parent in zip(score, parents):
            row[np.isin(active, [shape.column for shape in parent])] = -np.inf
        search = self.per_column + 2 * np.log(len(parents))
        known = {shape._replace(side=0) for term in terms for shape in term}
        for i in best(score.ravel(), MOST_PRODUCTS, above=search):
            at = divmod(i, len(active))
            j, parent = active[at[1]], parents[at[0]]
            reused = [shape for shape in known if shape.column == j and shape.kind in KNOT_COST]
            for shape in [Shape(j, "line"), *sorted(reused), *self._knotted(j, gains, at)]:
                unsided = (s._replace(side=0) for s in (*parent, shape))
                knots = sum(KNOT_COST.get(s.kind, 0) for s in unsided if s not in known)
                yield Candidate(with_lower_terms([*parent, shape]), search + knots)


def best(scores: Array, count: int, above: float = -np.inf) -> list[int]:
    """Return the positions of the highest scores, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > above].tolist()
