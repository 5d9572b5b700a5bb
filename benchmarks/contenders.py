"""The calls that are timed. Each takes a problem, folds and repeats, and returns its estimate.

Each imports its own libraries, so that a process holds no others. The warm-up pays for that.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from problems import Problem


def threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def ours(problem: Problem, folds: int, repeats: int, learner: Any = "auto") -> float:
    from drinference import drplm

    result = drplm(
        f"y ~ a | {' + '.join(problem.controls) if problem.table is None else '.'}",
        problem.data if problem.table is None else problem.table,
        learner=learner,
        folds=folds,
        repeats=repeats,
        absorb="unit" if problem.panel else None,
        progress=False,
    )
    return result.params["a"]


def doubleml(problem: Problem, folds: int, repeats: int, learners: tuple[Any, Any]) -> float:
    import doubleml as dml

    np.random.seed(0)  # noqa: NPY002 - DoubleML draws its folds from the global state
    columns = {"y_col": "y", "d_cols": "a", "x_cols": problem.controls}
    if problem.panel:
        panel = dml.DoubleMLPanelData(
            problem.data, **columns, t_col="period", id_col="unit", static_panel=True
        )
        model = dml.DoubleMLPLPR(panel, *learners, n_folds=folds, n_rep=repeats)
    else:
        data = dml.DoubleMLData(problem.data, **columns)
        model = dml.DoubleMLPLR(data, *learners, n_folds=folds, n_rep=repeats)
    return model.fit().coef[0]


def econml(problem: Problem, folds: int, repeats: int) -> float:
    from econml.dml import LinearDML

    outcome, treatment = lightgbm(problem)
    model = LinearDML(
        model_y=outcome,
        model_t=treatment,
        discrete_treatment=problem.binary,
        cv=folds,
        mc_iters=repeats,
        random_state=0,
    )
    data = problem.data
    return model.fit(data["y"], data["a"], W=data[problem.controls]).ate()


def ols(problem: Problem, folds: int, repeats: int) -> float:
    import statsmodels.formula.api as smf

    data, errors = problem.data, dict[str, Any](cov_type="HC0")
    if problem.panel:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": data["unit"]}}
        data = data.drop(columns="unit") - data.groupby("unit").transform("mean")
    return smf.ols(f"y ~ a + {' + '.join(problem.controls)}", data).fit(**errors).params["a"]


def our_smoother(problem: Problem, folds: int, repeats: int) -> float:
    from drinference.correction.groups import Groups
    from drinference.correction.kernel import nadaraya_watson

    x, y = problem.data["x"].to_numpy(), problem.data["y"].to_numpy()
    groups = Groups.of(np.zeros((1, len(x)), int), np.ones(len(x)))
    return _curve_error(problem, nadaraya_watson(x[None], y[None], groups)[0][0])


def kernelreg(problem: Problem, folds: int, repeats: int) -> float:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    model = KernelReg(problem.data["y"], problem.data["x"], "c", reg_type="lc", bw="cv_ls", rng=0)
    return _curve_error(problem, model.fit()[0])


def _curve_error(problem: Problem, fitted: np.ndarray) -> float:
    return float(np.mean((fitted - problem.data["signal"].to_numpy()) ** 2) ** 0.5)


def lightgbm(problem: Problem) -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    treatment = LGBMClassifier if problem.binary else LGBMRegressor
    return LGBMRegressor(n_jobs=threads(), verbose=-1), treatment(n_jobs=threads(), verbose=-1)


def boosting() -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(early_stopping=False, random_state=0)


CONTENDERS: dict[str, Callable[[Problem, int, int], float]] = {
    "drinference": ours,
    "DoubleML, LightGBM": lambda p, k, r: doubleml(p, k, r, lightgbm(p)),
    "EconML, LightGBM": econml,
    "statsmodels OLS": ols,
    "drinference, boosting": lambda p, k, r: ours(p, k, r, boosting()),
    "DoubleML, boosting": lambda p, k, r: doubleml(p, k, r, (boosting(), boosting())),
    "drinference smoother": our_smoother,
    "statsmodels KernelReg": kernelreg,
}
