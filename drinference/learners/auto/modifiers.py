"""The search for shapes of the controls along which an effect varies.

If r = τ(L) v + noise, then r / v has the mean τ(L), and a precision that goes with v². So the
default learner's forward selection finds τ's terms, as in the R-learner of Nie and Wager (2021).
"""

from dataclasses import replace

import numpy as np

from ...design import Array
from ..base import Modifier, Task
from ..smoothers.bases import Basis, Lines, constant
from ..smoothers.sample import TuningSample
from .proposals import Proposer
from .selection import Selection
from .terms import evaluate

ROUNDS = 3
MOST_FUNCTIONS = 16  # each is then held on all the rows


def find_modifiers(task: Task, z: Array, residual: Array, known: Array) -> list[Modifier]:
    """Return what the effect seems to follow, besides some `known` functions, (q, n).

    z is what the controls leave of the treatments or instruments, (k, n), and `residual` what a
    constant effect leaves of the outcome.
    """
    design, controls = task.design, task.design.controls
    z = z / z.std()
    precision = (z * z).sum(axis=0) + 1e-9
    weighted = replace(design, weights=design.w * precision)
    sample = TuningSample(replace(task, design=weighted, effects=task.effects.none()))
    propose = Proposer(sample, has_lines=False)
    base: list[Basis] = [constant, Lines(range(len(sample.z), len(sample.z) + len(known)))]
    sample.z = np.vstack([sample.z, known[:, sample.rows]])
    targets = np.array([sample.target(each) for each in z * residual / precision])
    selection = Selection(propose, base, targets, MOST_FUNCTIONS)
    selection.grow(ROUNDS, sample.columns.p, surfaces=False)
    selection.settle()
    if not selection.rows:
        return []
    columns = sample.columns(controls.values)
    return [
        Modifier(tuple(controls.terms[s.variable] for s in part), evaluate([part], columns, {}))
        for part in selection.rows
    ]
