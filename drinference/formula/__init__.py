"""From a formula and data to one frozen design of arrays and names."""

from .arrays import design_from_arrays
from .build import build_design
from .default_cluster import is_time
from .encoder import Encoder, NewRows

__all__ = ["Encoder", "NewRows", "build_design", "design_from_arrays", "is_time"]
