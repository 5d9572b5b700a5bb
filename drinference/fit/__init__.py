"""A learner, an estimand and a kind of sampling, put together."""

from ..design import Design
from ..errors import OptionError
from ..learners import MakeLearner, make_learner
from ..options import Options
from .average import AverageFit
from .base import Fit
from .knots import needs_more_knots
from .linear import LinearFit
from .link import LinkFit
from .table import TableFit

__all__ = ["AverageFit", "Fit", "LinearFit", "LinkFit", "TableFit", "make_fit", "needs_more_knots"]


def make_fit(design: Design, options: Options, make: MakeLearner = make_learner) -> Fit:
    """Fit what the options ask for. `make` serves only fits to the design as it stands."""
    if design.offset is not None and options.family != "poisson":
        raise OptionError(
            'offset= and exposure= need family="poisson". In a linear model, subtract the offset '
            "from the outcome, as in I(y - offset)."
        )
    if options.estimand:
        return AverageFit(design, options)
    if design.parts:
        return TableFit(design, options, LinkFit if options.family else LinearFit)
    return LinkFit(design, options) if options.family else LinearFit(design, options, make)
