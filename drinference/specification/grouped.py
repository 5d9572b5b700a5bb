"""A formula with no bar, as one model for each group of terms that must be estimated together."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..design import MANY_LEVELS, Factor, constant_within
from ..errors import FormulaError
from ..formula.reach import variables
from ..formula.sample import Sample
from ..formula.terms import Model, Term, expressions_of

TRIAL_ROWS = 5000
LEFT_BY_CURVE = 0.01  # of a column's variance: a curve in another leaves it no more


def with_coefficients(
    model: Model, absorb: tuple[Factor, ...], sample: Sample
) -> tuple[list[Term], list[Term]]:
    """Return the terms that get coefficients, and those that the fixed effects absorb.

    The variables of an s() are controls for every group, and have no coefficient of their own.
    """
    smoothed = _smoothed(model, sample)
    lines = {term for smooth in model.smooths for term in smooth.lines if len(term) > 1}
    wanted = [t for t in model.controls if t not in lines and set(variables(t, sample)) - smoothed]
    absorbed = [
        term
        for term in wanted
        if any(all(constant_within(sample.array(c), f.codes) for c in term) for f in absorb)
    ]
    terms = [term for term in wanted if term not in absorbed]
    if not terms and (model.smooths or absorb):
        raise FormulaError(
            "No term is left to get a coefficient. Name the treatment left of a |, as in "
            "y ~ a | s(x), or for a curve y ~ s(dose) | x."
        )
    return terms, absorbed


def _smoothed(model: Model, sample: Sample) -> set[str]:
    return set(variables([c for smooth in model.smooths for c in smooth.arguments], sample))


def by_group(model: Model, terms: list[Term], absorbed: list[Term], sample: Sample) -> list[Model]:
    """Return a model for each group of the terms. A large factor is fixed effects, and has none."""
    if not terms:
        return []
    smoothed = _smoothed(model, sample)
    # A term cannot be held fixed while another that shares its variable moves.
    sources = [set(variables(term, sample)) - smoothed for term in terms]
    linked = np.array([[bool(one & other) for other in sources] for one in sources])
    labels = connected_components(sparse.csr_array(linked | _follow(terms, sample)))[1]
    models = []
    for label in dict.fromkeys(labels):
        own = tuple(term for term, group in zip(terms, labels) if group == label)
        factors = (sample.labels(c) for c in expressions_of(own) if sample.is_factor(c))
        if any(len(factor.levels) > MANY_LEVELS + 1 for factor in factors):
            continue
        used = set(variables(expressions_of(own), sample)) - smoothed
        others = tuple(t for t in model.controls if t not in own and t not in absorbed)
        # A curve that varies with one of these terms cannot be held fixed, but its main effect can.
        each = (
            s.without_by if s.by and used & {*variables([s.by], sample)} else s
            for s in model.smooths
        )
        smooths = tuple({s.name: s for s in each}.values())
        others = tuple(t for t in others if not used & set(variables(t, sample)))
        models.append(replace(model, treatments=own, controls=others, smooths=smooths))
    return models


def _follow(terms: list[Term], sample: Sample) -> np.ndarray:
    """Mark the pairs of numeric terms of which one is a function of the other, as expersq is.

    Sorted by the one, the other's ranks then move little from each row to the next.
    """
    found = np.zeros((len(terms), len(terms)), dtype=bool)
    plain = [j for j, term in enumerate(terms) if len(term) == 1 and not sample.is_factor(term[0])]
    if len(plain) > 1:
        rows = np.random.default_rng(0).permutation(sample.n)[:TRIAL_ROWS]
        columns = (sample.array(terms[j][0])[rows, 0] for j in plain)
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in columns])
        for j, own in zip(plain, ranks):
            steps = np.diff(ranks[:, own.argsort(kind="stable")])
            found[j, plain] = np.mean(steps**2, axis=1) < 2 * LEFT_BY_CURVE * ranks.var(axis=1)
    return found
