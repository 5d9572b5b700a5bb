"""Newton's step for a mean with a link, as weighted least squares on a working outcome."""

from scipy.special import expit

from ..design import Array

LONGEST_STEP = 3  # in the index: a straight line overshoots wherever the mean is near its limit


def logit_step(y: Array, index: Array, robust: bool = False) -> tuple[Array, Array]:
    """Return the working residual (Y - μ) / W, and W: μ(1 - μ), or with `robust` |Y - μ| / 2."""
    mean, rest = expit(index), expit(-index)  # 1 - mean would be rounded
    weights = (y * rest + (1 - y) * mean) / 2 if robust else mean * rest
    return (y * rest - (1 - y) * mean) / weights, weights


def towards(index: Array, goal: Array) -> Array:
    """Move an index to the fit of the working outcome, by at most the longest step."""
    return index + (goal - index).clip(-LONGEST_STEP, LONGEST_STEP)
