"""One or more estimands of the same rows, with their standard errors and tests."""

from .fit import Fit
from .knots import needs_more_knots
from .overidentification import hansen_test

__all__ = ["Fit", "hansen_test", "needs_more_knots"]
