"""Searches for a simple rule of the controls that predicts an event in every row.

Evidence is counted in bits: the entropy of the labels that a rule gets right. Each search returns
the columns that its rule uses, or none if it finds no rule with enough bits behind it.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr, expit

from ..design import Array, Design, constant_within, crossed, has_repeats

MIN_BITS = 150  # with fewer, a steep but valid propensity often separates the rows by chance
GROUP_ROWS = 4  # a learner finds no step that sets apart a smaller group
TABLE_ROWS = 100_000  # of each class
SEARCH_ROWS = 2_500
SEARCH_COLUMNS = 100


def exact_rule(event: Array, design: Design, search: bool) -> list[int]:
    values, clusters = design.controls.values, design.units
    # Absorbed units and periods hide a policy from the learners, but it still needs clusters.
    unclustered = bool(design.absorbed.names) and not design.fold_units
    if search or unclustered:
        rows = some_rows(event, TABLE_ROWS)
        factors = groupings(values, rows) + (absorbed_factors(design, rows) if unclustered else [])
        if found := table_rule(event[rows], factors, clusters[rows]):
            return found
    if not search or not values.size:
        return []
    rows = some_rows(event, SEARCH_ROWS)
    event, clusters, x = event[rows], clusters[rows], values[rows]
    x -= x.mean(axis=0)
    x /= np.where(x.any(axis=0), x.std(axis=0), 1)
    candidates = np.argsort(-np.abs(event @ x), kind="stable")[:SEARCH_COLUMNS]
    x = x[:, candidates]
    for rule in (tree_rule, linear_rule):
        used, size = rule(event, x)
        # Rows of one cluster that agree in the columns used are one piece of evidence.
        distinct = ~pd.DataFrame(np.column_stack([clusters, x[:, used]])).duplicated().to_numpy()
        if used and bits(event[distinct]) >= bits_needed(size):
            return candidates[used].tolist()
    return []


def group_rule(column: Array, design: Design) -> list[int]:
    """Look for controls that single out groups of rows, each with one value of the treatment."""
    values, distinct = pd.factorize(column)
    if 2 * len(distinct) > design.n:
        return []
    x, unusual = design.controls.values, values != np.bincount(values).argmax()
    candidates = groupings(x, np.arange(design.n))
    if fixed := [j for j in range(x.shape[1]) if constant_within(x[:, j], values)]:
        candidates.append((fixed, np.unique(x[:, fixed], axis=0, return_inverse=True)[1].ravel()))
    for used, cells in candidates:
        if constant_within(values, cells):
            # Rows of one cluster are one piece of evidence, and so are copies of one row.
            units = design.units if design.dependent else np.arange(design.n)
            rows = pd.DataFrame({"cell": cells, "unit": units, "y": design.y})[unusual]
            rows = rows.drop_duplicates(["cell", "unit"]).drop_duplicates(["cell", "y"])
            if len(rows) >= max(MIN_BITS, GROUP_ROWS * rows["cell"].nunique()):
                return used
    return []


def some_rows(event: Array, most: int) -> Array:
    """Return up to `most` rows of each class. A rule for all rows is a rule for these."""
    rng = np.random.default_rng(0)
    classes = np.flatnonzero(event), np.flatnonzero(~event)
    return np.concatenate([c if len(c) <= most else rng.choice(c, most, False) for c in classes])


def bits(event: Array, groups: Array | None = None) -> float:
    """Return the total entropy of the labels, given the groups."""
    groups = np.zeros(len(event), dtype=int) if groups is None else groups
    sizes = np.bincount(groups)
    share = np.bincount(groups, event) / np.maximum(sizes, 1)
    return float(sizes @ (entr(share) + entr(1 - share)) / np.log(2))


def bits_needed(size: int) -> int:
    """Each free parameter lets a rule get a few more borderline rows right by chance."""
    return max(MIN_BITS, size * min(50 + 20 * size, 200))


def tree_rule(event: Array, x: Array) -> tuple[list[int], int]:
    """Look for a few cut-offs, and return their columns and the rule's size."""
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(x, event)
    splits = model.tree_.feature[model.tree_.feature >= 0]
    # Tiny leaves are how a tree explains away the few rows that show there is overlap.
    size = len(splits) + 2 * np.count_nonzero(model.tree_.n_node_samples < 10)
    return (np.unique(splits).tolist() if model.score(x, event) == 1 else []), int(size)


def linear_rule(event: Array, x: Array) -> tuple[list[int], int]:
    """Look for a cut-off on a sum of columns and squares, by forward logistic regression."""
    candidates = np.hstack([x, x**2 - 1])
    sign = np.where(event, 1.0, -1.0)
    chosen: list[int] = []
    basis = np.ones((len(x), 1))
    margin, loss = np.zeros(len(x)), len(x) * np.log(2)
    # Once little loss is left, another column would only explain away the rows that overlap.
    while bits_needed(len(chosen) + 1) <= bits(event) and loss > 20:
        root = np.sqrt(expit(margin) * expit(-margin))[:, None]
        q = np.linalg.qr(root * basis)[0]
        weighted = root * candidates
        information = (weighted**2).sum(axis=0) - ((q.T @ weighted) ** 2).sum(axis=0)
        score = (sign * expit(-margin)) @ candidates
        best = int(np.argmax(score**2 / np.maximum(information, 1e-6)))
        chosen.append(best % x.shape[1])
        # A square comes with its column, so that the rule does not depend on the centring.
        basis = np.column_stack([basis, candidates[:, sorted({best, chosen[-1]})]])
        previous = loss
        margin, loss = improve(sign[:, None] * basis, margin, loss)
        if margin.min() > 0:
            return sorted(set(chosen)), len(chosen)
        if previous - loss < 5:
            break
    return [], 0


def improve(signed: Array, margin: Array, loss: float) -> tuple[Array, float]:
    """Take Newton steps on the logistic loss, until it settles or every margin is positive."""
    for _ in range(50):
        wrong = expit(-margin)
        hessian = signed.T @ (signed * (wrong * (1 - wrong))[:, None])
        step = signed @ np.linalg.lstsq(hessian, wrong @ signed, rcond=None)[0]
        while (new := np.logaddexp(0, -margin - step).sum()) > loss + 1e-6:
            step /= 2
        margin, gain, loss = margin + step, loss - new, new
        if margin.min() > 0 or gain < 1e-3:
            break
    return margin, loss


def groupings(
    values: Array, rows: Array, columns: Sequence[int] | None = None
) -> list[tuple[list[int], Array]]:
    """Return the columns and codes of each discrete control. A run of dummies is one control."""
    found: list[tuple[list[int], Array]] = []
    in_run = False
    for j in range(values.shape[1]) if columns is None else columns:
        column = values[rows, j]
        ones = column == 1
        dummy = np.count_nonzero(ones) == np.count_nonzero(column)
        if dummy and in_run and not found[-1][1][ones].any():
            found[-1][0].append(j)
            found[-1][1][ones] = len(found[-1][0])
            continue
        in_run = dummy
        codes = ones.astype(int) if dummy else pd.factorize(column)[0]
        if 2 * codes.max() < len(codes):
            found.append(([j], codes))
    return found


def discrete_controls(design: Design, rows: Array) -> list[tuple[list[int], Array]]:
    """Return the same for the controls that repeat at all, and for the absorbed factors."""
    x = design.controls.values
    repeating = [j for j, column in enumerate(x.T) if has_repeats(column)]
    return groupings(x, rows, repeating) + absorbed_factors(design, rows)


def absorbed_factors(design: Design, rows: Array) -> list[tuple[list[int], Array]]:
    """Return the same for the absorbed factors, whose columns are numbered after the controls."""
    absorbed, p = design.absorbed, len(design.controls.names)
    found = []
    for block in set(absorbed.blocks):
        columns = np.flatnonzero(np.equal(absorbed.blocks, block))
        dummies = absorbed.values[:, columns]
        if len(columns) > 1 and (dummies.data == 1).all():
            codes = (dummies @ np.arange(1, len(columns) + 1)).astype(int)
            found.append(((p + columns).tolist(), codes[rows]))
    return found


def table_rule(event: Array, factors: list[tuple[list[int], Array]], clusters: Array) -> list[int]:
    """Look for one or two discrete controls whose cells each hold a single class."""
    factors = sorted(factors, key=lambda factor: bits(event, factor[1]))[:10]
    nothing: tuple[list[int], Array] = ([], np.zeros(len(event), dtype=int))
    for (first, g), (second, h) in itertools.combinations([nothing, *factors], 2):
        cells = crossed(g, h)
        if bits(event, cells) > 0:
            continue
        rows = np.flatnonzero(~pd.Index(cells * (clusters.max() + 1) + clusters).duplicated())
        a, g, h, n_cells = event[rows], g[rows], h[rows], cells.max() + 1
        evidence = min(bits(a, g), bits(a, h)) if first else bits(a)
        # Any labels fit a table with one row in each cell, unless they form a pattern.
        filled = 2 * n_cells >= (g.max() + 1) * (h.max() + 1)
        if not (first and filled and is_staircase(a, g, h)):
            evidence *= 1 - n_cells / len(rows)
        if evidence >= (MIN_BITS if not first else 25 if len(first + second) > 2 else 60):
            return first + second
    return []


def is_staircase(event: Array, g: Array, h: Array) -> bool:
    """Return whether the event is u[g] > v[h] for some u and v, as in staggered adoption.

    Each row orders two levels. Such u and v exist unless those orderings form a cycle.
    """
    h = h + g.max() + 1
    size = h.max() + 1
    edges = np.where(event, g, h).astype(np.int32), np.where(event, h, g).astype(np.int32)
    graph = sparse.csr_array((np.ones(len(event)), edges), shape=(size, size))
    return bool(connected_components(graph, connection="strong")[0] == size)
