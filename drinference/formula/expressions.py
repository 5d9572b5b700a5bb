"""One expression of a formula, such as x, log(x) or C(g), and how to compute it again."""

import ast
import importlib
import pickle
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from ..data.table import Table
from ..data.values import spelt
from ..design import Array
from ..errors import DRInferenceError, FormulaError
from .functions import Categories
from .operations import Steps
from .resolver import Resolver, words


class Expression:
    """Python code over columns. It keeps the caller's objects that it names, and no others."""

    foreign = shifted = False
    words: frozenset[str] = frozenset()  # the names and attributes that it mentions
    strings: frozenset[str] = frozenset()

    def __init__(self, code: str, table: Table, env: EvalEnvironment) -> None:
        self.code = code
        self.column = table.find(code)  # set if the expression is a column and nothing more
        self.factor_of: str | None = None  # set if it is C() of a column
        self.objects: dict[str, Any] = {}
        self.packed: dict[str, str | bytes] = {}
        if self.column:
            self.variables: tuple[str, ...] = (self.column,)
            return
        try:
            tree = ast.parse(code, mode="eval").body
        except (SyntaxError, ValueError):
            raise FormulaError(
                f"{code!r} is neither a column nor Python code. Join terms with +, and put "
                "backticks around a column name that holds spaces or symbols."
            ) from None
        nodes = list(ast.walk(tree))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.words = frozenset(words(tree))
        resolver = Resolver(code, table, env, local)
        tree = resolver.visit(tree)
        resolver.strip_labels()
        self.source, self.objects, self.inputs = (
            ast.unparse(tree),
            resolver.objects,
            resolver.inputs,
        )
        self.variables = tuple(dict.fromkeys(name for name, _ in self.inputs.values()))
        self.strings = frozenset(str(node.value) for node in resolver.strings)
        self.foreign, self.shifted = resolver.foreign, resolver.shifted
        if not self.variables:
            raise FormulaError(f"{code} uses no column of the data. Leave it out.")
        if self.source in self.inputs:
            self.column = self.variables[0]
        elif code.startswith(("C(", "factor(")) and isinstance(tree, ast.Call) and tree.args:
            self.factor_of = self.variables[0] if ast.unparse(tree.args[0]) in self.inputs else None

    @property
    def handles_infinity(self) -> bool:
        """Whether it says what to do with them, as x.replace(np.inf, np.nan) does."""
        return bool(self.words & {"inf", "isinf", "isfinite"} - set(self.variables))

    def __call__(self, table: Table, rows: Array | slice, steps: Steps) -> Any:
        scope, index = self.unpacked() | {"_steps": steps}, table.row_labels(rows)
        for alias, (name, as_labels) in self.inputs.items():
            column = table[name]
            # Code that mentions a string, as in I(grade == "3+"), means to treat text as text.
            labelled = isinstance(column.values, pd.Categorical)
            raw = (
                as_labels or column.boolean or (labelled and (self.strings or "str" in self.words))
            )
            values = column.labels(rows) if raw else column.read(rows, numeric=True)
            is_text = column.text and not isinstance(values, np.ndarray)
            dtype = object if is_text and not self.factor_of else None
            scope[alias] = pd.Series(values, index, dtype, copy=True)
        try:
            with np.errstate(all="ignore"):
                return eval(self.source, scope)
        except DRInferenceError:
            raise
        except Exception as error:
            labels = [n for n in self.variables if isinstance(table[n].values, pd.Categorical)]
            hint = f" Note that {spelt(labels[0])} holds labels, not numbers." if labels else ""
            reason = str(error).rstrip(".")
            raise FormulaError(f"{self.code} cannot be computed: {reason}.{hint}") from error

    def __getstate__(self) -> dict[str, Any]:
        # Each object is packed alone, so that a fit loads even where its functions do not exist.
        packed = dict(self.packed)
        for alias, value in self.objects.items():
            try:
                module = isinstance(value, ModuleType)
                packed[alias] = value.__name__ if module else pickle.dumps(value)
            except (pickle.PicklingError, AttributeError, TypeError):
                packed[alias] = b""
        return {**vars(self), "objects": {}, "packed": packed}

    def unpacked(self) -> dict[str, Any]:
        try:
            return self.objects | {
                alias: importlib.import_module(item)
                if isinstance(item, str)
                else pickle.loads(item)
                for alias, item in self.packed.items()
            }
        except (EOFError, AttributeError, ImportError):
            raise FormulaError(
                f"{self.code} calls a function that did not survive pickling. Define it at the "
                "top level of a module, or store its result as a column, and fit again."
            ) from None


class Grouping(Expression):
    """A column as `absorb=` takes it: as categories, or for a trend as it is."""

    def __init__(self, name: str, numeric: bool = False) -> None:
        self.code, self.variables, self.objects, self.packed = name, (name,), {}, {}
        self.column, self.factor_of = (name, None) if numeric else (None, name)

    def __call__(self, table: Table, rows: Array | slice, steps: Steps) -> Categories:
        return Categories(table[self.code].labels(rows))
