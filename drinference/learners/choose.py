"""From what the user asked for to a learner."""

import difflib
from collections.abc import Callable
from typing import Any

from ..design import Array
from ..errors import LearnerError, OptionError
from .auto import Auto
from .base import Learner, Task
from .smoothers.written import Written
from .stack import Stack

NAMES = ("auto", "gam", "ols", "lasso", "forest", "boosting")
MakeLearner = Callable[[Any, Task], Learner]


def finds_ids(choice: Any) -> bool:
    """Say whether any learner named is one of ours that goes beyond the formula's own shapes."""
    if isinstance(choice, list | tuple):
        return any(map(finds_ids, choice))
    return isinstance(choice, str) and choice in ("auto", "forest", "boosting")


def make_learners(
    outcome: Any, treatment: Any, task: Task, make: MakeLearner
) -> tuple[Learner, Learner]:
    """Return the outcome and treatment learners. They are one object if they are the same."""
    first = make(outcome, task)
    same = outcome is treatment or (isinstance(outcome, str | list) and outcome == treatment)
    return first, first if same else make(treatment, task)


def chosen_for(y: Array, outcome: Learner, treatment: Learner) -> tuple[Learner, Learner]:
    """Return the two learners as they would be for another outcome."""
    first = outcome.chosen_for(y)
    return first, first if treatment is outcome else treatment.chosen_for(y)


def make_learner(choice: Any, task: Task) -> Learner:
    if isinstance(choice, list | tuple) and choice:
        members = [make_learner(member, task) for member in choice]
        return Stack(task, members) if len(members) > 1 else members[0]
    name = _name(choice)
    controls = task.design.controls
    if name == "ols" or not controls.names:
        return Written(task, "ols", ())
    if name == "gam":
        return Written(task, name, controls.smooths)
    if name == "auto":
        return Auto(task)
    # scikit-learn takes long to import, and the default does without it.
    if name == "lasso":
        from .smoothers.lasso import Lasso

        return Lasso(task, name)
    from .named import named_estimator
    from .scikit import Scikit

    if isinstance(choice, str):
        return Scikit(task, named_estimator(name, task.design), name, standardise=True)
    return Scikit(task, choice, name)


def _name(choice: Any) -> str:
    if isinstance(choice, type):
        raise LearnerError(f"The learner is a class. Write {choice.__name__}() to make one.")
    if hasattr(choice, "fit") and {"predict", "predict_proba"} & set(dir(type(choice))):
        return type(choice).__name__
    if isinstance(choice, str) and choice in NAMES:
        return choice
    nearest = difflib.get_close_matches(str(choice).lower(), NAMES, n=1, cutoff=0.5)
    raise OptionError(
        f"A learner must be one of {', '.join(map(repr, NAMES))}, a scikit-learn estimator, or a "
        f"list of these. It was {choice!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
    )
