"""From a design and options to a fit."""

from dataclasses import replace

from ..design import Design
from ..errors import IdentificationError, OptionError
from ..estimands import Estimand, Tools, estimand_for
from ..learners import MakeLearner, make_learner
from ..options import Options, draw_seed
from ..workers import Workers, single_threaded_blas


def fitted_estimands(
    design: Design, options: Options, make: MakeLearner = make_learner
) -> list[Estimand]:
    """Fit what the options ask for. With no bar, that is once for each group of terms."""
    if design.offset is not None and options.family != "poisson":
        raise OptionError(
            'offset= and exposure= need family="poisson". In a linear model, subtract the offset '
            "from the outcome, as in I(y - offset)."
        )
    options = replace(options, random_state=draw_seed(options.random_state))
    workers = Workers(options.n_jobs, options.progress)
    if not design.parts or options.estimand:
        with single_threaded_blas(), workers.showing(2 * len(design.exogenous.base_names) + 2):
            return [_fitted(design, options, Tools(workers, make))]
    found = []
    with single_threaded_blas(), workers.showing(len(design.parts)):
        for part in design.parts:
            workers.begin(f"estimating {part.treatments.names[0]}")
            found.append(_fitted_or_as_written(part, options))
    return found


def _fitted(design: Design, options: Options, tools: Tools) -> Estimand:
    with tools.workers.sharing():
        estimand = estimand_for(options)(design, options, tools)
        estimand.estimate_by(options.method, options)  # now, while the bar shows
    return estimand


def _fitted_or_as_written(part: Design, options: Options) -> Estimand:
    """Where the other terms determine a term, only their written form can show its effect."""
    tools = Tools(Workers(options.n_jobs))
    try:
        return _fitted(part, options, tools)
    except IdentificationError:
        written = replace(options, learner="gam", outcome_learner=None, treatment_learner=None)
        return _fitted(part, written, tools)
