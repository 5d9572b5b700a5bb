"""The data that the benchmark fits."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "studies"))
from regressions import REGRESSIONS, dummies  # noqa: E402

EFFECT = 1.0


@dataclass(frozen=True)
class Problem:
    """A frame with the outcome `y`, the treatment `a` and the controls."""

    name: str
    data: pd.DataFrame
    controls: list[str]
    truth: float = np.nan
    binary: bool = False
    panel: bool = False  # if so the frame also has `unit` and `period`
    table: pd.DataFrame | None = None  # the same rows, with factors in the place of their dummies

    def head(self, rows: int) -> "Problem":
        """Return a small problem of the same kind. So few real rows might have no treated one."""
        if self.table is not None:
            return synthetic(rows)
        return replace(self, data=self.data[:rows].copy())


def synthetic(n: int, p: int = 20) -> Problem:
    """Five controls confound through curves, a product and a jump, five linearly, the rest not."""
    # Filled in place and wrapped, so that the frame is the only large array.
    values = np.empty((p + 2, n))
    np.random.default_rng(0).standard_normal(out=values)
    y, a, x = values[0], values[1], values[2:]
    for in_treatment, in_outcome, shape in [
        (0.6, 1.2, lambda: np.sin(x[0])),
        (0.35, 0.7, lambda: x[1] ** 2),
        (0.25, 0.5, lambda: x[2] * x[3]),
        (0.5, 0.8, lambda: x[4] > 0.5),
        (0.1, 0.2, lambda: x[5:10].sum(axis=0)),
    ]:
        term = shape()
        a += in_treatment * term
        y += in_outcome * term
    y += EFFECT * a
    controls = [f"x{j}" for j in range(p)]
    data = pd.DataFrame(values.T, columns=["y", "a", *controls], copy=False)
    return Problem("synthetic", data, controls, EFFECT)


def mapped(n: int) -> Problem:
    """Two of the 20 controls are a map, with a level for each of its districts."""
    from places import districts

    problem, draw = synthetic(n), districts(np.random.default_rng(1), n)
    problem.data.iloc[:, :7] = draw.frame().to_numpy()
    return replace(problem, name="a map")


def panel(units: int, periods: int) -> Problem:
    problem = synthetic(units * periods)
    data = problem.data
    data["unit"], data["period"] = np.divmod(np.arange(len(data)), periods)
    ability = np.random.default_rng(1).standard_normal(units)[data["unit"]]
    data["a"] += ability
    data["y"] += (1 + EFFECT) * ability
    return replace(problem, name=f"panel of {units:,} units", panel=True)


def real(name: str) -> Problem:
    """We get the table as it is, and the others get dummies for its factors."""
    frame = REGRESSIONS[name].frame()
    controls = dummies(frame)
    data = controls.join(frame[["y", "a"]])
    return Problem("real", data, list(controls), binary=frame.a.nunique() == 2, table=frame)


def curve(n: int) -> Problem:
    """One regression for the smoothers, which return their error about `signal` as an estimate."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(n)
    signal = np.sin(2 * x)
    data = pd.DataFrame({"y": signal + rng.standard_normal(n), "x": x, "signal": signal})
    return Problem("one curve", data, ["x"], truth=0.0)
