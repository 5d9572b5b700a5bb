"""The columns in their roles, as one frozen `Design` of arrays and names."""

from .arrays import design_from_arrays
from .build import build_design
from .encoder import Encoder, NewRows

__all__ = ["Encoder", "NewRows", "build_design", "design_from_arrays"]
