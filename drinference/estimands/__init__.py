"""What is estimated. Each estimand asks the learners for fits, and returns an `Influence`."""

from collections.abc import Callable

from ..design import Design
from ..options import Options
from .average.estimand import Average
from .base import Estimand
from .did.base import Staggered
from .did.choose import difference_in_differences, is_staggered_adoption
from .did.rows import Imputation
from .generalised.estimand import Generalised
from .generalised.families import FAMILIES
from .late import Late
from .learner_fit import LearnerFit
from .line import Line
from .linear.estimand import PartiallyLinear
from .quantile import Quantiles
from .setup import Tools

__all__ = [
    "FAMILIES",
    "Estimand",
    "LearnerFit",
    "Line",
    "PartiallyLinear",
    "Tools",
    "Staggered",
    "estimand_for",
    "is_staggered_adoption",
]

Make = Callable[[Design, Options, Tools], Estimand]


def _on_the_treated(design: Design, options: Options, tools: Tools) -> Estimand:
    return (Imputation if design.absorb else Average)(design, options, tools)


BY_NAME: dict[str | None, Make] = {
    None: PartiallyLinear,
    "plr": PartiallyLinear,
    "ate": Average,
    "att": _on_the_treated,
    "did": difference_in_differences,
    "late": Late,
    "quantile": Quantiles,
}


def estimand_for(options: Options) -> Make:
    return Generalised if options.family else BY_NAME[options.estimand]
