"""The published test, on predictions that were made anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .correction import Groups, read_bandwidth, regress, update
from .design import Array
from .errors import DataError, OptionError
from .inference import moments, referred, statistic
from .results import HypothesisTest
from .vcov.rows import IndependentRows

SMALLEST_FOLD = 3  # with fewer rows, the two updates can leave nothing of the residuals


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DRScoreTest(HypothesisTest):
    """The result of `dr_score_test`, whose `statistic` is the signed z."""

    scores: Array  #: ψ for each row, in the order given.
    bandwidths: dict[Any, tuple[float, float]]  #: ``{fold: (h_G, h_M)}``, as `bandwidth` takes.


def dr_score_test(
    y: Any,
    a: Any,
    g_hat: Any,
    m_hat: Any,
    folds: Any,
    *,
    value: float = 0,
    bandwidth: str | float | tuple[float, float] | Mapping[Any, tuple[float, float]] = "cv",
) -> DRScoreTest:
    """Test θ = `value` as Dukes, Vansteelandt and Whitney (2024) do, from your own predictions.

    The correction is computed within each fold, however small the sample is, and
    z = √n · mean(ψ) / sd(ψ).

    Parameters
    ----------
    y, a
        The outcome and the treatment. All five vectors are matched by position.
    g_hat
        Out-of-fold predictions of `a`.
    m_hat
        Out-of-fold predictions of ``y - value * a``.
    folds
        For each row, the label of the fold in which it was held out.
    value
        The effect under the null hypothesis.
    bandwidth
        ``"cv"``, one number, a pair ``(h_G, h_M)``, or a dict with a pair for each fold. Each is
        the Gaussian kernel's standard deviation, in the units of `g_hat` or of `m_hat`.

    Returns
    -------
    DRScoreTest

    Examples
    --------
    >>> import numpy as np
    >>> from drinference import dr_score_test
    >>> x, shock, noise = np.random.default_rng(0).normal(size=(3, 500))
    >>> a, y, folds = x + shock, x**2 + noise, np.arange(500) % 5
    >>> bool(dr_score_test(y, a, g_hat=x, m_hat=x**2, folds=folds).pvalue > 0.05)
    True
    """
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise OptionError(f"value must be one finite number. It was {value!r}.")
    _check_rows({"y": y, "a": a, "g_hat": g_hat, "m_hat": m_hat, "folds": folds})
    y, a = _numbers(y, "y"), _numbers(a, "a")
    g_hat, m_hat = _numbers(g_hat, "g_hat"), _numbers(m_hat, "m_hat")
    labels, names = _fold_labels(folds)
    r_a, r_y = a - g_hat, y - value * a - m_hat

    groups = Groups.of(labels[None], np.ones(len(labels)))
    fixed = read_bandwidth(bandwidth, names)
    G, M, h_G, h_M = regress(r_a[None], r_y[None], g_hat[None], m_hat[None], groups, fixed)
    (scores,), _ = update(r_a[None], r_y[None], G, M, groups)
    if np.ptp(a) == 0 or scores.std() <= 1e-12 * a.std() * (y - value * a).std():
        raise DataError(
            "The scores do not vary, so there is nothing to test. Either a or y is constant, or "
            "g_hat or m_hat equals its target. Give predictions that were made out of fold."
        )
    z, pvalue = referred(
        statistic(*moments(scores[None, None], IndependentRows(groups.weights))), 1, np.inf
    )
    return DRScoreTest(
        name="Doubly robust score test",
        null=f"effect = {value:.10g}",
        distribution="z",
        statistic=z,
        pvalue=pvalue,
        df=1,
        scores=scores,
        bandwidths=dict(zip(names, zip(h_G.tolist(), h_M.tolist()))),
    )


def _check_rows(vectors: dict[str, Any]) -> None:
    for name, vector in vectors.items():
        shape = np.shape(vector)
        if not shape or shape[1:] not in [(), (1,)]:
            raise DataError(f"{name} must hold one value for each row. Its shape is {shape}.")
    if len({len(vector) for vector in vectors.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(vector)}" for name, vector in vectors.items())
        raise DataError(f"The vectors must have the same number of rows, but {lengths}.")
    indexes = {name: v.index for name, v in vectors.items() if isinstance(v, pd.Series)}
    for name, index in indexes.items():
        first = next(iter(indexes))
        if not index.equals(indexes[first]):
            raise DataError(
                f"{name} and {first} have different indexes, so their rows may not match. "
                "Align them, or give arrays to match them by position."
            )


def _numbers(vector: Any, name: str) -> Array:
    column = pd.Series(np.asarray(vector).ravel())
    try:
        if column.dtype.kind in "mMc":
            raise TypeError(f"Its type is {column.dtype}")
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers. {error}.") from None
    if bad := int((~np.isfinite(values)).sum()):
        raise DataError(f"{name} is missing or infinite in {bad} rows. Drop those rows first.")
    return values


def _fold_labels(folds: Any) -> tuple[Array, list[Any]]:
    labels, names = pd.factorize(np.asarray(folds).ravel(), sort=True)
    if (labels < 0).any():
        raise DataError(f"folds has no label for {(labels < 0).sum()} rows. Label every row.")
    smallest = np.bincount(labels, minlength=1).min()
    if smallest < SMALLEST_FOLD:
        raise DataError(
            f"The correction smooths within folds, so each needs at least {SMALLEST_FOLD} rows. "
            f"The smallest has {smallest}. Use fewer folds."
        )
    return labels, names.tolist()
