"""The numbers behind the diagnostics, one table for each question."""

import numpy as np
import pandas as pd

from ..design import Array, Design
from ..fit import Fit
from .residuals import learned_columns, probability

MOST_INFLUENTIAL = 5
NEAR_CERTAIN = 0.1  # of the treatment's overall variance: below 2.6% or above 97.4% for even arms


def learners(fit: Fit) -> pd.DataFrame:
    rows = [[f.role, f.variable, f.learner, f.r2, f.rmse] for f in fit.learner_fits]
    frame = pd.DataFrame(rows, columns=["role", "variable", "learner", "r2", "rmse"])
    return frame.set_index(["role", "variable"])


def stack_weights(fit: Fit) -> pd.DataFrame:
    return pd.DataFrame([f.members for f in fit.learner_fits], learners(fit).index, dtype=float)


def overlap(fit: Fit) -> pd.DataFrame:
    design, w = fit.design, fit.design.w
    information = _by_unit(design, _information(fit))
    names, chances = design.treatments.names, np.full((3, len(information)), np.nan)
    for learned, values in [] if design.instruments else learned_columns(fit):
        p = probability(fit, values, learned)
        if p is not None and learned.variable in names:
            overall = np.mean(w * (values == values.max()))
            certain = p * (1 - p) < NEAR_CERTAIN * overall * (1 - overall)
            chances[:, names.index(learned.variable)] = p.min(), p.max(), np.mean(w * certain)
    columns = {
        "share_left": fit.estimand.share_left,
        "effective_units": information.sum(axis=1) ** 2 / (information**2).sum(axis=1),
        **dict(zip(("p_min", "p_max", "near_certain"), chances)),
    }
    return pd.DataFrame(columns, _terms(fit))


def balance(fit: Fit) -> pd.DataFrame:
    found = fit.estimand.balance()
    return (
        pd.DataFrame(columns=["before", "after", "chance"], dtype=float) if found is None else found
    )


def correction(fit: Fit) -> pd.DataFrame:
    """Return the estimates without and with the correction, from the same fits of the learners."""
    method = fit.options.corrected_method
    dml, dr = fit.estimand.uncorrected(method), fit.estimate_by(method)
    columns = {"dml": dml, "dr": dr.params, "shift_se": (dr.params - dml) / dr.standard_errors}
    return pd.DataFrame(columns, _terms(fit))


def leftover(fit: Fit) -> pd.DataFrame:
    if (shift := fit.estimand.leftover()) is None:
        return pd.DataFrame(columns=["shift", "shift_se"], index=_terms(fit)[:0], dtype=float)
    columns = {"shift": shift, "shift_se": shift / fit.estimate.standard_errors}
    return pd.DataFrame(columns, _terms(fit))


def bandwidths(fit: Fit) -> pd.DataFrame:
    if (found := fit.estimand.bandwidths()) is not None:
        return found
    index = pd.MultiIndex.from_arrays([[]] * 3, names=["term", "split", "fold"])
    return pd.DataFrame(index=index, columns=["h_G", "h_M", "alpha", "beta"], dtype=float)


def splits(fit: Fit) -> pd.DataFrame:
    thetas = fit.estimate.split_params
    spread = thetas.std(axis=0, ddof=1) if len(thetas) > 1 else np.nan
    # The error within a split is the yardstick, since the reported one grows with this noise.
    within = np.sqrt(np.diag(fit.estimate.split_covs.mean(axis=0)))
    columns = {"count": len(thetas), "min": thetas.min(axis=0), "max": thetas.max(axis=0)}
    return pd.DataFrame(columns | {"std": spread, "std_se": spread / within}, _terms(fit))


def first_stage(fit: Fit) -> pd.DataFrame:
    strengths = fit.estimand.first_stage_f
    return pd.Series(strengths, dtype=float).rename_axis("term").to_frame("F")


def influential_rows(fit: Fit, index: pd.Index) -> pd.DataFrame:
    labels = index.to_flat_index().rename("row")
    return _influential(fit, fit.estimate.influence.T, _information(fit), labels)


def influential_clusters(fit: Fit) -> pd.DataFrame:
    design = fit.design
    if design.fold_units is None or not design.clusters:
        return pd.DataFrame(columns=["change", "change_se", "leverage"], dtype=float)
    influence = _by_unit(design, fit.estimate.influence.T)
    labels = pd.Index(list(design.fold_units.levels), name="cluster", tupleize_cols=False)
    return _influential(fit, influence, _by_unit(design, _information(fit)), labels)


def _influential(fit: Fit, influence: Array, mass: Array, labels: pd.Index) -> pd.DataFrame:
    """Return the units whose removal moves θ most: by -influence / (1 - leverage), as in OLS."""
    leverage = mass / mass.sum(axis=1, keepdims=True)
    change = -influence / np.maximum(1 - leverage, 1e-12)
    count = min(MOST_INFLUENTIAL, change.shape[1])
    top = np.array([_largest(abs(row), count) for row in change])
    terms, units = np.repeat(range(len(top)), count), top.ravel()
    columns = {
        "change": change[terms, units],
        "change_se": change[terms, units] / fit.estimate.standard_errors[terms],
        "leverage": leverage[terms, units],
    }
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays([_terms(fit)[terms], labels[units]]))


def _largest(values: Array, count: int) -> Array:
    """Return the positions of the largest values, the first of equals first."""
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _information(fit: Fit) -> Array:
    """Return each row's part of the variation that identifies each effect, (k, n)."""
    return fit.estimate.estimator_weights**2 / fit.design.w


def _by_unit(design: Design, rows: Array) -> Array:
    return np.array([np.bincount(design.units, row) for row in rows])


def _terms(fit: Fit) -> pd.Index:
    return pd.Index(fit.design.treatments.names, name="term")
