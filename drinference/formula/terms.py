"""The algebra of terms: what `+`, `-`, `:`, `*`, `/`, `**`, `.` and `s()` expand to."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from patsy.infix_parser import ParseNode
from patsy.tokens import normalize_token_spacing

from ..errors import FormulaError
from .syntax import marked, misplaced, nodes

Term = tuple[str, ...]  # the code of each expression in a product, such as ("a", "log(x)")
MAX_TERMS = 100_000
NO_CONSTANT = (
    "A model with a | always has a constant. Leave this out, or write | 1 for no controls."
)
SMOOTH = re.compile(r"s\(.*\)")
OFFSET = re.compile(r"offset\((.*)\)")
LITERAL = re.compile(r"""Q\((['"])([^'"\\]*)\1\)""")


@dataclass(frozen=True)
class SmoothTerm:
    """The code of each part of an `s()` term."""

    name: str
    arguments: tuple[str, ...]
    k: str | None
    by: str | None

    @property
    def without_by(self) -> "SmoothTerm":
        return SmoothTerm(f"s({', '.join(self.arguments)})", self.arguments, self.k, None)

    @property
    def lines(self) -> list[Term]:
        """The terms that make up its unpenalised part."""
        lines: list[Term] = [(x,) for x in self.arguments]
        if self.by is not None:
            lines += [(self.by,), *((x, self.by) for x in self.arguments)]
        return lines


@dataclass(frozen=True)
class Model:
    """The terms in each role."""

    outcome: str
    treatments: tuple[Term, ...]  # none if the formula has no bar
    controls: tuple[Term, ...]
    instruments: tuple[Term, ...] = ()
    smooths: tuple[SmoothTerm, ...] = ()
    every_term: bool = False  # whether it is, or comes from, a formula with no bar
    offsets: tuple[str, ...] = ()  # the code inside each offset()
    constant: bool = True
    first_level: bool = False  # whether that of two labels is the outcome's 1


def identity(term: Term) -> frozenset[str]:
    """Return what a term is known by, so that a:b is b:a, and Q("x") is x."""
    return frozenset(match[2] if (match := LITERAL.fullmatch(code)) else code for code in term)


def distinct(terms: Iterable[Term]) -> tuple[Term, ...]:
    seen: dict[frozenset[str], Term] = {}
    for term in terms:
        seen.setdefault(identity(term), term)
    return tuple(seen.values())


def expressions_of(terms: Iterable[Term]) -> list[str]:
    """Return the expressions that the terms use, each once."""
    return list(dict.fromkeys(code for term in terms for code in term))


def summands(node: ParseNode) -> list[tuple[str, ParseNode]]:
    """Flatten a sum with a loop, because a long one is deeper than Python's stack."""
    found = []
    while node.type in ("+", "-") and len(node.args) == 2:
        found.append((node.type, node.args[1]))
        node = node.args[0]
    return [("+", node), *reversed(found)]


@lru_cache(maxsize=128)
def constant_apart(tree: ParseNode) -> tuple[ParseNode, bool]:
    """Return a sum without its 0, 1 and -1, and whether the last of those leaves a constant."""
    rest, constant = ParseNode("ONE", tree.token, [], tree.origin), True
    for sign, part in summands(tree):
        negated = part.type == "-" and len(part.args) == 1
        if (kind := (part.args[0] if negated else part).type) in ("ZERO", "ONE"):
            constant = (kind == "ONE") ^ negated ^ (sign == "-")
        else:
            rest = ParseNode(sign, tree.token, [rest, part], tree.origin)
    return rest, constant


@lru_cache(maxsize=128)
def has_dot(tree: ParseNode) -> bool:
    return any(node.type == "PYTHON_EXPR" and node.token.extra == "." for node in nodes(tree))


def products(left: tuple[Term, ...], right: tuple[Term, ...]) -> tuple[Term, ...]:
    if len(left) * len(right) > MAX_TERMS:
        raise FormulaError(
            f"The formula expands to over {MAX_TERMS:,} interactions. Leave them out: "
            "the default learner looks for interactions by itself."
        )
    return distinct(tuple(dict.fromkeys(a + b)) for a in left for b in right)


@lru_cache(maxsize=256)
def expand(node: ParseNode, dot: tuple[str, ...] | None = None) -> tuple[Term, ...]:
    """Return a tree's terms. `dot` is given for the controls: the columns that `.` stands for."""
    if node.type in ("~", "|"):
        raise misplaced(node)
    if node.type == "ONE":
        return ()
    if node.type == "ZERO" or (node.type == "-" and [n.type for n in node.args] == ["ONE"]):
        raise marked(NO_CONSTANT, node.origin)
    if node.type == "+" and len(node.args) == 1:
        return expand(node.args[0], dot)
    if node.type == "NUMBER" or len(node.args) == 1:
        raise marked("Arithmetic goes inside I(), as in I(2 * x) or I(-x).", node.origin)
    if node.type == "PYTHON_EXPR":
        code = node.token.extra
        if dot is None and code == ".":
            raise marked(f"{code} can stand only among the controls, right of |.", node.origin)
        return tuple((name,) for name in dot or ()) if code == "." else ((code,),)
    if node.type in ("+", "-"):
        return add(node, dot)
    left = expand(node.args[0], dot)
    if node.type == "**":
        return power(node, left)
    right = expand(node.args[1], dot)
    if "ONE" in (node.args[0].type, node.args[1].type):
        raise marked("Arithmetic goes inside I(), as in I(1 / x).", node.origin)
    if node.type == "/":
        return distinct(left + products((tuple(expressions_of(left)),), right))
    return distinct((left + right if node.type == "*" else ()) + products(left, right))


def add(node: ParseNode, dot: tuple[str, ...] | None) -> tuple[Term, ...]:
    terms: dict[frozenset[str], Term] = {}
    for sign, part in summands(node):
        if sign == "-" and part.type == "ONE":
            raise marked(NO_CONSTANT, part.origin)
        given = {identity(term): term for term in expand(part, dot)}
        if sign == "+":
            terms.update({key: term for key, term in given.items() if key not in terms})
        elif not given.keys() & terms.keys() and not (dot == () and has_dot(node)):
            message = "This term is not there to be removed. For a difference, write I(x - z)."
            raise marked(message, part.origin)
        else:
            terms = {key: term for key, term in terms.items() if key not in given}
    return tuple(terms.values())


def power(node: ParseNode, base: tuple[Term, ...]) -> tuple[Term, ...]:
    exponent = node.args[1].origin.relevant_code()
    if len(base) == 1 and node.args[0].origin.relevant_code() != "." or not exponent.isdecimal():
        text = node.args[0].origin.relevant_code() if len(base) == 1 else "x"
        message = f"Outside I(), ** crosses terms. For a power, write I({text}**{exponent})."
        raise marked(message, node.origin)
    terms = base
    for _ in range(min(int(exponent), len(base)) - 1):
        terms = distinct(terms + products(terms, base))
    return terms


@lru_cache(maxsize=128)
def unfold(terms: tuple[Term, ...]) -> tuple[tuple[Term, ...], tuple[SmoothTerm, ...]]:
    """Return the controls with each `s()` replaced by its straight lines, and the smooths."""
    plain, smooths = [], []
    for term in terms:
        if not any(SMOOTH.fullmatch(code) for code in term):
            plain.append(term)
        elif len(term) > 1:
            raise FormulaError(
                f"s() cannot be part of the interaction {':'.join(term)}. Write s(x, by=g) "
                "for a curve in each group, or s(x1, x2) for a surface."
            )
        else:
            smooths.append(read_smooth(term[0]))
            plain += smooths[-1].lines
    return distinct(plain), tuple(smooths)


def offsets_apart(terms: tuple[Term, ...]) -> tuple[tuple[Term, ...], tuple[str, ...]]:
    """Return the terms that are no offset(), and the code inside those that are."""
    found = {
        term: match[1] for term in terms if not term[1:] and (match := OFFSET.fullmatch(term[0]))
    }
    return tuple(term for term in terms if term not in found), tuple(found.values())


def with_levels(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """Put a before a:s(x), which has a mean of zero and so leaves out the average effect."""
    found: list[Term] = []
    for term in terms:
        if curves := [code for code in term if SMOOTH.fullmatch(code)]:
            smooth = read_smooth(curves[0])
            if len(curves) > 1 or len(smooth.arguments) > 1 or smooth.by:
                raise FormulaError(
                    f"{':'.join(term)} is not a curve in one variable. Left of the |, write "
                    "s(dose), s(dose, k=6), or a:s(x) for an effect that varies with x."
                )
            found += filter(None, [tuple(code for code in term if code not in curves)])
        found.append(term)
    return distinct(found)


def read_smooth(code: str) -> SmoothTerm:
    usage = FormulaError(
        f"{code} is not a smooth term. The forms are s(x), s(x1, x2), s(x, k=10) and "
        "s(x, by=g), with a different column in each place."
    )
    try:
        call = ast.parse(code, mode="eval").body
    except SyntaxError:
        raise usage from None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise usage

    def text(node: ast.expr) -> str:
        return normalize_token_spacing(ast.get_source_segment(code, node))

    arguments = tuple(map(text, call.args))
    options = {keyword.arg: text(keyword.value) for keyword in call.keywords}
    repeated = len({*arguments, options.get("by")}) <= len(arguments)
    numbers = any(isinstance(node, ast.Constant) for node in call.args)
    if len(arguments) not in (1, 2) or options.keys() - {"k", "by"} or repeated or numbers:
        raise usage
    return SmoothTerm(code, arguments, options.get("k"), options.get("by"))
