"""From a formula and data to one frozen design of arrays and names."""

from .arrays import design_from_arrays
from .build import build_design
from .encoder import Encoder, NewRows
from .rows import as_offset

__all__ = ["Encoder", "NewRows", "build_design", "design_from_arrays", "as_offset"]
