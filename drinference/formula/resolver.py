"""An expression's code, rewritten to name its columns and to go through `Steps`."""

import ast
import builtins
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from ..data.periods import in_order
from ..data.table import Table
from ..errors import FormulaError
from .functions import NAMES, Remembered
from .operations import MISSING_TESTS
from .shifts import SHIFTS, Shift
from .splines import CurveBasis

ACCESSORS = ("str", "dt", "cat")
OPERATORS: dict[Any, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.USub: "neg", ast.UAdd: "pos"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}


def words(*trees: ast.AST) -> set[str]:
    """Return the names and attributes that some code mentions."""
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}


def step(kind: str, *arguments: Any, keywords: list[Any] | None = None) -> ast.Call:
    given = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Attribute(ast.Name("_steps"), kind), given, keywords or [])


class Resolver(ast.NodeTransformer):
    """Rename each column and outside object in an expression, and note what each stands for."""

    def __init__(self, code: str, table: Table, env: EvalEnvironment, local: set[str]) -> None:
        self.code, self.table, self.env, self.local = code, table, env, local
        self.inputs: dict[str, tuple[str, bool]] = {}
        self.objects: dict[str, Any] = {}
        self.strings: list[ast.Constant] = []
        self.foreign = False  # whether it calls anything that might look at other rows
        self.shifted = False  # whether it surely does, by lag() or its like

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
        if found := self.table.find(ast.unparse(node)):  # a name such as educ.years
            return self.column(found)
        if column := self.of_frame(node, node.attr):
            return column
        if isinstance(node.value, ast.Attribute) and node.value.attr in ACCESSORS:
            return step("attribute", f"{node.value.attr}.{node.attr}", self.visit(node.value.value))
        return ast.Attribute(self.owner(node.value), node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        label = node.slice.value if isinstance(node.slice, ast.Constant) else None
        return self.of_frame(node, label) or self.generic_visit(node)

    def of_frame(self, node: ast.Attribute | ast.Subscript, label: Any) -> ast.Name | None:
        """Read df.x, df["x"] or df.index, where df is a frame of the caller's."""
        name = getattr(node.value, "id", "")
        frame = (
            None if name in self.local or self.table.find(name) else self.env.namespace.get(name)
        )
        if not isinstance(frame, pd.DataFrame) or label not in (*frame.columns, "index"):
            return None
        values = frame[label] if label in frame else frame.index.to_series()
        if (own := self.table.find(str(label))) and self.table.series(own).equals(values):
            return self.column(own)
        return self.column(self.table.add(ast.unparse(node), values, ast.unparse(node)))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        if isinstance(node.func, ast.Name) and name == "Q" and len(node.args) == 1:
            return self.quoted(node.args[0])
        self.foreign |= not (name in NAMES or isinstance(vars(np).get(name), np.ufunc))
        tables = [a for a in node.args if isinstance(a, ast.Lambda | ast.Dict | ast.List)]
        literals = [a for a in tables if not isinstance(a, ast.Lambda)]
        aware = bool(words(*tables) & MISSING_TESTS) or "nan" in words(*literals)
        aware |= any(keyword.arg in ("na", "dummy_na") for keyword in node.keywords)
        arguments = [self.visit(argument) for argument in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        if name in ("C", "factor", "groupby") and (arguments or keywords):
            first = arguments[0] if arguments else keywords[0].value
            for key in getattr(first, "elts", [first]):
                if (alias := getattr(key, "id", "")) in self.inputs:
                    self.inputs[alias] = (self.inputs[alias][0], True)
        if isinstance(node.func, ast.Attribute):
            owner = node.func.value
            if isinstance(owner, ast.Attribute) and owner.attr in ACCESSORS:
                name, owner = f"{owner.attr}.{name}", owner.value
            return step("method", name, aware, self.owner(owner), *arguments, keywords=keywords)
        if name in SHIFTS and name not in self.local and self.is_ours(name):
            return self.shift(name, arguments, keywords)
        if not isinstance(node.func, ast.Name) or name in self.local:
            return ast.Call(self.visit(node.func), arguments, keywords)
        if name in ("C", "factor", "I"):
            return ast.Call(self.function(name), arguments, keywords)
        return step("call", name, aware, self.function(name), *arguments, keywords=keywords)

    def is_ours(self, name: str) -> bool:
        """Without time=, the caller's own lag() is meant if there is one."""
        return self.table.time is not None or not callable(self.env.namespace.get(name))

    def shift(self, name: str, arguments: list[ast.expr], keywords: list[Any]) -> ast.Call:
        time, unit = self.table.time, self.table.unit
        if time is None:
            raise FormulaError(
                f"{self.code} needs to know the order of the rows. Name the column of periods with "
                "time=, and in a panel that of the units with unit=."
            )
        self.shifted, times = True, in_order(time, self.table[time].labels(slice(None)))[1]
        order = [self.column(c, as_labels=True) if c else ast.Constant(None) for c in (time, unit)]
        return ast.Call(
            self.outside(Shift(name, time, unit, times)), [*order, *arguments], keywords
        )

    def quoted(self, node: ast.expr) -> ast.Name:
        label = node.value if isinstance(node, ast.Constant) else None
        label = self.env.namespace.get(node.id) if isinstance(node, ast.Name) else label
        if found := self.table.find(str(label)):
            return self.column(found)
        raise self.table.unknown(str(label))

    def owner(self, node: ast.expr) -> ast.expr:
        """Resolve what stands before a dot, where np and pd are never columns."""
        if isinstance(node, ast.Name) and node.id in ("np", "pd"):
            return self.outside(NAMES[node.id])
        return self.visit(node)

    def function(self, name: str) -> ast.Name:
        if name == "s" and not self.code.startswith("s("):
            raise FormulaError(f"In {self.code}, s() must be a term of its own.")
        if name == "offset":
            raise FormulaError(f"{self.code} must be a term of its own, among the controls.")
        function = NAMES.get(name) or self.env.namespace.get(name, vars(builtins).get(name))
        if name == "i" and not callable(function):
            raise FormulaError(
                f"For {self.code}, write C(x), or with a reference C(x, Treatment(-1))."
            )
        if not callable(function):
            raise FormulaError(
                f"{self.code} calls {name}(), which is not a function. Define or import it, "
                f"or use one of {', '.join(n for n in NAMES if callable(NAMES[n]))}."
            )
        if function is CurveBasis:
            return self.outside(CurveBasis())
        kind = getattr(function, "__patsy_stateful_transform__", None)
        return self.outside(Remembered(kind) if kind else function)

    def operation(self, node: ast.expr, op: ast.AST, *operands: ast.expr) -> ast.AST:
        if type(op) not in OPERATORS:
            return self.generic_visit(node)
        aware = isinstance(op, ast.BitAnd | ast.BitOr) and bool(words(node) & MISSING_TESTS)
        return step("operate", OPERATORS[type(op)], aware, *map(self.visit, operands))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self.operation(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return self.operation(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1:
            return self.generic_visit(node)
        return self.operation(node, node.ops[0], node.left, *node.comparators)
