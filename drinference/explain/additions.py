"""The few terms that, added to OLS, bring it near the learners' answer.

The learners' own terms cannot be read: they may be trees, or a kernel in thirty columns. So this
looks among terms that a formula can spell, for those that carry what the learners found.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import patsy

from ..design import Array, Controls
from ..fit import Fit
from ..learners.smoothers.sample import TuningSample
from ..learners.smoothers.solve import orthonormal

MOST_TERMS, MOST_CROSSED, MOST_COLUMNS = 6, 20, 30
ROWS_A_COLUMN = 10
LEAST_MOVE = 0.15  # standard errors
LEAST_GAIN = 0.1  # of the variance that is left in the treatment


class Addition(NamedTuple):
    kind: str  # "curve" or "interaction"
    terms: tuple[str, ...]
    formula: str
    columns: Callable[[Array], Array]  # from the controls, (n, p), to its functions, (m, n)


class Additions:
    """Forward selection on the tuning sample, net of the treatments and the controls' lines."""

    def __init__(self, fit: Fit, j: int) -> None:
        design, self.sample = fit.design, TuningSample(fit.task)
        sample, a = self.sample, design.treatments.values.T
        m_hat = design.y - fit.estimate.params @ a - fit.estimand.resid
        self.a, self.m = (sample.clean(v[sample.rows] - v.mean()) for v in (a[j], m_hat))
        others = [sample.target(column) for column in np.delete(a, j, axis=0)]
        lines = np.vstack([sample.clean(np.vstack([np.ones(sample.n), sample.z])), *others])
        self.lines = orthonormal(lines, sample.n)
        x = design.controls.values[sample.rows]
        # A column matters to the gap as far as the treatment and the outcome's fit follow it.
        shapes = sample.clean(
            np.vstack([z := sample.z[: x.shape[1]], abs(z) - abs(z).mean(1)[:, None]])
        )
        pulls = sum((shapes @ v) ** 2 / (v @ v + 1e-300) for v in (self.a, self.m))
        relevance = np.reshape(pulls, (2, -1)).sum(axis=0)
        self.pool = {
            each: sample.clean(each.columns(x)) for each in _offered(design.controls, relevance)
        }

    def _grow(self, worth: Callable[[Array, Array, Array], float], least: float) -> list[Addition]:
        """Add the term of most `worth`, a function of its directions and of A and m̂ so far."""
        a, m = (v - self.lines @ v @ self.lines for v in (self.a, self.m))
        pool = {each: f - f @ self.lines.T @ self.lines for each, f in self.pool.items()}
        chosen, room = list[Addition](), self.sample.dof // ROWS_A_COLUMN
        while len(chosen) < MOST_TERMS:
            new = {
                each: orthonormal(f, self.sample.n) for each, f in pool.items() if len(f) <= room
            }
            worths = {each: worth(q, a, m) for each, q in new.items() if len(q)}
            if max(worths.values(), default=0) < least:
                break
            chosen.append(best := max(worths, key=worths.__getitem__))
            q, room = new[best], room - len(new[best])
            a, m = a - q @ a @ q, m - q @ m @ q
            pool = {each: f - f @ q.T @ q for each, f in pool.items() if each is not best}
        return chosen

    def moving(self, error: float) -> list[Addition]:
        """Return the terms that move the treatment's coefficient by a share of its `error`."""

        def move(q: Array, a: Array, m: Array) -> float:
            # A term of many columns would move it by chance, so each column has a price.
            chance = np.linalg.norm(q @ m) * a.std()
            return float((abs((q @ a) @ (q @ m)) - chance * np.log(len(q)) / 2) / (a @ a) / error)

        return self._grow(move, LEAST_MOVE)

    def predicting(self) -> list[Addition]:
        """Return the terms that take most of the treatment's variation."""
        return self._grow(
            lambda q, a, m: np.sum((q @ a) ** 2) / (a @ a) - len(q) / len(a), LEAST_GAIN
        )


def _offered(controls: Controls, relevance: Array) -> Iterator[Addition]:
    x, terms = controls.values, dict[str, list[int]]()
    for j in (j for j in range(x.shape[1]) if not controls.parents[j]):
        terms.setdefault(controls.terms[j], []).append(j)
    ranked = sorted(terms, key=lambda term: -relevance[terms[term]].max())
    centre, scale = x.mean(axis=0), np.array([column.std() for column in x.T])

    def standard(rows: Array, term: str) -> Array:
        return ((rows[:, terms[term]] - centre[terms[term]]) / scale[terms[term]]).T

    for term in ranked[: 5 * MOST_CROSSED]:
        if len(terms[term]) == 1 and len(values := np.unique(x[:, terms[term][0]])) > 2:
            yield _curve(term, terms[term][0], x[:, terms[term][0]], values)
    for first, second in combinations([t for t in terms if t in ranked[:MOST_CROSSED]], 2):

        def product(rows: Array, first: str = first, second: str = second) -> Array:
            return (standard(rows, first)[:, None] * standard(rows, second)).reshape(-1, len(rows))

        if len(terms[first]) * len(terms[second]) <= MOST_COLUMNS:
            yield Addition("interaction", (first, second), f"{first}:{second}", product)


def _curve(term: str, j: int, column: Array, values: Array) -> Addition:
    df = 5 if len(column) < 1000 else 8
    if len(values) <= df + 1:
        return Addition(
            "curve", (term,), f"C({term})", lambda x: 1.0 * (x[:, j] == values[1:, None])
        )
    # The knots that bs() would choose on all the rows.
    knots = np.quantile(column, np.linspace(0, 1, df - 1)[1:-1])
    limits = {"lower_bound": values[0], "upper_bound": values[-1]}
    spline = f"bs({term}, df={df})"
    return Addition("curve", (term,), spline, lambda x: patsy.bs(x[:, j], knots=knots, **limits).T)
