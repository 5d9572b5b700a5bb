"""Checks of the arguments that several methods share."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from ..errors import OptionError


def position(name: str | None, names: Sequence[str], argument: str = "term") -> int:
    """Return where `name` stands among `names`. None means the first."""
    if name is None:
        return 0
    levels = [j for j, each in enumerate(names) if each.startswith(f"{name}[")]
    if len(levels) == 1 and name not in list(names):  # smoker, for smoker[T.yes]
        return levels[0]
    if not isinstance(name, str) or name not in names:
        allowed = ", ".join(map(repr, names))
        raise OptionError(f"{argument} must be one of {allowed}. It was {name!r}.")
    return names.index(name)


def check_number(name: str, value: Any, holds: Callable[[Any], bool], allowed: str) -> None:
    if not (isinstance(value, Real) and holds(value)):
        raise OptionError(f"{name} must be {allowed}. It was {value!r}.")


def check_alpha(alpha: float) -> None:
    check_number("alpha", alpha, lambda x: 0 < x < 1, "between 0 and 1, such as 0.05 for 95%")
