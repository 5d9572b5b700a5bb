"""Dealing the independent units to folds and halves, or reading the user's own folds."""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..design import Array, Design, constant_within, crossed
from ..errors import DataError, OptionError
from .folds import Folds, deal

AUTO_REPEATS, AUTO_REPEATS_UP_TO = 5, 50_000
MAX_STRATA = 20


def make_folds(design: Design, folds: Any, repeats: int | str, seed: int) -> Folds:
    """Read `folds`: a count, a scikit-learn splitter, or one label for each row used."""
    if isinstance(folds, Integral):
        return _random_folds(design, int(folds), repeats, seed)
    made = _from_splitter(design, folds, seed) if hasattr(folds, "split") else _from_labels(folds)
    if repeats not in ("auto", made.splits):
        raise OptionError(
            f"repeats={repeats} needs new splits, but folds= fixes {made.splits}. Leave repeats "
            "out, or give folds as a count."
        )
    if made.count == 1:
        raise OptionError("folds= puts every row in one fold. For no splitting, write folds=1.")
    cluster = design.fold_units
    ways = design.clusters or filter(None, [cluster] * (design.time is None))
    whole = [all(constant_within(split, way.codes) for split in made.labels) for way in ways]
    if cluster and whole and not any(whole):
        raise OptionError(
            f"folds= splits a cluster of {cluster.name!r}, so the learners would see the units "
            "they are tested on. Give a count, or use GroupKFold."
        )
    return made


def halved(folds: Folds, design: Design, seed: int) -> Folds:
    """Seat the folds round a circle at random, since the user's own may be in the data's order."""
    rng = np.random.default_rng([seed, 3])
    circle = np.stack([rng.permutation(folds.count)[split] for split in folds.labels])
    if folds.count % 2 == 0:
        strata = _by_unit(_strata(design), design).astype(int)
        cells = (strata * folds.count + _by_unit(split, design) for split in folds.labels)
        circle = 2 * circle + np.stack([deal(each, 2, rng)[design.units] for each in cells])
    return replace(folds, circle=circle.astype(np.int32))


def training_sets(folds: Folds, design: Design, seed: int) -> list[Array]:
    """Return the rows of each half fit in the first split, or of a few if the folds are many."""
    first = halved(folds.first(), design, seed)
    return [trains[first.cells[0]] for trains in first.plan[0][:: 1 + folds.count // 11]]


def _by_unit(values: Array, design: Design) -> Array:
    """Return the greatest value in each unit."""
    if design.fold_units is None:
        return values
    greatest = np.zeros(design.n_units, dtype=values.dtype)
    np.maximum.at(greatest, design.units, values)
    return greatest


def _random_folds(design: Design, count: int, repeats: int | str, seed: int) -> Folds:
    if count < 1:
        raise OptionError(f"folds must be 1 or more. It was {count}.")
    if design.fold_units is None and design.n < 2 * count or design.n_units < count:
        raise DataError(
            f"{design.n_units} {design.unit_name} are too few for {count} folds. Use fewer folds."
        )
    # With no controls there is nothing to learn, and splitting would only add noise.
    if count == 1 or not (design.controls.names or design.overidentified):
        return Folds.none(design.n)
    if isinstance(repeats, str):
        repeats = AUTO_REPEATS if design.n <= AUTO_REPEATS_UP_TO else 1
    rng, strata = np.random.default_rng(seed), _by_unit(_strata(design), design)
    splits: list[Array] = []
    while len(splits) < repeats:
        # The rows and slants of a Latin square. Two splits' folds then overlap evenly, which
        # cancels more of their luck, and all the splits are made of the same few cells.
        row, column = np.divmod(deal(strata, count**2, rng), count)
        slants = count if repeats > 1 and len(strata) >= 2 * count**2 else 1
        splits += [(column + slant * row) % count for slant in range(slants)]
    return Folds(np.stack(splits[:repeats])[:, design.units], tuple(range(count)))


def _strata(design: Design) -> Array:
    """Number the arms of discrete treatments from the commonest, whatever their coding."""
    strata = np.zeros(design.n, dtype=np.intp)
    # With too few units in a stratum, dealing them in turn would leave nothing to chance.
    most = max(min(MAX_STRATA, design.n_units // 10), 2)
    if len(np.unique(design.treatments.base[:1000], axis=0)) <= most:
        for column in design.treatments.base.T:
            strata = crossed(strata, pd.factorize(column)[0])
    strata *= strata.max() < most
    rank = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
    return rank.astype(np.uint8)[strata]


def _from_labels(labels: Array) -> Folds:
    codes, names = pd.factorize(labels, sort=True)
    if (codes < 0).any():
        raise OptionError(f"folds= has no label for {(codes < 0).sum()} rows. Label every row.")
    return Folds(codes[None], tuple(names.tolist()))


def _from_splitter(design: Design, splitter: Any, seed: int) -> Folds:
    from sklearn.utils.metadata_routing import get_routing_for_object

    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    wants_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    if wants_groups and design.fold_units is None:
        raise OptionError(f"{type(splitter).__name__} needs groups. Name them with cluster=.")
    groups = design.fold_units.codes if design.fold_units and wants_groups else None
    splits: list[Array] = []
    labels, fold, valid = np.full(design.n, -1), 0, True
    try:
        pairs = list(splitter.split(design.controls.values, _strata(design), groups))
    except ValueError as error:
        raise OptionError(
            f"folds={type(splitter).__name__} cannot split these rows: {error}"
        ) from error
    for train, test in pairs:
        valid &= bool((labels[test] < 0).all()) and len(train) + len(test) == design.n
        labels[test] = fold
        fold += 1
        if labels.min() >= 0:
            splits.append(labels)
            labels, fold = np.full(design.n, -1), 0
    if fold or not valid or len({split.max() for split in splits}) != 1:
        raise OptionError(
            f"folds={type(splitter).__name__} must hold out each row once and train on the rest. "
            "Give a count, or use "
            + ("GroupKFold." if design.fold_units else "KFold or RepeatedKFold.")
        )
    return Folds(np.stack(splits), tuple(range(splits[0].max() + 1)))
