"""Which term or column plays which role, from a formula and its keywords."""

import re
from collections.abc import Sequence
from typing import Any

from patsy import EvalEnvironment

from ..data.table import Table
from ..errors import FormulaError, OptionError
from ..formula.expressions import Expression
from ..formula.syntax import instrument_tree, marked, split
from ..formula.terms import (
    Model,
    Term,
    constant_apart,
    expand,
    expressions_of,
    has_dot,
    identity,
    offsets_apart,
    summands,
    unfold,
    with_levels,
)
from ..sample.keywords import Keywords, read_keywords

MOST_NAMES = 1000  # a longer list is a column's values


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
    right, constant = constant_apart(right) if middle is None else (right, True)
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
        factors = [code for code in expressions_of(controls) if code.startswith(("C(", "factor("))]
        used |= {Expression(code, table, env).factor_of or "" for code in factors}
        used |= {*keywords.names(table), *reserved}
        # pandas gives this name to the row numbers of a file that was saved with its index.
        used |= {name for name in table.labels if re.fullmatch(r"Unnamed: \d+", name)}
        controls = expand(right, tuple(name for name in table.labels if name not in used))
    controls, offsets = offsets_apart(controls)
    controls, smooths = unfold(controls)
    model = Model(
        outcome, treatments, controls, exogenous, smooths, middle is None, offsets, constant
    )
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
    return main + expressions_of(term for term in terms if not set(term) & set(main))
