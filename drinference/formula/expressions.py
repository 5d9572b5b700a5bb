"""One expression of a formula, such as x, log(x) or C(g), and how to compute it again."""

import ast
import builtins
import importlib
import pickle
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from ..design import Array
from ..errors import DRInferenceError, FormulaError
from .functions import NAMES, Categories
from .table import Table
from .values import not_finite, spelt


class Remembered:
    """A patsy transform, such as center(), that learns its state from the rows fitted."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.state: dict[str, Any] | None = None  # held apart, as patsy's objects do not pickle

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        transform = self.kind()
        if self.state is None:
            transform.memorize_chunk(*arguments, **options)
            transform.memorize_finish()
            self.state = vars(transform)
        vars(transform).update(self.state)
        return transform.transform(*arguments, **options)


def number(value: Any) -> Any:
    """Make (x > 0) + (z > 0) a count, where numpy would make it an `or`."""
    return value.astype(float) if getattr(value, "dtype", None) == np.dtype(bool) else value


def logical(value: Any) -> Any:
    """Let &, | and ~ work on a 0/1 column, whatever its dtype was."""
    binary = isinstance(value, pd.Series) and value.isin([0, 1]).all()
    return value.astype(bool) if binary else value


class Resolver(ast.NodeTransformer):
    """Rename each column and outside object in an expression, and note what each stands for."""

    def __init__(self, code: str, table: Table, env: EvalEnvironment, local: set[str]) -> None:
        self.code, self.table, self.env, self.local = code, table, env, local
        self.inputs: dict[str, tuple[str, bool]] = {}
        self.objects: dict[str, Any] = {}
        self.strings: list[ast.Constant] = []
        self.foreign = False  # whether it calls anything but our own functions

    def column(self, name: str, as_labels: bool = False) -> ast.Name:
        alias = f"_column{len(self.inputs)}"
        self.inputs[alias] = (name, as_labels)
        return ast.Name(alias)

    def outside(self, value: Any) -> ast.Name:
        alias = f"_object{len(self.objects)}"
        self.objects[alias] = value
        return ast.Name(alias)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if isinstance(node.value, str):
            self.strings.append(node)
        return node

    def strip_labels(self) -> None:
        """Keep I(g == " yes") true of the rows whose labels have lost that space."""
        columns = [self.table[name] for name, _ in self.inputs.values()]
        for node in self.strings:
            stripped = str(node.value).strip()
            if any(column.text and stripped in column.values.categories for column in columns):
                node.value = stripped

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.local:
            return node
        if found := self.table.find(node.id):
            return self.column(found)
        value = self.env.namespace.get(node.id, NAMES.get(node.id, vars(builtins).get(node.id)))
        if isinstance(value, pd.Series | np.ndarray) and value.shape == (self.table.n,):
            return self.column(self.table.add(node.id, value, node.id))
        if value is None or node.id == self.code or isinstance(value, pd.DataFrame):
            where = "" if node.id == self.code else f", which {self.code} uses"
            raise self.table.unknown(node.id, where)
        return self.outside(value)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in ("np", "pd"):
            return ast.Attribute(self.outside(NAMES[node.value.id]), node.attr)
        if found := self.table.find(ast.unparse(node)):  # a name such as educ.years
            return self.column(found)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.foreign |= getattr(node.func, "id", None) not in ("Q", *NAMES)
        if not isinstance(node.func, ast.Name) or node.func.id in self.local:
            return self.generic_visit(node)
        name = node.func.id
        if name == "Q" and len(node.args) == 1:
            quoted = node.args[0]
            label = quoted.value if isinstance(quoted, ast.Constant) else None
            label = self.env.namespace.get(quoted.id) if isinstance(quoted, ast.Name) else label
            if found := self.table.find(str(label)):
                return self.column(found)
            raise self.table.unknown(str(label))
        function = NAMES.get(name) or self.env.namespace.get(name, vars(builtins).get(name))
        if not callable(function):
            raise FormulaError(
                f"{self.code} calls {name}(), which is not a function. Define or import it, "
                f"or use one of {', '.join(n for n in NAMES if callable(NAMES[n]))}."
            )
        kind = getattr(function, "__patsy_stateful_transform__", None)
        arguments = [self.visit(argument) for argument in node.args]
        if name in ("C", "factor") and arguments:
            alias = getattr(arguments[0], "id", "")
            if alias in self.inputs:
                self.inputs[alias] = (self.inputs[alias][0], True)
        keywords = [self.visit(keyword) for keyword in node.keywords]
        return ast.Call(self.outside(Remembered(kind) if kind else function), arguments, keywords)

    def through(self, function: Any, node: ast.expr) -> ast.expr:
        return ast.Call(self.outside(function), [self.visit(node)], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        cast = logical if isinstance(node.op, ast.BitAnd | ast.BitOr | ast.BitXor) else number
        return ast.BinOp(self.through(cast, node.left), node.op, self.through(cast, node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        cast = logical if isinstance(node.op, ast.Invert) else number
        return ast.UnaryOp(node.op, self.through(cast, node.operand))


class Expression:
    """Python code over columns. It keeps the caller's objects that it names, and no others."""

    foreign = False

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
        resolver = Resolver(code, table, env, local)
        tree = resolver.visit(tree)
        resolver.strip_labels()
        self.source, self.objects, self.inputs = (
            ast.unparse(tree),
            resolver.objects,
            resolver.inputs,
        )
        self.variables = tuple(dict.fromkeys(name for name, _ in self.inputs.values()))
        self.has_text, self.foreign = bool(resolver.strings), resolver.foreign
        if not self.variables:
            raise FormulaError(f"{code} uses no column of the data. Leave it out.")
        if self.source in self.inputs:
            self.column = self.variables[0]
        elif code.startswith(("C(", "factor(")) and isinstance(tree, ast.Call) and tree.args:
            self.factor_of = self.variables[0] if ast.unparse(tree.args[0]) in self.inputs else None

    def forget(self) -> None:
        """Let transforms such as center() learn again, from other rows."""
        for value in self.objects.values():
            if isinstance(value, Remembered):
                value.state = None

    def __call__(self, table: Table, rows: Array | slice) -> Any:
        if self.column:
            return table[self.column].read(rows)
        scope = self.unpacked()
        for alias, (name, as_labels) in self.inputs.items():
            column = table[name]
            # Code that mentions a string, as in I(grade == "3+"), means to treat text as text.
            raw = as_labels or (self.has_text and column.text)
            values = column.labels(rows) if raw else column.read(rows, numeric=True)
            if isinstance(values, np.ndarray) and np.isinf(values).any():
                raise not_finite(name, np.isinf(values))
            is_text = column.text and not as_labels and not isinstance(values, np.ndarray)
            scope[alias] = pd.Series(values, dtype=object if is_text else None, copy=True)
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
    """A column taken as categories, as `absorb=` and `cluster=` take it."""

    def __init__(self, name: str) -> None:
        self.code, self.variables = name, (name,)
        self.column, self.factor_of, self.objects, self.packed = None, name, {}, {}

    def __call__(self, table: Table, rows: Array | slice) -> Categories:
        return Categories(table[self.code].labels(rows))
