"""Controls that are fixed for each unit. Its effect absorbs them, but they can shape its trend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..design import Array, Design, Factor, constant_within
from ..fixed_effects import indicators
from ..options import Options

MOST_PRODUCTS, MOST_CELLS = 300, 60_000_000  # of traits with periods, and of those by the rows
ROWS_A_PRODUCT = 10
LEAST_LEFT = 0.05  # of a treatment's variance: traits that leave less would all but fix it


def is_as_written(options: Options) -> bool:
    return all(isinstance(each, str) and each in ("ols", "gam") for each in options.learners)


def panel_of(design: Design) -> tuple[Factor, Factor] | None:
    """Return the two largest absorbed factors that cross, as units and as periods.

    The periods are those that `time` names, or else those in which fewer controls are fixed.
    """
    if len(design.absorb) < 2:
        return None
    unit, *others = sorted(design.absorb, key=lambda f: (-f.count, f.codes[:1000].tobytes()))
    if not (time := next((f for f in others if not constant_within(f.codes, unit.codes)), None)):
        return None
    if design.time and constant_within(design.time.periods, unit.codes):
        return time, unit
    swapped = not design.time and len(fixed_within(design, time)) > 0 == len(
        fixed_within(design, unit)
    )
    return (time, unit) if swapped and _holds_clusters(design, time) else (unit, time)


def _holds_clusters(design: Design, factor: Factor) -> bool:
    return any(constant_within(cluster.codes, factor.codes) for cluster in design.clusters)


def fixed_within(design: Design, factor: Factor) -> list[int]:
    columns = enumerate(design.controls.values.T)
    some = slice(2000)  # most columns show in a few rows that they vary
    return [
        j
        for j, x in columns
        if constant_within(x[some], factor.codes[some]) and constant_within(x, factor.codes)
    ]


def traits_of(design: Design, unit: Factor, time: Factor) -> list[int]:
    """Return the control columns that are fixed for each unit.

    One that has a value for each cohort and no more is left out: its trends would be the effects.
    A state's trait also fixes the treatment of its counties, but many states share a cohort.
    """

    def marks_groups(j: int) -> bool:
        values = np.unique(design.controls.values[:, j], return_inverse=True)[1]
        count, a = values.max() + 1, design.treatments.values
        if count > time.count + 1 or 2 * (count - 1) >= unit.count:
            return False
        paths = np.zeros((count, time.count, a.shape[1]))
        paths[values, time.codes] = a
        return np.allclose(paths[values, time.codes], a) and len(np.unique(paths, axis=0)) == count

    return [j for j in fixed_within(design, unit) if not marks_groups(j)]


def without_markers(design: Design, unit: Factor, traits: Sequence[int]) -> list[int]:
    """Return all columns but the marks of the treated, which with a period are the treatment."""
    markers = set(fixed_within(design, unit)) - set(traits)
    return [j for j in range(len(design.controls.names)) if j not in markers]


def idle_terms(design: Design, traits: Sequence[int]) -> list[str]:
    """Return the control terms that a fixed effect absorbs, and that shape no trend either."""
    if not design.absorb:
        return []
    fixed = {j for factor in design.absorb for j in fixed_within(design, factor)} - set(traits)
    terms, absorbed = design.controls.terms, design.absorbed
    acting = {term for j, term in enumerate(terms) if j not in fixed}
    spanned = np.zeros(len(absorbed.names), dtype=bool)
    for factor in design.absorb if absorbed.names else ():
        # A column is constant within the levels if their means have all of its sum of squares.
        sums = indicators([factor.codes], [factor.count]).T @ absorbed.values
        between = (1 / np.bincount(factor.codes)) @ sums.power(2)
        spanned |= np.isclose(between, absorbed.values.power(2).sum(axis=0), rtol=1e-10)
    acting |= {term for term, idle in zip(absorbed.terms, spanned) if not idle}
    every = dict.fromkeys(terms + absorbed.terms)
    return [term for term in every if term not in acting and term not in design.as_written]


def with_columns(
    design: Design,
    columns: Mapping[str, Array],
    terms: Sequence[str] = (),
    parents: Sequence[tuple[int, ...]] = (),
) -> Design:
    """Return the design with more controls, which belong to some of the formula's terms."""
    old, count = design.controls, len(columns)
    values = np.empty((design.n, len(old.names) + count), order="F")
    for place, column in zip(values.T, [*old.values.T, *columns.values()]):
        place[:] = column
    variables = dict(zip(old.terms, old.variables))
    terms = terms or list(columns)
    new = replace(
        old,
        values=values,
        names=(*old.names, *columns),
        terms=(*old.terms, *terms),
        variables=(*old.variables, *(variables.get(term, (term,)) for term in terms)),
        parents=(*old.parents, *(parents or [()] * count)),
    )
    return replace(design, controls=new) if count else design


def with_products(design: Design, controls: Sequence[int], factor: Factor) -> Design:
    """Give some controls a slope in each level of a factor, or in runs of them if they are many."""
    most = min(MOST_PRODUCTS, MOST_CELLS // design.n, design.n // ROWS_A_PRODUCT)
    count = int(np.clip(most // max(len(controls), 1), 2, factor.count))
    runs, own = factor.codes * count // factor.count, design.controls
    pairs = [(j, level) for j in controls for level in range(1, count)]
    centred = {j: own.values[:, j] - own.values[:, j].mean() for j in controls}
    columns = {f"{own.names[j]}:{factor.name}[{t}]": centred[j] * (runs == t) for j, t in pairs}
    # As functions of other columns, they get straight lines and no shapes.
    parents = [own.parents[j] or (j,) for j, _ in pairs]
    return with_columns(design, columns, [own.terms[j] for j, _ in pairs], parents)


@dataclass(frozen=True, eq=False)
class Trends:
    """Each trait times its slope on a treatment column in the row's period.

    These are all of the traits' products with the periods that the treatment follows, and so all
    that can confound it. Where units start together, each is the trait after the start, and 0
    before.
    """

    traits: list[int]
    kept: list[int]  # the controls that the learners see beside them
    means: Array
    time: int  # among the absorbed factors
    slopes: Array  # (periods, traits, treatment columns)

    @classmethod
    def of(cls, design: Design) -> "Trends | None":
        if (panel := panel_of(design)) is None or not (traits := traits_of(design, *panel)):
            return None
        time, a, root = panel[1], design.exogenous.values, np.sqrt(design.w)[:, None]
        if len(traits) * max(a.shape[1], time.count) * ROWS_A_PRODUCT > design.n:
            return None
        z = design.controls.values[:, traits]
        means, spreads = z.mean(axis=0), z.std(axis=0)
        slopes, left, whole = np.zeros((time.count, len(traits), a.shape[1])), 0 * a[0], 0 * a[0]
        by_period = np.split(
            time.codes.argsort(kind="stable"), np.bincount(time.codes).cumsum()[:-1]
        )
        for own, rows in zip(slopes, by_period):
            x, y = (
                (v - np.average(v, 0, design.w[rows])) * root[rows]
                for v in (z[rows] / spreads, a[rows])
            )
            own[:] = np.linalg.lstsq(x, y, rcond=1e-8)[0]
            left, whole = left + np.sum((y - x @ own) ** 2, axis=0), whole + np.sum(y**2, axis=0)
        if (left < LEAST_LEFT * whole).any() or slopes[0].size > MOST_PRODUCTS:
            return None
        place = next(j for j, factor in enumerate(design.absorb) if factor is time)
        return cls(
            traits,
            without_markers(design, panel[0], traits),
            means,
            place,
            slopes / spreads[:, None],
        )

    def controls(self, controls: Array, absorb: Sequence[Factor]) -> Array:
        """Return what the learners see of some rows' controls."""
        centred = controls[:, self.traits] - self.means
        products = centred[:, :, None] * self.slopes[absorb[self.time].codes]
        return np.hstack([controls[:, self.kept], products.reshape(len(centred), -1)])

    def added_to(self, design: Design) -> Design:
        own, time, k = design.controls, design.absorb[self.time].name, self.slopes.shape[2]
        names = [
            f"{own.names[j]}:{time}" + f"[{i}]" * (k > 1) for j in self.traits for i in range(k)
        ]
        columns = dict(zip(names, self.controls(own.values, design.absorb).T[len(self.kept) :]))
        design = replace(design, controls=own.select(self.kept))
        return with_columns(design, columns, [own.terms[j] for j in self.traits for _ in range(k)])
