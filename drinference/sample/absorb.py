"""The fixed effects that `absorb=` names: a factor, the cells of several, or trends within them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.table import Table
from ..data.values import shown
from ..design import Array, Factor
from ..errors import DataError, OptionError
from ..formula.expressions import Expression, Grouping
from ..formula.sample import Sample
from .groups import largest_first

WRITTEN = re.compile(r"([^][()*/~]+)(?:\[([^][()*/~:^]+)\])?")


class Absorb(NamedTuple):
    """The columns whose combinations are the groups, and those with a slope in each group."""

    groups: tuple[str, ...]
    trends: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ":".join(self.groups) + (f"[{', '.join(self.trends)}]" if self.trends else "")

    @property
    def keys(self) -> list[str]:
        return [f"absorb={name}" for name in self.groups]

    @property
    def expressions(self) -> dict[str, Expression]:
        groups = zip(self.keys, map(Grouping, self.groups))
        return dict(groups) | {f"absorb[{n}]": Grouping(n, numeric=True) for n in self.trends}

    def _cells(self, sample: Sample) -> Array:
        """Number each row's combination of levels."""
        labels = [sample.labels(code) for code in self.keys]
        return np.ravel_multi_index([f.codes for f in labels], [len(f.levels) for f in labels])

    def _factor(self, codes: Array, levels: pd.Index, sample: Sample) -> Factor:
        trends = {name: sample.numbers(f"absorb[{name}]").values[:, 0] for name in self.trends}
        return Factor(self.name, codes, levels, self.groups, trends)

    def _levels(self, cells: Array, sample: Sample) -> pd.Index:
        each = [sample.labels(code).levels for code in self.keys]
        codes = np.unravel_index(cells, list(map(len, each)))
        return pd.MultiIndex(each, codes, names=self.groups) if each[1:] else each[0][cells]

    def factor(self, sample: Sample) -> Factor:
        """Number groups as they first appear, so that no dtype or spelling moves the folds."""
        codes, cells = pd.factorize(self._cells(sample))
        return self._factor(codes, self._levels(cells, sample), sample)

    def among(self, levels: pd.Index, sample: Sample) -> Array:
        """Mark the rows that have one of some levels."""
        factor = self.factor(sample)
        return (levels.get_indexer(factor.levels) >= 0)[factor.codes]

    def like(self, fitted: pd.Index, sample: Sample) -> Factor:
        """Return the factor on new rows, numbered as the `fitted` levels are."""
        codes, cells = pd.factorize(self._cells(sample))
        levels = self._levels(cells, sample)
        if ((known := fitted.get_indexer(levels)) < 0).any():
            raise DataError(
                f"{self.name} has the combination {shown(levels[known < 0])}, which is not among "
                "the rows fitted. Leave out those rows."
            )
        return self._factor(known[codes], fitted, sample)


def read_absorb(text: str, table: Table) -> list[Absorb]:
    """Read "state:year" or "state^year", "state[year]", or a sum of such terms."""

    def columns(names: str, separator: str) -> tuple[str, ...]:
        for name in (parts := re.split(separator, names)):
            if not table.find(name):
                raise table.unknown(name.strip(), ", which absorb= names")
        return tuple(dict.fromkeys(filter(None, map(table.find, parts))))

    found = []
    for term in re.split(r"\+(?![^[]*\])", text):
        if not (match := WRITTEN.fullmatch(term.strip())):
            raise OptionError(
                f'absorb={text!r} is not a column. It takes names, as in ["unit", "year"], cells '
                'such as "region:year", and trends such as "unit[year]". Add any computed column '
                "to the data first."
            )
        found.append(
            Absorb(columns(match[1], "[:^]"), columns(match[2], "[,+]") if match[2] else ())
        )
    return found


def fixed_effects(asked: Sequence[Absorb], sample: Sample) -> dict[Absorb, Factor]:
    """Return the factors, the largest first. Those that group the rows alike become one."""
    effects: dict[Absorb, Factor] = {}
    for each in asked:
        factor = each.factor(sample)
        for other in [a for a, f in effects.items() if np.array_equal(factor.codes, f.codes)]:
            del effects[other]
            each = Absorb(other.groups, tuple(dict.fromkeys(other.trends + each.trends)))
            factor = each.factor(sample)
        effects[each] = factor
    return dict(sorted(effects.items(), key=lambda entry: largest_first(entry[1])))
