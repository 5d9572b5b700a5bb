"""The numbers behind the diagnostics, one table for each question."""

import numpy as np
import pandas as pd

from ..design import Array, Design
from ..fit import Fit
from .residuals import learned_columns, own_residual, probability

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
    left = fit.partialled_a
    information = _by_unit(design, _information(fit))
    spread = fit.nuisances.a - np.mean(w * fit.nuisances.a, axis=1, keepdims=True)
    frame = pd.DataFrame(index=_terms(fit))
    frame["share_left"] = np.mean(w * left**2, axis=(1, 2)) / np.mean(w * spread**2, axis=1)
    frame["effective_units"] = information.sum(axis=1) ** 2 / (information**2).sum(axis=1)
    frame[["p_min", "p_max", "near_certain"]] = np.nan
    # Under fixed effects a prediction is no probability.
    for learned, values in (
        [] if fit.effects.has_units or design.instruments else learned_columns(fit)
    ):
        p = probability(values, learned.residuals)
        if p is not None and learned.variable in frame.index:
            overall = np.mean(w * (values == values.max()))
            certain = p * (1 - p) < NEAR_CERTAIN * overall * (1 - overall)
            frame.loc[learned.variable, "p_min":] = p.min(), p.max(), np.mean(w * certain)
    return frame


def correction(fit: Fit, bandwidths: pd.DataFrame) -> pd.DataFrame:
    dml, dr = fit.estimate_by("dml").params, fit.estimate_by(fit.corrected_method)
    columns = {"dml": dml, "dr": dr.params, "shift_se": (dr.params - dml) / dr.standard_errors}
    return pd.DataFrame(columns, _terms(fit)).join(bandwidths.groupby(level="term").median())


def bandwidths(fit: Fit) -> pd.DataFrame:
    """Return each fold's figures. With crossed halves, each is the mean of the two crossings'."""
    model, columns = fit.correction, []
    r, groups, names = (
        model.residuals.at(fit.estimate.params[:, None]),
        model.groups,
        model.smoothed_in[1],
    )
    for r_a, (G, M, h_G, h_M) in zip(r.r_a, model.regressions(r)):
        figures = np.stack([h_G, h_M, groups.slope(r_a, G), groups.slope(r.r_y, M)], axis=1)
        columns.append(figures.reshape(fit.folds.splits, -1, len(names), 4).mean(axis=1))
    levels = [_terms(fit), range(fit.folds.splits), names]
    index = pd.MultiIndex.from_product(levels, names=["term", "split", "fold"])
    return pd.DataFrame(np.reshape(columns, (-1, 4)), index, ["h_G", "h_M", "alpha", "beta"])


def splits(fit: Fit) -> pd.DataFrame:
    thetas = pd.DataFrame(fit.estimate.split_params, columns=_terms(fit))
    frame = thetas.agg(["count", "min", "max", "std"]).T.astype({"count": int})
    # The error within a split is the yardstick, since the reported one grows with this noise.
    within = np.sqrt(np.diag(fit.estimate.split_covs.mean(axis=0)))
    return frame.assign(std_se=frame["std"] / within)


def first_stage(fit: Fit) -> pd.DataFrame:
    strengths = fit.first_stage_f if fit.design.instruments else {}
    return pd.Series(strengths, dtype=float).rename_axis("term").to_frame("F")


def influential_rows(fit: Fit, index: pd.Index) -> pd.DataFrame:
    labels = index.to_flat_index().rename("row")
    return _influential(fit, fit.estimate.influence.T, _information(fit), labels)


def influential_clusters(fit: Fit) -> pd.DataFrame:
    design = fit.design
    if design.cluster is None or not design.clusters:
        return pd.DataFrame(columns=["change", "change_se", "leverage"], dtype=float)
    pull, mass = _by_unit(design, fit.estimate.influence.T), _by_unit(design, _information(fit))
    return _influential(fit, pull, mass, pd.Index(list(design.cluster.levels), name="cluster"))


def _influential(fit: Fit, pull: Array, mass: Array, labels: pd.Index) -> pd.DataFrame:
    """Return the units whose removal moves θ most: by -pull / (1 - leverage), as in OLS."""
    leverage = mass / mass.sum(axis=1, keepdims=True)
    change = -pull / np.maximum(1 - leverage, 1e-12)
    frames = {}
    for j, (term, error) in enumerate(zip(_terms(fit), fit.estimate.standard_errors)):
        top = np.argsort(-abs(change[j]), kind="stable")[:MOST_INFLUENTIAL]
        columns = {"change": change[j], "change_se": change[j] / error, "leverage": leverage[j]}
        frames[term] = pd.DataFrame({c: x[top] for c, x in columns.items()}, labels[top])
    return pd.concat(frames, names=["term", labels.name])


def _information(fit: Fit) -> Array:
    """Return each row's part of the variation that identifies each effect, (k, n)."""
    w = fit.design.w
    own = fit.residuals.r_a if fit.design.instruments else own_residual(fit.partialled_a, w)
    return np.mean(w * own**2, axis=1)


def _by_unit(design: Design, rows: Array) -> Array:
    return np.array([np.bincount(design.units, row) for row in rows])


def _terms(fit: Fit) -> pd.Index:
    return pd.Index(fit.design.treatments.names, name="term")
