"""What is estimated. Each estimand asks the learners for fits, and returns an `Influence`."""

from ..options import Options
from .average.estimand import Average
from .base import Estimand
from .generalised.estimand import Generalised
from .generalised.families import FAMILIES
from .late import Late
from .learner_fit import LearnerFit
from .line import Line
from .linear.estimand import PartiallyLinear
from .quantile import Quantiles
from .setup import Tools

__all__ = ["FAMILIES", "Estimand", "LearnerFit", "Line", "PartiallyLinear", "Tools", "estimand_for"]

BY_NAME: dict[str | None, type[Estimand]] = {
    None: PartiallyLinear,
    "ate": Average,
    "att": Average,
    "late": Late,
    "quantile": Quantiles,
}


def estimand_for(options: Options) -> type[Estimand]:
    return Generalised if options.family else BY_NAME[options.estimand]
