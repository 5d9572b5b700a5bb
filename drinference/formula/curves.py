"""Which treatment columns make up each curve."""

from collections.abc import Sequence

from ..design import Curve
from .coding import Recipe
from .functions import NaturalSpline, Remembered
from .sample import Sample
from .terms import SMOOTH, read_smooth


def find_curves(recipes: Sequence[Recipe], sample: Sample) -> tuple[Curve, ...]:
    """Return a curve for each s(), and with a factor in its term for each level."""
    found: dict[tuple[str, Recipe], list[int]] = {}
    for j, recipe in enumerate(recipes):
        for code in filter(SMOOTH.fullmatch, recipe.term):
            others = Recipe((), tuple(part for part in recipe.parts if part.code != code))
            found.setdefault((code, others), []).append(j)
    plain, curves = [recipe.parts for recipe in recipes], []
    for (code, others), columns in found.items():
        objects = sample.expressions[code].objects.values()
        spline = NaturalSpline()
        vars(spline).update(
            next(
                o.state or {}
                for o in objects
                if isinstance(o, Remembered) and o.kind is NaturalSpline
            )
        )
        name, variable = ":".join(filter(None, [others.name, code])), read_smooth(code).arguments[0]
        level = plain.index(others.parts) if others.parts in plain else None
        curves.append(Curve(name, variable, spline.transform, (*columns,), spline.grid, level))
    return tuple(curves)
