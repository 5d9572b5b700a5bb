"""The terms that forward selection builds: products of simple shapes of single variables.

A variable is a column of the controls, or an index, which is a weighted sum of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ...design import Array
from ...numerics.splines import Splines


class Shape(NamedTuple):
    """A function of one variable. Negating the variable gives no function that is not here."""

    variable: int
    kind: str  # "line", "square", "step", "kink" or "spline"
    knot: float = 0.0  # for a spline, its degrees of freedom
    side: int = 0  # a step is ±½, or with side 1 or -1 the indicator of being above or below
    splines: Splines | None = None  # only those that the coarser spline lacks
    coarser: "Shape | None" = None  # with half the knots, and at last the line

    def __call__(self, x: Array) -> Array:
        if self.splines is not None:
            return self.splines(x[self.variable])
        x = x[self.variable, None]
        if self.kind == "step":
            above = x > self.knot
            return (above == (self.side > 0) if self.side else above - 0.5).astype(x.dtype)
        if self.kind == "kink":
            return abs(x - self.knot)
        return x * x if self.kind == "square" else x


Product = tuple[Shape, ...]  # in the order of their variables, which all differ


def is_line(term: Product) -> bool:
    return len(term) == 1 and term[0].kind == "line"


def width(term: Product) -> int:
    """Return the number of functions in one part of a term."""
    return prod(len(shape.splines) for shape in term if shape.splines)


def with_lower_terms(shapes: Iterable[Shape]) -> tuple[Product, ...]:
    """Return a product of shapes with the terms beneath it, as x:z brings x and z."""
    choices: list[list[Product]] = []
    for shape in sorted(shapes, key=lambda shape: shape.variable):
        line = [(Shape(shape.variable, "line"),)] if shape.kind in ("square", "kink") else []
        # A spline has its lower terms among its parts, and one side is meant to stand alone.
        choices.append([(shape,)] if shape.splines or shape.side else [(), *line, (shape,)])
    return _products(choices)


def parts(term: Product) -> tuple[Product, ...]:
    """Return the products that together span a term. Terms that overlap share some of them."""

    def ladder(shape: Shape) -> list[Product]:
        return [(shape,), *ladder(shape.coarser)] if shape.coarser else [(shape,), ()]

    return _products([ladder(shape) if shape.splines else [(shape,)] for shape in term])


def _products(choices: list[list[Product]]) -> tuple[Product, ...]:
    return tuple(filter(None, (sum(shapes, ()) for shapes in product(*choices))))


def boxes_of(term: Product) -> list[Product]:
    """Return the boxes that a product of steps cuts out, like the leaves of a tree."""
    sides = [[s] if s.side else [s._replace(side=-1), s._replace(side=1)] for s in term]
    return list(product(*sides)) if all(shape.kind == "step" for shape in term) else []


def evaluate(terms: Sequence[Product], x: Array, known: dict[Shape, Array]) -> Array:
    """Return the functions of some parts, reusing and adding to the `known` shapes."""
    n, start = x.shape[1], 0
    functions = np.empty((sum(map(width, terms)), n), x.dtype)
    for term in terms:
        known.update((shape, shape(x)) for shape in term if shape not in known)
        *first, last = (known[shape] for shape in term)
        own = functions[start : (start := start + width(term))]
        if not first:
            own[:] = last
            continue
        others = first[0]
        for factor in first[1:]:
            others = (others[:, None] * factor).reshape(-1, n)
        np.multiply(others[:, None], last, out=own.reshape(len(others), -1, n))
    return functions


@dataclass(frozen=True, eq=False)
class Terms:
    """Some parts of terms, as a basis."""

    terms: tuple[Product, ...]
    indices: Array  # (count, p): their weights on the columns, after which they are numbered

    def __call__(self, z: Array) -> Array:
        z = z[: self.indices.shape[1]]
        return evaluate(
            self.terms, np.vstack([z, self.indices @ z]) if len(self.indices) else z, {}
        )
