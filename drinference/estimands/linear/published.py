"""The test of Dukes, Vansteelandt and Whitney (2024), with nothing added to it."""

from ...correction import update
from .smoothed import Smoothed


class Published(Smoothed):
    """ψ = u e - G u - M e in each fold. The estimate is the θ at which the test's z is zero."""

    title = "As published"
    newton_steps = 2  # G and M move with θ. A third step would only chase the bandwidths' noise
    correct = staticmethod(update)
