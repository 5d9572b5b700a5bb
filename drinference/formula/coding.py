"""From terms to named columns, coded as patsy codes them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from patsy import PatsyError, Treatment
from patsy.contrasts import code_contrast_matrix
from patsy.redundancy import pick_contrasts_for_term

from ..design import Array
from ..errors import DataError, FormulaError
from .sample import Labels, Sample
from .terms import Term
from .values import not_finite, shown

MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000

Block = tuple[Term, dict[str, bool]]  # a product, and for each factor whether it keeps all levels


class Part(NamedTuple):
    """One column of one expression: a numeric column, a level's dummy, or a contrast."""

    code: str
    suffix: str
    position: int
    contrast: tuple[float, ...] | None = None

    def compute(self, sample: Sample) -> Array:
        value = sample[self.code]
        if not isinstance(value, Labels):
            return value.values[:, self.position]
        if self.contrast is None:
            return value.codes == self.position
        return np.array(self.contrast)[value.codes]


class Recipe(NamedTuple):
    """One column of the design, which is the product of its parts."""

    term: Term
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        return ":".join(part.code + part.suffix for part in self.parts)

    def write(self, sample: Sample, out: Array) -> bool:
        """Fill `out` with the column, and return whether it varies by more than rounding."""
        out[:] = self.parts[0].compute(sample) if self.parts else 1
        for part in self.parts[1:]:
            with np.errstate(all="ignore"):
                out *= part.compute(sample)
        low, high = float(out.min()), float(out.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            raise not_finite(self.name, ~np.isfinite(out))
        return high - low > 1e-15 * max(high, -low)


def matrix(recipes: Sequence[Recipe], sample: Sample) -> Array:
    values = np.empty((sample.n, len(recipes)), order="F")
    for recipe, column in zip(recipes, values.T):
        recipe.write(sample, column)
    return values


def varying(recipes: Sequence[Recipe], sample: Sample) -> tuple[list[Recipe], Array]:
    """Return the columns that are not constant, with no second copy of them."""
    values = np.empty((sample.n, len(recipes)), order="F")
    kept: list[Recipe] = []
    for recipe in recipes:
        if recipe.write(sample, values[:, len(kept)]):
            kept.append(recipe)
    return kept, values[:, : len(kept)]


def code_terms(terms: Sequence[Term], sample: Sample, given: Sequence[Term] = ()) -> list[Recipe]:
    """Return the columns of `terms`, leaving out what a constant and the `given` terms span."""
    factors = {code for term in (*given, *terms) for code in term if sample.is_factor(code)}
    spanned: dict[frozenset[str], set[object]] = defaultdict(set)

    def blocks(term: Term) -> list[Block]:
        if not factors:
            return [(term, {})]
        numeric = frozenset(term) - factors
        # patsy reads nothing of a term but its factors.
        codings = pick_contrasts_for_term(SimpleNamespace(factors=term), numeric, spanned[numeric])
        return [(tuple(c for c in term if c in numeric or c in full), full) for full in codings]

    for term in ((), *sorted(given, key=len)):
        blocks(term)
    chosen = {term: blocks(term) for term in sorted(terms, key=len)}
    check_size({term: sum(width(b, sample) for b in chosen[term]) for term in terms}, sample)
    return [
        Recipe(term, product[::-1])  # the first factor changes fastest, as in patsy
        for term in terms
        for block, full in chosen[term]
        for product in itertools.product(*(parts(c, full.get(c), sample) for c in block[::-1]))
    ]


def width(block: Block, sample: Sample) -> int:
    term, full = block
    return math.prod(
        len(sample.labels(c).levels) - (not full[c]) if c in full else len(sample.suffixes(c))
        for c in term
    )


def check_size(widths: dict[Term, int], sample: Sample) -> None:
    for code in (term[0] for term in widths if len(term) == 1 and sample.is_factor(term[0])):
        levels = sample.labels(code).levels
        if len(levels) > max(0.6 * sample.n, 10):
            raise DataError(
                f"{code} has {len(levels):,} different values in {sample.n:,} rows, such as "
                f"{shown(levels, 3)}, so it looks like an identifier. Leave it out, or give it "
                "to absorb= if it marks units that are seen more than once."
            )
    total = sum(widths.values())
    if total > MAX_COLUMNS or total * sample.n > MAX_CELLS:
        widest = max(widths, key=widths.__getitem__)
        share = f", {widths[widest]:,} of them from {':'.join(widest)}" * (widths[widest] > 1)
        raise DataError(
            f"The formula makes {total:,} columns{share}, on {sample.n:,} rows. The limit is "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Give a factor with many levels "
            "to absorb=, which builds no dummies, or use fewer terms or rows."
        )


def parts(code: str, full: bool | None, sample: Sample) -> list[Part]:
    if full is None:
        return [Part(code, suffix, j) for j, suffix in enumerate(sample.suffixes(code))]
    labels = sample.labels(code)
    levels = labels.levels.tolist()
    if labels.contrast is None:
        dummies = [Part(code, f"[{'' if full else 'T.'}{v}]", j) for j, v in enumerate(levels)]
        return dummies if full else dummies[1:]
    try:
        coded = code_contrast_matrix(full, levels, labels.contrast, default=Treatment)
        if len(coded.matrix) != len(levels):
            raise ValueError("it needs one row for each level")
    except (PatsyError, ValueError, TypeError, IndexError) as error:
        raise FormulaError(
            f"The contrast in {code} does not fit its levels, {shown(levels)}: {error}. "
            "To choose a reference level, write C(g, Treatment('level'))."
        ) from None
    return [
        Part(code, suffix, int(column.argmax()))
        if np.count_nonzero(column) == 1 == column.sum()
        else Part(code, suffix, j, tuple(column))
        for j, (suffix, column) in enumerate(zip(coded.column_suffixes, coded.matrix.T))
    ]
