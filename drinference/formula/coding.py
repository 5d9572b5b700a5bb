"""From terms to named columns, coded as patsy codes them."""

import itertools
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy
from patsy.builtins import C

from ..data.values import not_finite, shown
from ..design import Array
from ..errors import DataError, FormulaError
from .limits import check_dense, check_sparse
from .sample import Labels, Sample
from .terms import Term, expressions_of

Coding = tuple[Term, dict[str, bool]]  # a product, and for each factor whether it keeps all levels


class Part(NamedTuple):
    """One column of one expression: a numeric column, a level's dummy, or a contrast."""

    code: str
    suffix: str
    position: int
    contrast: tuple[float, ...] | None = None
    negated: bool = False  # the dummy of a boolean's False

    def compute(self, sample: Sample) -> Array:
        value = sample[self.code]
        if not isinstance(value, Labels):
            column = value.values[:, self.position]
            return 1 - column if self.negated else column
        if self.contrast is None:
            return value.codes == self.position
        return np.array(self.contrast)[value.codes]


class Recipe(NamedTuple):
    """One column of the design, which is the product of its parts."""

    term: Term
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        return ":".join(part.code + part.suffix for part in self.parts) or "Intercept"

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


def code_terms(
    terms: Sequence[Term],
    sample: Sample,
    given: Sequence[Term] = (),
    by_size: bool = False,
    constant: bool = True,
) -> list[Recipe]:
    """Return the columns of `terms`, leaving out what any `constant` and the `given` terms span.

    With `by_size`, a factor's levels run from the commonest, so that their labels decide nothing.
    """
    chosen = choose_blocks(terms, given, sample, constant)
    for code in (term[0] for term in terms if len(term) == 1 and sample.is_factor(term[0])):
        check_not_identifier(code, sample)
    named = {":".join(term): blocks for term, blocks in chosen.items()}
    check_sparse({name: sum(width(b, sample) for b in blocks) for name, blocks in named.items()})
    # A row has one entry in a factor's dummies, so here they count as one column. The data's own
    # columns may be dummies too, and are counted once that is known.
    numeric = {
        name: sum(width((tuple(c for c in term if c not in full), {}), sample) for term, full in b)
        for name, b in named.items()
        if not (name in sample.expressions and sample.plain(name))
    }
    check_dense(numeric, sample.n)
    return [
        Recipe(term, product[::-1])  # the first factor changes fastest, as in patsy
        for term in terms
        for block, full in chosen[term]
        for product in itertools.product(
            *(parts(c, full.get(c), sample, by_size) for c in block[::-1])
        )
    ]


def choose_blocks(
    terms: Sequence[Term], given: Sequence[Term], sample: Sample, constant: bool
) -> dict[Term, list[Coding]]:
    """Ask patsy which factors of each term keep all their levels.

    That does not depend on the levels, so two stand in for them: patsy's matrices are dense.
    """
    used = set(expressions_of(terms))
    factors = {
        c for c in expressions_of([*given, *terms]) if sample.is_factor(c) or sample.is_boolean(c)
    }
    chosen: dict[Term, list[Coding]] = {term: [(term, {})] for term in terms}
    asked = [term for term in terms if factors.intersection(term)]
    # patsy codes short terms first. Cutting the others down to their margins puts them ahead.
    margins = {
        frozenset(c for c in other if c in term or c not in factors)
        for term in asked
        if len(term) > 1
        for other in given
    }
    margins |= {frozenset(term) for term in terms if not factors.intersection(term)}
    margins |= {frozenset[str]()} if constant else set()
    margins = {m for m in margins if m <= used} - set(map(frozenset, asked))
    written = [
        patsy.Term([patsy.LookupFactor(code) for code in term]) for term in (*margins, *asked)
    ]
    stand_ins = {code: np.array([0, 1], bool if code in factors else float) for code in used}
    info = design_info(written, stand_ins)
    for term, theirs in zip(asked, written[len(margins) :]):
        chosen[term] = [
            (
                tuple(factor.name() for factor in block.factors),
                {f.name(): m.matrix.shape[1] == 2 for f, m in block.contrast_matrices.items()},
            )
            for block in info.term_codings[theirs]
        ]
    return chosen


def design_info(terms: list[patsy.Term], data: dict[str, Any]) -> patsy.DesignInfo:
    return patsy.design_matrix_builders([terms], lambda: iter([data]), patsy.EvalEnvironment([]))[0]


def width(block: Coding, sample: Sample) -> int:
    term, full = block
    return math.prod(
        n_levels(c, sample) - (not full[c]) if c in full else len(sample.suffixes(c)) for c in term
    )


def n_levels(code: str, sample: Sample) -> int:
    return 2 if sample.is_boolean(code) else len(sample.labels(code).levels)


def check_not_identifier(code: str, sample: Sample) -> None:
    levels = sample.labels(code).levels
    if len(levels) > max(0.6 * sample.n, 10):
        raise DataError(
            f"{code} has {len(levels):,} different values in {sample.n:,} rows, such as "
            f"{shown(levels, 3)}, so it looks like an identifier. Leave it out, or give it "
            "to absorb= if it marks units that are seen more than once."
        )


def parts(code: str, full: bool | None, sample: Sample, by_size: bool) -> list[Part]:
    if not sample.is_factor(code):
        if full:
            return [Part(code, "[False]", 0, negated=True), Part(code, "[True]", 0)]
        return [Part(code, suffix, j) for j, suffix in enumerate(sample.suffixes(code))]
    labels = sample.labels(code)
    levels = labels.levels.tolist()
    if labels.contrast is None:
        dummies = [Part(code, f"[{'' if full else 'T.'}{v}]", j) for j, v in enumerate(levels)]
        if by_size and not labels.listed:
            dummies = [dummies[j] for j in commonest_first(labels.codes)]
        return dummies if full else dummies[1:]
    coded = contrast_matrix(code, levels, labels.contrast, bool(full))
    return [
        Part(code, suffix, int(column.argmax()))
        if np.count_nonzero(column) == 1 == column.sum()
        else Part(code, suffix, j, tuple(column))
        for j, (suffix, column) in enumerate(zip(coded.column_suffixes, coded.matrix.T))
    ]


def commonest_first(codes: Array) -> Array:
    """Return the levels by falling size, and those of one size as they first appear."""
    seen = pd.unique(codes)
    return seen[np.argsort(-np.bincount(codes)[seen], kind="stable")]


def contrast_matrix(code: str, levels: list[Any], contrast: Any, full: bool) -> Any:
    factor = patsy.LookupFactor("factor")
    term = patsy.Term([factor])
    try:
        # patsy reads a whole number that is not a level as a position, even among numbers.
        level = getattr(contrast, "reference", getattr(contrast, "omit", None))
        absent = isinstance(level, Integral) and level not in levels
        if absent and pd.to_numeric(pd.Series(map(str, levels)), errors="coerce").notna().any():
            raise ValueError(f"the rows used have no level {level}")
        data = {"factor": C(levels, contrast, levels)}
        info = design_info([term] if full else [patsy.INTERCEPT, term], data)
        coded = info.term_codings[term][0].contrast_matrices[factor]
        if len(coded.matrix) != len(levels):
            raise ValueError("it needs one row for each level")
    except (patsy.PatsyError, ValueError, TypeError, IndexError) as error:
        raise FormulaError(
            f"The contrast in {code} does not fit its levels, {shown(levels)}: {error}. "
            f"Name one of them as the reference level, as in Treatment({shown(levels[:1])})."
        ) from None
    return coded
