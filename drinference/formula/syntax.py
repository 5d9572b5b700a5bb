"""A formula's text, read into its outcome, treatments and controls."""

import re
import tokenize
from functools import lru_cache

from patsy import PatsyError
from patsy.infix_parser import Operator, ParseNode
from patsy.origin import Origin
from patsy.parse_formula import parse_formula

from ..errors import FormulaError

SHAPE = "outcome ~ treatments | controls"
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
POWER = re.compile(r"([\w.]+(?:\([^()]*\))?|)\s*\^\s*(\(?-?[\d.]+\)?|\([^()]*\))")


def marked(message: str, origin: Origin | None) -> FormulaError:
    """Return an error that shows the offending text with a caret under it."""
    if origin is None:
        return FormulaError(message)
    start = max(origin.start - 60, 0)
    near = Origin(origin.code[start : origin.end + 60], origin.start - start, origin.end - start)
    return FormulaError(f"{message}\n{near.caretize(indent=4)}")


@lru_cache(maxsize=128)
def parse(text: str) -> ParseNode:
    """Return patsy's tree, which always has `~` at its root."""
    text = QUOTED.sub(lambda match: match[1] or f"Q({match[2]!r})", text)
    text = re.sub(r"[\r\n\t]", " ", text).strip()
    unquoted = QUOTED.sub(lambda match: "_" * len(match[0]), text)
    if power := POWER.search(unquoted):
        base = text[slice(*power.span(1))] or "x"
        raise marked(
            f"^ is not a power in Python. Write I({base}**{power[2]}) for a power, "
            "or (x1 + x2)**2 for all interactions of two.",
            Origin(text, *power.span()),
        )
    try:
        tree = parse_formula(text, extra_operators=[Operator("|", 2, 50)])
    except PatsyError as error:
        raise marked(f"The formula cannot be read: {error.message}.", error.origin) from None
    except (tokenize.TokenError, SyntaxError, AssertionError, UnicodeError):
        raise FormulaError(
            f"The formula {text!r} cannot be read. Check that its brackets and quotes are closed, "
            "and put backticks around a column name that holds spaces or symbols."
        ) from None
    for node in nodes(tree):
        if node.type == "NUMBER" and node.token.extra.isidentifier():
            node.type = "PYTHON_EXPR"  # patsy takes a column named inf for a number
    return tree


def nodes(tree: ParseNode) -> list[ParseNode]:
    """Return every node of a tree, which may be deeper than Python's stack."""
    found = [tree]
    for node in found:
        found += node.args
    return found


def split(formula: str) -> tuple[ParseNode, ParseNode | None, ParseNode]:
    """Return the trees of the outcome, the treatments if there is a bar, and the other terms."""
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula must be a string of the form {SHAPE!r}, not a {type(formula).__name__}. "
            "The formula comes first, and the data second."
        )
    tree = parse(formula)
    if len(tree.args) != 2:
        raise FormulaError(f"The formula {formula!r} has no outcome. Write {SHAPE!r}.")
    outcome, right = tree.args
    if outcome.type == "~":
        raise misplaced(outcome)
    if right.type == "~":
        raise misplaced(right)
    if right.type != "|":
        if inner := [node for node in nodes(right) if node.type == "|"]:
            raise misplaced(inner[0])
        return outcome, None, right
    return outcome, right.args[0], right.args[1]


def instrument_tree(text: str) -> ParseNode:
    """Return the tree of the terms in `instruments=`."""
    tree = parse(text)
    if len(tree.args) != 1 or tree.args[0].type == "|":
        raise FormulaError(f"instruments= takes terms alone, such as 'z1 + z2', not {text!r}.")
    return tree.args[0]


def misplaced(node: ParseNode) -> FormulaError:
    """Return the error for a second `~` or `|`."""
    if node.type == "~":
        advice = "Give instruments with instruments=."
    elif node.args[0].type == "ONE":
        advice = "There are no random effects: give the group to absorb= or cluster=."
    else:
        advice = "Give fixed effects with absorb=, and instruments with instruments=."
    message = f"A formula has one {node.type}, as in {SHAPE!r}. {advice}"
    return marked(message, node.token.origin)
