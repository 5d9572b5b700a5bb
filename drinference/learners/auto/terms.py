"""The terms that forward selection builds: products of simple shapes of single columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ...design import Array
from ..smoothers.bases import Curve


class Shape(NamedTuple):
    """A function of one column. Negating the column gives no function that is not here."""

    column: int
    kind: str  # "line", "square", "step", "kink" or "spline"
    knot: float = 0.0  # for a spline, its degrees of freedom
    curve: Curve | None = None
    side: int = 0  # a step is ±1, or with side 1 or -1 the indicator of being above or below

    def __call__(self, z: Array) -> Array:
        if self.curve is not None:
            return self.curve(z)
        x = z[self.column, None]
        if self.kind == "step":
            step = np.where(x > self.knot, 1.0, -1.0)
            return (1 + self.side * step) / 2 if self.side else step
        if self.kind == "kink":
            return abs(x - self.knot)
        return x * x if self.kind == "square" else x


Product = tuple[Shape, ...]  # in the order of their columns, which all differ


def with_lower_terms(shapes: Iterable[Shape]) -> tuple[Product, ...]:
    """Return a product of shapes with the terms beneath it, as x:z brings x and z."""
    choices: list[list[Product]] = []
    for shape in sorted(shapes, key=lambda shape: shape.column):
        line = [(Shape(shape.column, "line"),)] if shape.kind in ("square", "kink") else []
        # A spline already holds the constant and the line, and one side is meant to stand alone.
        choices.append([(shape,)] if shape.curve or shape.side else [(), *line, (shape,)])
    terms = (sum(parts, ()) for parts in product(*choices))
    return tuple(term for term in terms if term)


def cells(term: Product) -> list[Product]:
    """Return the boxes that a product of steps cuts out, like the leaves of a tree."""
    sides = [[s] if s.side else [s._replace(side=-1), s._replace(side=1)] for s in term]
    return list(product(*sides)) if all(shape.kind == "step" for shape in term) else []


def evaluate(term: Product, z: Array, known: dict[Shape, Array]) -> Array:
    """Return a term's functions, reusing and adding to the `known` shapes."""
    for shape in term:
        if shape not in known:
            known[shape] = shape(z)
    matrix = known[term[0]] if term else np.ones((1, z.shape[1]))
    for shape in term[1:]:
        matrix = (matrix[:, None] * known[shape]).reshape(-1, z.shape[1])
    return matrix


@dataclass(frozen=True)
class Terms:
    """Some terms, as a basis."""

    terms: tuple[Product, ...]

    def __call__(self, z: Array) -> Array:
        known: dict[Shape, Array] = {}
        return np.vstack([z[:0], *(evaluate(term, z, known) for term in self.terms)])
