"""The diagonal of least squares' hat matrix, for HC2 and HC3 errors without sample splitting."""

import numpy as np
from scipy import linalg

from ..design import Array
from ..errors import OptionError
from .effects import FixedEffects
from .within import MOST_EXPLICIT, is_disjoint

BLOCK = 2000


def control_leverage(effects: FixedEffects) -> Array:
    """Return each row's leverage on the constant, the controls as written and the fixed effects."""
    design, within = effects.design, effects.within
    w, leverage = design.w, np.sum(effects.control_axes**2, axis=1)
    if within is None:
        return leverage + w / design.n
    dummies = within.dummies
    if is_disjoint(dummies):
        return leverage + w * (dummies.power(2) @ (1 / (w @ dummies.power(2))))
    if within.size > MOST_EXPLICIT:
        raise OptionError(
            f"HC2 and HC3 need each row's leverage, which is too costly beyond {MOST_EXPLICIT:,} "
            'crossed fixed effects. Use cov_type="HC1", or the default method.'
        )
    dummies = dummies.multiply((w @ dummies.power(2)) ** -0.5).tocsr()
    inverse = linalg.pinvh((dummies.T @ dummies.multiply(w[:, None])).toarray(), rtol=1e-10)
    blocks = (dummies[start : start + BLOCK] for start in range(0, design.n, BLOCK))
    return leverage + w * np.concatenate([b.multiply(b @ inverse).sum(axis=1) for b in blocks])
