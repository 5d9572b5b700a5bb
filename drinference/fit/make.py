"""From a design and options to a fit."""

from dataclasses import replace

from ..design import Design
from ..errors import OptionError
from ..estimands import Estimand, Line, Tools, estimand_for, is_staggered_adoption
from ..learners import MakeLearner, make_learner
from ..options import Options, draw_seed
from ..workers import Workers, single_threaded_blas
from .line import fitted_line


def fitted_estimands(
    design: Design, options: Options, make: MakeLearner = make_learner
) -> tuple[list[Estimand], Line | None]:
    """Fit what the options ask for. With no bar, that is each group of terms, and their line."""
    if design.offset is not None and options.family != "poisson":
        raise OptionError(
            'offset= and exposure= need family="poisson". In a linear model, subtract the offset '
            "from the outcome, as in I(y - offset)."
        )
    options = replace(options, random_state=draw_seed(options.random_state))
    workers = Workers(options.n_jobs, options.progress)
    if options.averages and [part.treatments.names for part in design.parts] == [_slopes(design)]:
        design = design.parts[0]  # a lone term needs no bar
    if is_staggered_adoption(design, options):
        options = replace(options, estimand="att")
    if design.line and not options.averages:
        with single_threaded_blas(), workers.showing(1):
            return fitted_line(design, options, workers)
    with single_threaded_blas(), workers.showing(2 * len(design.exogenous.base_names) + 2):
        return [_fitted(design, options, Tools(workers, make))], None


def _slopes(design: Design) -> tuple[str, ...]:
    return tuple(name for name in design.treatments.names if name != "Intercept")


def _fitted(design: Design, options: Options, tools: Tools) -> Estimand:
    with tools.workers.sharing():
        estimand = estimand_for(options)(design, options, tools)
        estimand.estimate_by(options.method, options)  # now, while the bar shows
    return estimand
