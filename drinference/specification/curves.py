"""s() among the treatments: its basis, and which columns make up each curve."""

from collections.abc import Sequence

import numpy as np

from ..design import Array, Curve
from ..errors import FormulaError
from ..formula.coding import Recipe, matrix
from ..formula.sample import Sample
from ..formula.splines import CurveBasis
from ..formula.terms import SMOOTH, read_smooth


def place_knots(sample: Sample, weights: Array | None, doublings: int) -> None:
    """Fit each basis to the rows used, so that a row which is dropped moves no coefficient."""
    for code in filter(SMOOTH.fullmatch, sample.expressions):
        try:
            _spline(code, sample).fit(sample.numbers(code).values[:, 0], weights, doublings)
        except ValueError as error:
            raise FormulaError(f"{code} cannot be computed: {error}.") from None
        del sample.computed[code], sample.kept[code]


def _spline(code: str, sample: Sample) -> CurveBasis:
    objects = sample.expressions[code].objects.values()
    return next(each for each in objects if isinstance(each, CurveBasis))


def find_curves(recipes: Sequence[Recipe], sample: Sample) -> tuple[Curve, ...]:
    """Return a curve for each s(), and with a factor in its term for each level."""
    found: dict[tuple[str, Recipe], list[int]] = {}
    for j, recipe in enumerate(recipes):
        for code in filter(SMOOTH.fullmatch, recipe.term):
            others = Recipe((), tuple(part for part in recipe.parts if part.code != code))
            found.setdefault((code, others), []).append(j)
    plain, curves = [recipe.parts for recipe in recipes], []
    for (code, others), columns in found.items():
        spline = _spline(code, sample)
        name, variable = ":".join(filter(None, [others.name, code])), read_smooth(code).arguments[0]
        level = plain.index(others.parts) if others.parts in plain else None
        x = sample.numbers(code).values[:, 0]
        multiplier = matrix([others], sample)[:, 0] if others.parts else np.ones(len(x))
        tests = spline.shapes, spline.halving(), spline.bins(x), multiplier
        curves.append(Curve(name, variable, spline, (*columns,), spline.grid, level, *tests))
    return tuple(curves)
