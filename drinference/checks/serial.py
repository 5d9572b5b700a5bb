"""Serial correlation that the standard errors ignore."""

from typing import NamedTuple

import numpy as np

from ..fit import Fit

MOST_LAGS = 12
LEAST_Z = 3
LEAST_WIDENING = 1.25  # a 95% interval then covers 0.88


class Ignored(NamedTuple):
    """A dependence between rows that the standard errors do not allow for."""

    term: str
    widening: float  # of the standard error, if it allowed for that
    clear: bool  # whether that is large, and more than chance
    message: str


def serial_correlation(fit: Fit) -> Ignored | None:
    """Add the products of nearby rows' scores that are in different clusters, as Newey–West would.

    The rows are taken by unit and time, or else as they stand. Return the effect that moves most.
    """
    design, time, estimate = fit.design, fit.design.time, fit.estimate
    if design.serial or design.places:
        return None
    order: np.ndarray | slice = slice(None)
    if time:
        order = np.lexsort([time.periods, *([time.unit.codes] if time.unit else [])])
    # Copies of a row, and units that the treatment singles out, have notes of their own.
    known = design.clusters or filter(None, [fit.task.design.fold_units])
    scores, groups = estimate.influence[order], [factor.codes[order] for factor in known]
    lags = min(int(design.n ** (1 / 3)), MOST_LAGS)
    extra, noise = np.zeros((2, scores.shape[1]))
    for lag in range(1, lags + 1):
        products = 2 * (1 - lag / (lags + 1)) * scores[lag:] * scores[:-lag]
        for codes in groups:
            products[codes[lag:] == codes[:-lag]] = 0
        extra, noise = (
            extra + products.sum(axis=0),
            noise + np.einsum("ij,ij->j", products, products),
        )
    widening = np.sqrt(np.maximum(1 + extra / estimate.cov.diagonal(), 0))
    clear = (extra > LEAST_Z * np.sqrt(noise)) & (widening > LEAST_WIDENING)
    j = int(np.argmax(widening + clear * widening.max()))
    term, advice = design.treatments.names[j], 'write hac="auto"'
    if time and time.unit:
        advice = f'write cluster="{time.unit.name}"'
    elif design.clusters and not time:
        advice = "give cluster= the wider groups in which the rows come"
    elif not time:
        advice = 'write hac="auto" if they are in time order, or cluster= if they come in groups'
    message = (
        f"Nearby rows are correlated, which the standard errors ignore. That of {term} should be "
        f"{widening[j]:.1f} times as large, or more. To allow for it, {advice}."
    )
    return Ignored(term, float(widening[j]), bool(clear[j]), message)
