"""Which term or column plays which role, from a formula and its keywords."""

import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd
from patsy import EvalEnvironment

from ..data.table import Table, as_series
from ..errors import FormulaError, OptionError
from .absorb import Absorb, read_absorb
from .expressions import Expression
from .syntax import instrument_tree, marked, split
from .terms import (
    Model,
    Term,
    codes,
    expand,
    has_dot,
    identity,
    offsets_apart,
    summands,
    unfold,
    with_levels,
)

MOST_NAMES = 1000  # a longer list is a column's values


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

    def groups(self, table: Table) -> list[str]:
        """Return the columns that label the units, clusters and fixed effects."""
        named = filter(None, (*(self.cluster or ()), self.unit))
        own = [part for name in named for part in table.parts(name) or [name]]
        return own + [name for each in self.absorb for name in each.groups]

    def names(self, table: Table) -> list[str]:
        trends = (name for each in self.absorb for name in each.trends)
        others = self.weights, *trends, self.time, self.offset, self.exposure
        return [*self.groups(table), *filter(None, others)]

    @property
    def leaves_cluster_open(self) -> bool:
        return self.cluster is None and self.unit is None and self.hac is None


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
) -> Keywords:
    _check_hac(hac, cluster, time, unit)

    def column(value: Any, keyword: str) -> str | None:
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
        name = name if isinstance(name, str) and name else keyword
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
    return Keywords(clusters, column(weights, "weights"), (*absorbed,), *order, *scale)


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


def read_model(
    formula: str,
    data: Any,
    env: EvalEnvironment,
    about_rows: dict[str, Any],
    instruments: Any,
    reserved: Sequence[str] = (),
    subset: Any = None,
) -> tuple[Model, Table, Keywords]:
    left, middle, right = split(formula)
    texts = None if has_dot(right) else _texts(formula, instruments, *about_rows.values())
    table = Table(data, texts, subset)
    keywords = read_keywords(table, **about_rows)
    if left.type != "PYTHON_EXPR":
        message = "A formula has one outcome. For arithmetic on it, write I(y1 - y0)."
        raise marked(message, left.origin)
    outcome = expand(left)[0][0]

    controls = expand(right, ())
    plain, smooths = unfold(controls)
    # In a * s(x) | x, the curve of x itself is the learners' job.
    written = {identity(t) for t in plain} | {identity((f"s({t[0]})",)) for t in plain if not t[1:]}

    def effects(tree: Any) -> tuple[Term, ...]:
        # In a * x | x, the main effect of x is a control's. Written as a + x | x, it is a mistake.
        asked = {t for _, node in summands(tree) if node.type != "*" for t in expand(node)}
        terms = with_levels(expand(tree))
        return tuple(t for t in terms if t in asked or identity(t) not in written) or terms

    treatments = () if middle is None else effects(middle)
    if middle is None and instruments is not None:
        raise FormulaError(
            "With instruments=, the formula needs a | after the treatments that they stand for, as "
            "in y ~ a | x1 + x2."
        )
    if middle is not None and not treatments:
        raise marked("The formula has no treatment. Name one left of the |.", middle.origin)
    exogenous = () if instruments is None else effects(instrument_tree(as_terms(instruments)))
    if instruments is not None and not exogenous:
        raise FormulaError(f"instruments={instruments!r} has no terms. Name one, or pass None.")

    if has_dot(right):
        taken = [outcome, *leading(treatments), *leading(exogenous), *offsets_apart(controls)[1]]
        used = {name for code in taken for name in Expression(code, table, env).variables}
        factors = [code for code in codes(controls) if code.startswith(("C(", "factor("))]
        used |= {Expression(code, table, env).factor_of or "" for code in factors}
        used |= {*keywords.names(table), *reserved}
        # pandas gives this name to the row numbers of a file that was saved with its index.
        used |= {name for name in table.labels if re.fullmatch(r"Unnamed: \d+", name)}
        controls = expand(right, tuple(name for name in table.labels if name not in used))
    controls, offsets = offsets_apart(controls)
    controls, smooths = unfold(controls)
    model = Model(outcome, treatments, controls, exogenous, smooths, middle is None, offsets)
    return model, table, keywords


def _texts(*values: Any) -> list[str]:
    """Return all in some arguments that may name a column."""
    each = (value[:MOST_NAMES] if isinstance(value, list | tuple) else [value] for value in values)
    return [str(name) for names in each for name in names if isinstance(name, str | int)]


def as_terms(instruments: Any) -> str:
    names = instruments if isinstance(instruments, list | tuple) else [instruments]
    if not all(isinstance(name, str) for name in names):
        raise OptionError(
            "With a formula, instruments= takes terms such as 'z1 + z2'. "
            "Add the instruments to the data, and give their names."
        )
    return " + ".join(names)


def leading(terms: tuple[Term, ...]) -> list[str]:
    """Return the expressions whose effects are wanted, without those that only modify them."""
    main = [term[0] for term in terms if len(term) == 1]
    return main + codes(term for term in terms if not set(term) & set(main))
