"""The results of a study, and their summary."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .plot import plot_table
from .replication import CELL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN = [*CELL, "term", "reps", "failed", "bias", "rmse", "coverage", "length", "size", "power"]


@dataclass(frozen=True, repr=False)
class Study:
    """What `simulate` found. It prints as the main columns of `table`.

    `replications` has a row for each sample, learner, method and treatment column. `failures` has
    one for each sample, learner and method that gave no answer, with the reason.
    """

    replications: pd.DataFrame
    failures: pd.DataFrame
    cells: pd.DataFrame
    alpha: float

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each n, learner, method and term. `name_se` is the Monte Carlo error of `name`.

        The figures are over the `reps` replications that gave an answer, and `failed` counts the
        rest.
        """
        rows = self.replications
        groups = rows.assign(squared=rows["error"] ** 2).groupby([*CELL, "term"], sort=False)
        found = groups.size().to_frame("reps")

        def add(name: str, mean: pd.Series, error: pd.Series) -> None:
            found[name], found[f"{name}_se"] = mean, error

        mean, error = groups.mean(), groups.sem()
        root_n, rmse = np.sqrt(found.index.get_level_values("n")), mean["squared"] ** 0.5
        add("bias", mean["error"], error["error"])
        add("root_n_bias", mean["error"] * root_n, error["error"] * root_n)
        add("rmse", rmse, error["squared"] / (2 * rmse))
        add("coverage", mean["covered"], error["covered"])
        add("length", mean["length"], error["length"])
        add("size", mean["rejects_truth"], error["rejects_truth"])
        add("power", mean["rejects_false"], error["rejects_false"])

        # Starting from the planned cells keeps a row for one whose every replication failed.
        failed = self.failures.groupby(CELL).size().reset_index(name="failed")
        table = self.cells.merge(found.reset_index(), how="left").merge(failed, how="left")
        table.insert(len(CELL) + 2, "failed", table.pop("failed"))
        return table.fillna({"reps": 0, "failed": 0}).astype({"reps": int, "failed": int})

    def plot(self, metric: str = "coverage", ax: "Axes | None" = None) -> "Axes":
        """Plot a column of `table` against n, with bars of two Monte Carlo errors.

        Parameters
        ----------
        metric
            A column of the table, such as ``"coverage"`` or ``"rmse"``.
        ax
            The Axes to draw on. By default there is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> from drinference.simulation import simulate
        >>> study = simulate("curved", n=200, reps=3, tests=False)
        >>> ax = study.plot("rmse")
        """
        return plot_table(self.table, metric, ax, alpha=self.alpha)

    def _shown(self) -> pd.DataFrame:
        return self.table[SHOWN].dropna(axis=1, how="all").round(3)

    def __repr__(self) -> str:
        return self._shown().to_string(index=False)

    def _repr_html_(self) -> str:
        return self._shown().to_html(index=False)
