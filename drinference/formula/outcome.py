"""The outcome, as one column of numbers."""

from ..data.values import shown, spelt
from ..design import Array
from ..errors import DataError, FormulaError, IdentificationError
from .arms import check_labels
from .coding import Part, Recipe, matrix
from .reach import variables
from .sample import Sample
from .terms import Model, Term, expressions_of


def read_outcome(model: Model, sample: Sample) -> tuple[Array, str]:
    code = model.outcome
    used = set(variables([code], sample))
    others: list[Term] = [*model.controls, *model.treatments, *model.instruments]
    if used <= set(variables(expressions_of(others), sample)):
        culprits = [":".join(term) for term in others if used & set(variables(term, sample))]
        raise IdentificationError(
            f"The outcome {code} is also among the controls, treatments or instruments, "
            f"in {', '.join(culprits[:5])}. Remove it from there."
        )
    check_labels("outcome", code, sample)
    part = Part(code, "", 0)
    if sample.is_factor(code):
        levels = sample.labels(code).levels
        if len(levels) > 2:
            name = sample.expressions[code].factor_of
            raise DataError(
                f"The outcome {code} holds the labels {shown(levels)}. Convert it to numbers, "
                f"or pick one level, as in I({spelt(name) if name else code} == "
                f"{shown(levels[-1:])})."
            )
        event = 0 if model.first_level else 1
        part = Part(code, f"[{levels[min(event, len(levels) - 1)]}]", event)
    elif model.first_level and sample.is_boolean(code):
        part = Part(code, "[False]", 0, negated=True)
    elif len(sample.suffixes(code)) != 1:
        raise FormulaError(f"The outcome {code} has several columns. Fit one outcome at a time.")
    recipe = Recipe((code,), (part,))
    return matrix([recipe], sample)[:, 0], recipe.name
