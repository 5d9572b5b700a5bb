"""What the arms have in common, for learners that fit each arm by itself."""

import numpy as np

from ..design import Array
from .base import Task


def shared_effects(task: Task, target: Array, rows: Array) -> Array:
    """Return a target's fixed effects, fitted in all arms: a level may have rows in only one."""
    design, effects = task.design, task.effects
    if effects.within is None:
        return np.zeros(len(target))
    lines = np.vstack([design.controls.values.T, rows[1:]])
    lines = (lines - lines.mean(axis=1, keepdims=True)) / lines.std(axis=1, keepdims=True)
    x, y = (effects.remove(each) * np.sqrt(design.w) for each in (lines, target))
    left = target - np.linalg.lstsq(x.T, y, rcond=1e-9)[0] @ lines
    return left - effects.remove(left)
