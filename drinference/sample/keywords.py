"""The keywords that describe the rows: their weights, groups and order."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import pandas as pd

from ..data.table import Table, as_series
from ..errors import OptionError
from .absorb import Absorb, read_absorb


@dataclass(frozen=True)
class Keywords:
    """The keywords that describe the rows, with each column as its name in the table."""

    cluster: tuple[str, ...] | None  # None leaves it to the default, and () says there is none
    weights: str | None
    absorb: tuple[Absorb, ...]
    time: str | None
    unit: str | None
    hac: int | str | None
    offset: str | None
    exposure: str | None
    spatial: tuple[str, ...]  # the latitude and the longitude, or nothing
    distance: float

    def groups(self, table: Table) -> list[str]:
        """Return the columns that label the units, clusters and fixed effects."""
        named = filter(None, (*(self.cluster or ()), self.unit))
        own = [part for name in named for part in table.parts(name) or [name]]
        return own + [name for each in self.absorb for name in each.groups]

    def names(self, table: Table) -> list[str]:
        trends = (name for each in self.absorb for name in each.trends)
        others = self.weights, *trends, self.time, self.offset, self.exposure, *self.spatial
        return [*self.groups(table), *filter(None, others)]

    @property
    def leaves_cluster_open(self) -> bool:
        return (self.cluster, self.unit, self.hac, self.spatial) == (None, None, None, ())


def read_keywords(
    table: Table,
    cluster: Any = None,
    weights: Any = None,
    absorb: Any = None,
    time: Any = None,
    unit: Any = None,
    hac: Any = None,
    offset: Any = None,
    exposure: Any = None,
    spatial: Any = None,
    distance: Any = None,
) -> Keywords:
    _check_hac(hac, cluster, time, unit)

    def column(value: Any, keyword: str, unnamed: str = "") -> str | None:
        if value is None:
            return None
        if isinstance(value, list | tuple) and 0 < len(value) < min(table.n, 4):
            if len(value) > 1:
                raise OptionError(f"{keyword}= takes one column, but was given {len(value)}.")
            value = value[0]
        if isinstance(value, str | int):
            if found := table.find(str(value)):
                return found
            if keyword in ("cluster", "unit") and (parts := table.parts(str(value))):
                return ":".join(parts)
            if re.search(r"[+*/~(]", str(value)):
                several = ', or a list of them such as ["unit", "year"]' * (keyword == "cluster")
                raise OptionError(
                    f"{keyword}={value!r} is not a column. It takes a name{several}, and no "
                    "formula. Add any computed column to the data first."
                )
            absent = next((p for p in re.split("[:^]", str(value)) if not table.find(p)), value)
            raise table.unknown(str(absent).strip(), f", which {keyword}= names")
        name = getattr(value, "name", None)
        name = name if isinstance(name, str) and name else unnamed or keyword
        if isinstance(value, pd.Series) and name in table.labels:
            own = table.series(name)
            if as_series(value, name).equals(own):  # df.g means what "g" means
                return name
        return table.add(name, value, f"{keyword}=")

    def listed(value: Any, most: int) -> list[Any]:
        if isinstance(value, pd.DataFrame):
            return [series for _, series in value.items()]
        if getattr(value, "ndim", 1) == 2:
            return list(value.T)
        return list(value) if isinstance(value, list | tuple) and len(value) <= most else [value]

    absorbed: list[Absorb] = []
    one_a_row = isinstance(absorb, Sized) and len(absorb) == table.n
    for each in listed(absorb, 10 if one_a_row else table.n):
        if isinstance(each, str) and not table.find(each):
            absorbed += read_absorb(each, table)
        elif name := column(each, "absorb"):
            absorbed.append(Absorb((name,)))
    clusters: tuple[str, ...] | None = ()
    if cluster is not False:
        named = filter(None, (column(each, "cluster") for each in listed(cluster, 4)))
        clusters = tuple(dict.fromkeys(named)) or None
    if clusters and len(clusters) > 2:
        raise OptionError(f"cluster= takes one or two columns, but was given {len(clusters)}.")
    table.time, table.unit = column(time, "time"), column(unit, "unit")
    scale = column(offset, "offset"), column(exposure, "exposure")
    order = table.time, table.unit, hac
    coordinates = [] if spatial is None else listed(spatial, 2)
    _check_spatial(coordinates, distance, bool(clusters) or hac is not None)
    where = tuple(
        filter(None, map(column, coordinates, ["spatial"] * 2, ["latitude", "longitude"]))
    )
    weighting = column(weights, "weights")
    return Keywords(clusters, weighting, (*absorbed,), *order, *scale, where, float(distance or 0))


def _check_spatial(coordinates: list[Any], distance: Any, has_rival: bool) -> None:
    if not coordinates and distance is None:
        return
    if len(coordinates) != 2 or any(each is None for each in coordinates):
        raise OptionError('Conley\'s errors need two columns, as in spatial=("lat", "lon").')
    if not isinstance(distance, Real) or isinstance(distance, bool) or not float(distance) > 0:
        raise OptionError(
            "spatial= needs distance=, the positive number of kilometres within which rows may "
            f"depend on each other. It was {distance!r}."
        )
    if has_rival:
        raise OptionError(
            "spatial=, cluster= and hac= each say how rows depend on one another, so give one. "
            "spatial= already allows any correlation over time at one place."
        )


def _check_hac(hac: Any, cluster: Any, time: Any, unit: Any) -> None:
    if hac is None:
        return
    lags = isinstance(hac, Integral) and not isinstance(hac, bool) and int(hac) >= 0
    if not lags and not (isinstance(hac, str) and hac in ("auto", "newey-west")):
        raise OptionError(f'hac must be a count of lags, "auto" or "newey-west". It was {hac!r}.')
    if cluster is not None and cluster is not False:
        raise OptionError(
            "cluster= and hac= each say how rows depend on one another, so give only one. Clusters "
            "allow any serial correlation within a unit. In a long panel, hac= with time= also "
            'allows shocks that all units share. So does cluster=["unit", "year"].'
        )
    if unit is not None and time is None:
        raise OptionError("hac= in a panel needs time=, the column that says which rows coincide.")
