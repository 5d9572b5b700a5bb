"""What every estimand starts from: its folds, its fixed effects and its learners."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

from ..design import ROW_ORDER, Array, Design
from ..errors import needs_time
from ..fixed_effects import FixedEffects
from ..folds import make_folds, training_sets, with_repeats_together
from ..learners import Learner, MakeLearner, Task, finds_ids, make_learner, make_learners
from ..options import Options
from ..vcov import Vcov, vcov_of
from ..workers import Workers


class Setup(NamedTuple):
    task: Task
    vcov: Vcov
    learners: tuple[Learner, Learner]  # of the outcome, and of the treatment


class Tools(NamedTuple):
    """Who does a fit's work. A study makes its learners itself, to share them between fits."""

    workers: Workers
    make: MakeLearner = make_learner
    start: Array | None = None  # a family's index, if the terms of a line have one to share
    learned: bool = False  # whether that is out of fold, or only the classical one
    settled: bool = False  # whether it needs no more steps


def set_up(
    design: Design,
    options: Options,
    tools: Tools,
    more_effects: Callable[[Task], Task] | None = None,
) -> Setup:
    """`more_effects` adds any fixed effects that only one estimand can take."""
    as_given = options.method == "published"  # the learners then get no help of ours
    searches = finds_ids(options.learners) and not as_given
    own_folds = not isinstance(options.folds, Integral)
    grouped = design.as_given() if as_given else with_repeats_together(design)
    seen = design if own_folds and not as_given else grouped
    folds = make_folds(seen, options.folds, options.repeats, options.random_state)
    if as_given:
        effects = FixedEffects(seen, search=False)
    else:
        training = training_sets(folds, seen, options.random_state) if own_folds else []
        effects = FixedEffects(design, training, grouped if searches else None)
    if effects.id_factors and design.time and design.time.name == ROW_ORDER:
        raise needs_time(f"with fixed effects of {effects.id_factors[0].name} they may be a panel")
    task = Task(seen, effects, folds, options.random_state, tools.workers)
    if searches and more_effects:
        task = more_effects(task)
    vcov = vcov_of(design, task.effects, options.in_sample)
    return Setup(task, vcov, make_learners(*options.learners, task, tools.make))
