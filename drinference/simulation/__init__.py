"""Monte Carlo studies: draw data with a known effect, fit it many times, and count."""

from .catalog import DESIGNS
from .draw import Draw
from .plot import plot_table
from .run import draw_sample, simulate
from .sparse_learners import sparse_learners
from .study import Study

__all__ = ["DESIGNS", "Draw", "Study", "draw_sample", "plot_table", "simulate", "sparse_learners"]
