"""Steps 3 and 4 of the paper's test, as they were published."""

from ..design import Array
from .groups import Groups


def update(r_a: Array, r_y: Array, G: Array, M: Array, groups: Groups) -> tuple[Array, Array]:
    """Return ψ, and what it multiplies a fall in r_Y by."""
    u, e = groups.off(r_a, G), groups.off(r_y, M)
    # The last two terms of ψ sum to zero, but the variance needs them.
    return u * e - G * u - M * e, groups.off(u - M, M)
