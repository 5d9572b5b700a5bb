"""Pickles that only the version that made them will load.

Pickles of every version call `check_version` by this path, so it must never move.
"""

from typing import Any

from .. import version
from ..errors import DRInferenceError


def check_version(saved: str) -> None:
    if saved != version.__version__:
        raise DRInferenceError(
            f"This pickle was made by drinference {saved}, and this is {version.__version__}. "
            "Fit the model again, or load it with the version that made it."
        )


class Versioned:
    """Puts the check first in its pickle, before any class that may since have moved."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (_Check(), type(self)), self.__getstate__()


class _Check:
    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (version.__version__,)


def _blank(checked: None, cls: type) -> Any:
    return object.__new__(cls)
