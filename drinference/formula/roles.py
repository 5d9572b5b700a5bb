"""Which term or column plays which role, from a formula and its keywords."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from patsy import EvalEnvironment

from ..data.table import Table, as_series
from ..errors import FormulaError, OptionError
from .expressions import Expression
from .syntax import instrument_tree, marked, split
from .terms import Model, Term, codes, expand, has_dot, identity, summands, unfold


@dataclass(frozen=True)
class Keywords:
    """The names, in the table, of the columns that `cluster`, `weights` and `absorb` give."""

    cluster: str | None
    weights: str | None
    absorb: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [name for name in (self.cluster, self.weights, *self.absorb) if name is not None]


def read_keywords(table: Table, cluster: Any, weights: Any, absorb: Any) -> Keywords:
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
            if re.search(r"[+*/^~(]", str(value)):
                several = ', or a list of them such as ["unit", "year"]' * (keyword == "absorb")
                raise OptionError(
                    f"{keyword}={value!r} is not a column. It takes a name{several}, and no "
                    "formula. Add any computed column to the data first."
                )
            raise table.unknown(str(value), f", which {keyword}= names")
        name = getattr(value, "name", None)
        name = name if isinstance(name, str) and name else keyword
        if isinstance(value, pd.Series) and name in table.labels:
            own = table.series(name)
            if as_series(value, name).equals(own):  # df.g means what "g" means
                return name
        return table.add(name, value, f"{keyword}=")

    if isinstance(absorb, pd.DataFrame):
        absorb = [series for _, series in absorb.items()]
    elif getattr(absorb, "ndim", 1) == 2:
        absorb = list(absorb.T)
    elif not isinstance(absorb, list | tuple) or len(absorb) == table.n > 10:
        absorb = [absorb]
    absorbed = tuple(filter(None, (column(value, "absorb") for value in absorb)))
    clusters = column(cluster, "cluster") or next(iter(absorbed), None)
    return Keywords(clusters, column(weights, "weights"), absorbed)


def read_model(
    formula: str,
    data: Any,
    env: EvalEnvironment,
    cluster: Any,
    weights: Any,
    absorb: Any,
    instruments: Any,
    reserved: Sequence[str] = (),
) -> tuple[Model, Table, Keywords]:
    left, middle, right = split(formula)
    table = Table(data)
    keywords = read_keywords(table, cluster, weights, absorb)
    if left.type != "PYTHON_EXPR":
        message = "A formula has one outcome. For arithmetic on it, write I(y1 - y0)."
        raise marked(message, left.origin)
    outcome = expand(left)[0][0]

    controls = expand(right, ())
    written = {identity(term) for term in unfold(controls)[0]}

    def effects(tree: Any) -> tuple[Term, ...]:
        # In a * x | x, the main effect of x is a control's. Written as a + x | x, it is a mistake.
        asked = {t for _, node in summands(tree) if node.type != "*" for t in expand(node)}
        terms = expand(tree)
        return tuple(t for t in terms if t in asked or identity(t) not in written) or terms

    treatments = effects(middle)
    if not treatments:
        raise marked("The formula has no treatment. Name one left of the |.", middle.origin)
    exogenous = () if instruments is None else effects(instrument_tree(as_terms(instruments)))
    if instruments is not None and not exogenous:
        raise FormulaError(f"instruments={instruments!r} has no terms. Name one, or pass None.")

    if has_dot(right):
        taken = [outcome, *leading(treatments), *leading(exogenous)]
        used = {name for code in taken for name in Expression(code, table, env).variables}
        factors = [code for code in codes(controls) if code.startswith(("C(", "factor("))]
        used |= {Expression(code, table, env).factor_of or "" for code in factors}
        used |= {*keywords.names, *reserved}
        # pandas gives this name to the row numbers of a file that was saved with its index.
        used |= {name for name in table.labels if re.fullmatch(r"Unnamed: \d+", name)}
        controls = expand(right, tuple(name for name in table.labels if name not in used))
    controls, smooths = unfold(controls)
    return Model(outcome, treatments, controls, exogenous, smooths), table, keywords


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
