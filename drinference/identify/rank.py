"""Checks that the data can tell each effect from the controls', whatever the learner."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from ..design import MIN_CLUSTERS, Array, Design, Regressors
from ..errors import IdentificationError
from ..fixed_effects import Within, written_blocks

MIN_ROWS = 5  # that differ from a treatment's commonest value
EXACT = 1e-10  # a column with less than this share of its variance left is fitted exactly
ROUNDING = 1e-13
FAINT = 1e-6
BLOCK_CELLS = 2_000_000
TRIAL_ROWS = 20_000


def check_identified(design: Design, allow_thin: bool = False) -> None:
    """Raise IdentificationError unless each effect has variation of its own to be learned from.

    With `allow_thin`, one that varies in only a few rows or clusters is left to a wide interval.
    """
    if design.n < 2 * MIN_ROWS:
        raise too_few_rows(design, f"A fit needs at least {2 * MIN_ROWS}.")
    check_rows(design)
    for role, regressors in roles(design):
        faults = [
            thin_fault(f"The {role} {name}", column, design)
            for name, column in zip(regressors.names, regressors.values.T)
        ]
        # A thin lead or lag gets a wide interval, and a thin instrument adds little to the others.
        # Then it is all of them together that must vary.
        if any(faults) and (design.ordering if role == "treatment" else design.overidentified):
            faults = [thin_fault(f"Each {role}", abs(regressors.values).sum(axis=1), design)]
        if any(faults) and not allow_thin:
            raise IdentificationError(next(filter(None, faults)))
    # A relation that holds in every row holds in any sample, so a sample that passes is proof.
    blocks = written_blocks(design)
    within = Within(blocks, np.ones(design.n)) if blocks else None
    if within or design.n < 2 * TRIAL_ROWS or rank_fault(design, None, design.n // TRIAL_ROWS):
        fault = rank_fault(design, within, 1)
        if fault:
            raise IdentificationError(fault)


def too_few_rows(design: Design, advice: str) -> IdentificationError:
    lost = "".join(f", after {n:,} dropped for {why}" for why, n in design.dropped.items())
    return IdentificationError(f"There are too few rows: {design.n}{lost}. {advice}")


def check_rows(design: Design) -> None:
    """Refuse rows that could show no effect, or no standard error, whatever the terms."""
    if np.ptp(design.y) == 0:
        raise IdentificationError(
            f"The outcome {design.outcome_name} is constant in the rows used, so there is nothing "
            "to explain. Check subset= and the rows dropped for missing values."
        )
    for cluster in (factor for factor in design.clusters if factor.count < MIN_CLUSTERS):
        raise IdentificationError(
            f"There are too few clusters: {cluster.name} has {cluster.count}, and a standard error "
            f"needs at least {MIN_CLUSTERS}. Give cluster= a finer grouping, or for a few long "
            'series write hac="auto" with time=.'
        )


def without_redundant(design: Design) -> Design:
    """Drop the instrument columns that the controls, the fixed effects and earlier ones span.

    If too few would be left, they stay for `check_identified` to name.
    """
    if not design.overidentified:
        return design
    blocks, names = written_blocks(design), design.exogenous.names
    gram = correlations(design, Within(blocks, np.ones(design.n)) if blocks else None, 1)
    k, p = len(design.treatments.names), len(design.controls.names)
    # With about as many controls as rows, they span everything.
    left = (partial_out(gram, p)[0] if 2 * p < design.n else gram[p:, p:])[k:-1, k:-1]
    kept = []
    for j in range(len(names)):
        if left[j, j] > EXACT:
            kept.append(j)
            left = left - np.outer(left[j], left[j]) / left[j, j]
    if not k <= len(kept) < len(names):
        return design
    redundant = tuple(name for j, name in enumerate(names) if j not in kept)
    return replace(design, instruments=design.exogenous.select(kept), redundant=redundant)


def roles(design: Design) -> list[tuple[str, Regressors]]:
    both = [("treatment", design.treatments), ("instrument", design.instruments)]
    return [(role, regressors) for role, regressors in both if regressors is not None]


def thin_fault(subject: str, column: Array, design: Design) -> str | None:
    """Refuse a constant column, and describe one that varies in too few rows or clusters."""
    # If nearly all rows share a value, it is the median of the first few.
    usual = np.sort(column[: 2 * MIN_ROWS - 1])[MIN_ROWS - 1]
    differs = column != usual
    others = np.count_nonzero(differs)
    if others == 0 or np.ptp(column) <= 1e-15 * abs(usual):
        raise IdentificationError(
            f"{subject} is constant in the rows used, so it has no effect to estimate. "
            "Check subset= and the rows dropped for missing values."
        )
    if others < MIN_ROWS:
        return (
            f"{subject} is {usual:g} in all but {others} of the {design.n:,} rows, and a standard "
            f"error needs at least {MIN_ROWS} such rows. Merge rare levels, or use more data."
        )
    low, high = column == column.min(), column == column.max()
    for cluster in design.clusters or filter(None, [design.fold_units]):
        if any(np.ptp(cluster.codes[~common]) == 0 for common in (low, high)):
            where, advice = (
                f"clusters of {cluster.name}",
                "Give cluster= a finer grouping, or another.",
            )
            if not design.clusters:
                where, advice = cluster.name, "One episode cannot show its own chance error."
            return (
                f"{subject} is the same in all but one of the {where}, so a standard error that "
                f"allows for their dependence would be far too small. {advice}"
            )
    return None


def separated(columns: Array) -> Array:
    """Replace a column that those before it all but fit, as they do year³, by what they leave."""
    if columns.shape[1] == 1 or len(columns) < columns.shape[1]:
        return columns
    centred = columns - columns.mean(axis=0)
    q, r = np.linalg.qr(centred)
    left = abs(r.diagonal())
    faint = left**2 < FAINT * np.sum(centred**2, axis=0)
    return np.where(faint & (left > ROUNDING * np.linalg.norm(columns, axis=0)), q, columns)


def correlations(design: Design, within: Within | None, step: int) -> Array:
    """Return the Gram matrix of controls, treatments, instruments and outcome, in that order.

    It uses every `step`-th row. Each column is centred and scaled to length 1, and then loses
    its fixed effects. Positive weights cannot change a rank, so they are left out.
    """
    regressors = (separated(r.values) for _, r in roles(design))
    arrays = [design.controls.values, *regressors, design.y[:, None]]
    arrays = [array[::step] for array in arrays]
    n = len(arrays[0])
    centre = np.concatenate([array.mean(axis=0) for array in arrays])
    spread = np.concatenate([np.ptp(array, axis=0) for array in arrays])
    spread[spread == 0] = 1
    size = BLOCK_CELLS // len(centre)
    blocks = [slice(start, start + size) for start in range(0, n, size)]

    def block(rows: slice) -> Array:
        values = np.hstack([array[rows] for array in arrays])
        values -= centre
        values /= spread
        return values

    if within:
        effects = within.solve(np.asarray(sum(within.sums(block(rows), rows) for rows in blocks)))
    gram, squares = np.zeros((len(centre), len(centre))), np.zeros(len(centre))
    for rows in blocks:
        values = block(rows)
        squares += np.einsum("ij,ij->j", values, values)
        if within:
            values -= within.dummies[rows] @ effects
        gram += values.T @ values
    length = np.sqrt(np.where(squares > 0, squares, 1))
    gram /= length
    gram /= length[:, None]
    return gram


def partial_out(gram: Array, p: int) -> tuple[Array, int]:
    """Return the Gram matrix of the later columns given the first p, and the rank of those."""
    if p == 0 or gram.diagonal()[:p].max() <= ROUNDING:
        return gram[p:, p:], 0
    factor, pivots, rank, _ = dpstrf(gram[:p, :p], tol=ROUNDING, lower=1)
    cross = gram[pivots[:rank] - 1, p:]
    explained = solve_triangular(factor[:rank, :rank], cross, lower=True, check_finite=False)
    return gram[p:, p:] - explained.T @ explained, rank


def few_that_fit(gram: Array, p: int, target: int, most: int) -> list[int] | None:
    """Return at most `most` controls that fit a column exactly, if forward selection finds them."""
    chosen: list[int] = []
    directions = np.empty((0, len(gram)))
    while True:
        left = gram.diagonal() - (directions**2).sum(axis=0)
        if left[target] < EXACT:
            return chosen
        usable = np.flatnonzero(left[:p] > EXACT)
        if len(chosen) == most or not len(usable):
            return None
        cross = gram[target] - directions[:, target] @ directions
        best = int(usable[np.argmax(cross[usable] ** 2 / left[usable])])
        direction = (gram[best] - directions[:, best] @ directions) / np.sqrt(left[best])
        directions = np.vstack([directions, direction])
        chosen.append(best)


def rank_fault(design: Design, within: Within | None, step: int) -> str | None:
    """Describe the first column that is an exact linear function of others, if there is one."""
    gram, p = correlations(design, within, step), len(design.controls.names)
    left, rank = partial_out(gram, p)
    spare = design.n // step - rank - (within.size if within else 1)
    # With about as many controls as rows, all of them together fit anything. Only a fit by a few
    # of them then says something about the data.
    wide = spare < len(left) + 2
    columns = [(role, name) for role, regressors in roles(design) for name in regressors.names]
    for j, (role, name) in enumerate([*columns, ("outcome", design.outcome_name)]):
        if wide or left[j, j] < (ROUNDING if role == "outcome" else EXACT):
            few = few_that_fit(gram, p, p + j, min(10, design.n // 5))
            if few is not None or not wide:
                return exact_fit(design, role, name, few, gram, p + j)
    remaining = gram[p:, p:] if wide else left
    k = len(design.treatments.names)
    for start, (role, regressors) in zip((0, k), roles(design)):
        for j in range(1, len(regressors.names)):
            own = remaining[start : start + j + 1, start : start + j + 1]
            if partial_out(own, j)[0][0, 0] < 10 * ROUNDING:
                advice = f"Remove one of these {role}s."
                if design.ordering and role == "treatment":
                    advice = (
                        "If every unit is treated at some time, an event study needs a second "
                        "reference. Merge two or more far periods, as in C(since.clip(-3, 3), "
                        "Treatment(-1)). If some never are, and were dropped as missing, keep "
                        "them with C(since.fillna(-1), Treatment(-1))."
                    )
                return (
                    f"The {role} {regressors.names[j]} is an exact linear function of "
                    f"{', '.join(regressors.names[:j])} and the controls, so their effects cannot "
                    f"be told apart. {advice}"
                )
    return None


def exact_fit(
    design: Design, role: str, name: str, few: list[int] | None, gram: Array, target: int
) -> str:
    terms = list(dict.fromkeys(design.absorbed.terms))
    absorbed = [
        *(factor.name for factor in design.absorb),
        *terms[:5],
        *(["others"] if len(terms) > 5 else []),
    ]
    effects = "the fixed effects of " + " and ".join(absorbed)
    if few == [] and absorbed:
        return (
            f"The {role} {name} does not vary once {effects} are removed, so no effect can be "
            "estimated. Leave the factor out of absorb= and the controls, and give it to cluster=."
        )
    causes = "the controls"
    if few:
        slopes = np.linalg.solve(gram[np.ix_(few, few)], gram[few, target])
        needed = sorted(j for j, slope in zip(few, slopes) if abs(slope) > 1e-4)
        causes += f" ({', '.join(dict.fromkeys(design.controls.terms[j] for j in needed))})"
    return (
        f"The {role} {name} is an exact linear function of {causes}"
        f"{' and ' + effects if absorbed else ''}, so none of its variation is left. "
        "Remove a control that determines it."
    )
