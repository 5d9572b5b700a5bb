"""The fits behind a formula with no bar: a slope for each group of terms, and then their line."""

from dataclasses import replace
from typing import Any

from ..design import Array, Design
from ..errors import IdentificationError
from ..estimands import FAMILIES, Estimand, Line, Tools, estimand_for
from ..fixed_effects import FixedEffects
from ..folds import make_folds, with_repeats_together
from ..learners import Survey, Task
from ..options import Options
from ..workers import Workers

LEAST_ROWS, ROWS_A_CONTROL = 30, 5
LEAST_LEFT = 0.02  # of a term's variance
LEAST_SHARING = 3  # groups: a survey is itself a search
ROWS_FOR_THREADS = 2000  # with fewer, the time goes to Python, which runs one thread at once
STRAIGHT: dict[str, Any] = {"learner": "ols", "outcome_learner": None, "treatment_learner": None}
NO_SLOPES = "no term can move while the others are held fixed"


def fitted_line(design: Design, options: Options, workers: Workers) -> tuple[list[Estimand], Line]:
    """The groups are fitted even where the line is least squares', for their tests and checks."""
    written = _why_written(design, options)
    own = replace(options, folds=1, repeats=1, **STRAIGHT) if written else options
    start = Line(design, options.classical, [], "").fitted.eta if options.family else None
    survey, index = _surveyed(design, own, start, workers)
    served = {id(part) for part in design.parts if survey and survey.serves(part)}

    def fitted(part: Design) -> Estimand | None:
        tools = Tools(Workers(1 if threads else options.n_jobs), start=start)
        if survey and id(part) in served:
            tools = tools._replace(make=survey.learner, start=index, settled=True)
        elif survey and options.family == "binomial":
            # Not for counts: where they are skewed, a search does not recover from the survey's.
            tools = tools._replace(start=index, learned=True)
        try:
            estimand = estimand_for(own)(part, own, tools)
            estimand.estimate_by(own.method, own)
        except IdentificationError:  # only the other terms' written form can then show its effect
            return None
        return estimand

    workers.begin("estimating each term")
    threads = design.n >= ROWS_FOR_THREADS and own.learners == ("auto", "auto")
    each = workers.on_threads(fitted, design.parts) if threads else map(fitted, design.parts)
    slopes = list(filter(None, each))
    if written:
        return slopes, Line(design, options, [], written)
    # A slope that rests on next to nothing is noise, which the whole column would multiply.
    thin = [each for each in slopes if each.share_left.min() < LEAST_LEFT and _is_flexible(each)]
    slopes = [each for each in slopes if each not in thin]
    line = Line(design, options, slopes, NO_SLOPES)
    line.overruled = [term for each in thin for term in each.observed.treatment_terms]
    return slopes, line


def _is_flexible(estimand: Estimand) -> bool:
    return any(learner.flexible for learner in estimand.learners)


def _why_written(design: Design, options: Options) -> str:
    """Say why the line is that of least squares, if it is."""
    if options.is_classical:
        return "the settings ask for that"
    if design.line and design.line.of_arrays:
        return "arrays with a constant do not say which columns are controls"
    columns = max((len(part.controls.names) for part in design.parts), default=0)
    if design.n < max(LEAST_ROWS, ROWS_A_CONTROL * columns) and options.learners == ("auto",) * 2:
        return "the rows are too few to learn from"
    return "no other variable has a shape to learn" if design.parts and not columns else ""


def _surveyed(
    design: Design, options: Options, index: Any, workers: Workers
) -> tuple[Survey | None, Array | None]:
    """Search the outcome on all the terms, if they can share that. A family's index improves."""
    assert design.line is not None
    default = options.learners == ("auto", "auto") and options.method != "published"
    whole, few = design.line.as_controls, len(design.parts) < LEAST_SHARING
    if whole is None or few or not default or design.controls.smooths:
        return None, index
    whole = with_repeats_together(whole)
    folds = make_folds(whole, 5, 1, options.random_state)

    def task(working: Design) -> Task:
        effects = FixedEffects(working, search=False)
        return Task(working, effects, folds, options.random_state, workers)

    if not Survey.suits(task(whole)):
        return None, index
    if not options.family:
        return Survey(task(whole)), None
    family = FAMILIES[options.family]

    def goal(index: Array) -> Array:
        survey = Survey(task(working := family.working(whole, index, robust=False)))
        fit = survey.crossfit(working.y, working.outcome_name, folds).predictions[0]
        return working.y - survey.task.effects.remove(working.y) + fit

    index = family.settled(whole, index, goal)
    return Survey(task(family.working(whole, index, robust=False))), index
