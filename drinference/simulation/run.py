"""The public functions, which read a study's arguments and run its replications."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from tqdm import tqdm

from ..errors import DRInferenceWarning, OptionError
from ..options import METHODS, Options
from ..workers import SECONDS_BEFORE_BAR, wants_bar
from .catalog import DesignFunction, find_design
from .draw import Draw
from .replication import CELL, MEASURED, Plan, Rival, generator, replicate
from .study import Study

ALL_METHODS = [*METHODS, "ols", "oracle"]


def simulate(
    design: str | DesignFunction,
    n: int | Sequence[int] = 500,
    *,
    settings: Mapping[str, Any] | None = None,
    methods: str | Sequence[str] = ("dr", "dml", "oracle"),
    learners: Any = "auto",
    rivals: Mapping[str, Rival] | None = None,
    reps: int = 200,
    effect: ArrayLike = 1.0,
    tests: bool | Sequence[str] = True,
    alternative: float = 3.0,
    alpha: float = 0.05,
    folds: Any = 5,
    repeats: int | str = "auto",
    bandwidth: Any = "cv",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> Study:
    """Draw `reps` samples of each size, apply every method and learner to each, and summarise.

    Parameters
    ----------
    design, settings
        A name in `DESIGNS`, or a function ``design(rng, n, **settings)`` that returns a `Draw`.
    n
        One sample size, or several.
    methods
        Any of ``"dr"``, ``"published"``, ``"dml"``, ``"partialling"`` and ``"plugin"``, which
        share their learners, and of ``"ols"`` and ``"oracle"``, which use no learner.
    learners
        A learner of `drplm` for both sides, or a tuple ``(outcome, treatment)``. To compare
        several, give a list of these, or a dict that names them.
    rivals
        Other estimators by name. Each takes a sample's frame, and returns its estimate and
        standard error.
    reps
        The number of replications at each sample size.
    effect
        The true effect: one number, or one for each treatment column.
    tests
        Whether to find the size and power of the score tests, or the methods to find them for.
        They cost two more fits of the outcome learner.
    alternative
        Power is the rate of rejecting a null that lies ``alternative / sqrt(n)`` below the truth.
    alpha
        The level of the tests. Intervals have level ``1 - alpha``.
    folds, repeats, bandwidth
        As in `drplm`.
    seed
        A sample depends on the seed, its size and its number, and on nothing else.
    n_jobs
        The number of joblib workers. It never changes the numbers.
    progress
        ``"auto"`` shows a bar on long studies alone.

    Returns
    -------
    Study
        Its `table` has the bias, RMSE and coverage of each method.

    Examples
    --------
    >>> from drinference.simulation import simulate
    >>> study = simulate("curved", n=200, reps=3, tests=False)
    >>> coverage = study.table["coverage"]
    """
    sizes = list(dict.fromkeys(np.atleast_1d(n).tolist()))
    for name, counts in {"n": sizes, "reps": [reps]}.items():
        if not counts or not all(
            isinstance(count, int | np.integer) and count > 0 for count in counts
        ):
            raise OptionError(f"{name} takes whole numbers of 1 or more. It was given {counts}.")
    if not 0 < alpha < 1:
        raise OptionError(f"alpha must lie between 0 and 1. It was {alpha!r}.")
    if taken := set(rivals or ()) & set(ALL_METHODS):
        raise OptionError(f"A rival cannot have a method's name, as {taken.pop()!r} has.")
    methods = _read_methods("methods", methods, ALL_METHODS)
    plan = Plan(
        design=partial(find_design(design), **settings or {}),
        methods=methods,
        learners=_read_learners(learners),
        rivals=rivals or {},
        effect=effect,
        tests=methods * tests
        if isinstance(tests, bool)
        else _read_methods("tests", tests, methods),
        alternative=alternative,
        alpha=alpha,
        seed=seed,
        options=Options(
            folds=folds, repeats=repeats, bandwidth=bandwidth, n_jobs=1, progress=False
        ),
    )
    if not plan.cells:
        raise OptionError("There is nothing to simulate. Give at least one method and one learner.")

    jobs = (delayed(replicate)(plan, size, number) for size in sizes for number in range(reps))
    results = Parallel(n_jobs, return_as="generator")(jobs)
    delay = SECONDS_BEFORE_BAR if progress == "auto" else 0
    done = list(
        tqdm(results, total=len(sizes) * reps, delay=delay, disable=not wants_bar(progress))
    )
    key = [*CELL, "replication"]
    rows = pd.DataFrame([row for rows, _ in done for row in rows], columns=key + MEASURED)
    failures = pd.DataFrame([row for _, rows in done for row in rows], columns=[*key, "reason"])
    if len(failures):
        warnings.warn(
            f"{len(failures)} of {len(done) * len(plan.cells)} estimates failed. The table counts "
            f"them, and .failures lists them. The first was {failures['reason'][0]}",
            DRInferenceWarning,
            stacklevel=2,
        )
    cells = pd.DataFrame([(size, *cell) for size in sizes for cell in plan.cells], columns=CELL)
    # Types are stated because a frame with no rows cannot infer them.
    types = {"n": int} | dict.fromkeys(MEASURED[1:], float)
    return Study(rows.astype(types), failures.astype({"n": int}), cells, alpha)


def draw_sample(
    design: str | DesignFunction,
    n: int = 500,
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    replication: int = 0,
) -> Draw:
    """Return the sample that `simulate` uses in one replication.

    Parameters
    ----------
    design, n, settings, seed
        As in `simulate`.
    replication
        Its number, from 0.

    Returns
    -------
    Draw

    Examples
    --------
    >>> from drinference.simulation import draw_sample
    >>> draw_sample("curved", 100).frame().shape
    (100, 7)
    """
    return find_design(design)(generator(seed, n, replication), n, **settings or {})


def _read_methods(name: str, given: str | Sequence[str], allowed: list[str]) -> list[str]:
    methods = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if not set(methods) <= set(allowed):
        raise OptionError(f"{name} must be among {', '.join(allowed)}. It was {given!r}.")
    return methods


def _read_learners(learners: Any) -> dict[str, tuple[Any, Any]]:
    """Return each (outcome, treatment) pair under its name."""
    if not isinstance(learners, Mapping):
        given = learners if isinstance(learners, list) else [learners]
        learners = {_name(learner): learner for learner in given}
        if len(learners) < len(given):
            raise OptionError("Two learners have the same name. Give a dict that names each one.")
    pairs = {name: v if isinstance(v, tuple) else (v, v) for name, v in learners.items()}
    if any(len(pair) != 2 for pair in pairs.values()):
        raise OptionError(
            "A tuple of learners is (outcome, treatment). To compare some, give a list."
        )
    return pairs


def _name(learner: Any) -> str:
    if isinstance(learner, tuple | list):
        return (" / " if isinstance(learner, tuple) else " + ").join(map(_name, learner))
    return learner if isinstance(learner, str) else type(learner).__name__
