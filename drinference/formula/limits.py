"""The largest designs that are fitted. Each is checked before its memory is asked for."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..design import Smooth
from ..errors import DataError

MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
MAX_WORK = 5e10  # rows × columns²: one Gram matrix, of which a search needs dozens
SEARCH_ROWS = 25_000  # about as many as the search looks at
MAX_LINE_CELLS = 100_000_000  # a line's errors need about eight arrays of that size
MAX_SPARSE_COLUMNS = 200_000
MAX_TREATMENTS = 200
MAX_TREATMENT_CELLS = 25_000_000  # over all the splits, which are five up to 50,000 rows
MAX_SPLINE_FUNCTIONS = 1_500


def described(widths: Mapping[str, int]) -> str:
    widest = max(widths, key=widths.__getitem__)
    share = f", {widths[widest]:,} of them from {widest}" if widths[widest] > 1 else ""
    return f"The formula makes {sum(widths.values()):,} columns{share}"


def check_sparse(widths: Mapping[str, int]) -> None:
    if sum(widths.values()) > MAX_SPARSE_COLUMNS:
        raise DataError(
            f"{described(widths)}. The limit is {MAX_SPARSE_COLUMNS:,}, with every level counted. "
            "Store the factor, or the factors combined, as one column, and give it to absorb=."
        )


def check_dense(widths: Mapping[str, int], n: int) -> None:
    """Refuse more columns than the learners can take. Absorbed dummies do not count."""
    most = int(min(MAX_COLUMNS, MAX_CELLS / n, (MAX_WORK / min(n, SEARCH_ROWS)) ** 0.5))
    if sum(widths.values()) > most:
        raise DataError(
            f"{described(widths)}, and on {n:,} rows the limit is {most:,}. Use fewer terms or "
            "rows."
        )


def check_treatments(role: str, count: int, n: int) -> None:
    most = min(MAX_TREATMENTS, max(MAX_TREATMENT_CELLS // (5 * n if n <= 50_000 else n), 5))
    if count > most:
        raise DataError(
            f"The formula makes {count:,} {role} columns, and on {n:,} rows the limit is {most}. "
            "Move the terms whose effects are not wanted to the right of the |."
        )


def check_line(terms: Sequence[str], n: int) -> None:
    """With no bar each dummy has a coefficient, so each is a dense column."""
    most = int(min(MAX_COLUMNS, MAX_LINE_CELLS / n, (MAX_WORK / n) ** 0.5))
    if len(terms) > most:
        raise DataError(
            f"{described(Counter(terms))}, and with no | on {n:,} rows the limit is {most:,}. Give "
            "a large factor to absorb=, or put a | after the terms whose effects are wanted."
        )


def check_groups(count: int, terms: int, n: int) -> None:
    """Each group of a formula with no bar holds the other terms as its controls."""
    if count > 1 and (count > MAX_TREATMENTS or count * terms * n > MAX_CELLS):
        raise DataError(
            f"A formula with no | needs a fit for each of its {count:,} groups of terms, which is "
            f"too much on {n:,} rows. Put a | after the terms whose effects are wanted."
        )


def check_smooths(smooths: Sequence[Smooth]) -> None:
    sizes = {smooth.name: smooth.size * (1 + len(smooth.by)) for smooth in smooths}
    if sum(sizes.values()) > MAX_SPLINE_FUNCTIONS:
        widest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"The s() terms need {sum(sizes.values()):,} spline functions, {sizes[widest]:,} of "
            f"them for {widest}. The limit is {MAX_SPLINE_FUNCTIONS:,}. Use a smaller k=, or in "
            "place of s(x, by=g) write s(x) + C(g)*x, which gives each level a line of its own."
        )
