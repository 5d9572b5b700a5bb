"""What the estimands that weight each arm by its propensity have in common."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from ...design import Array
from ...identify import SUSPECT, determining_rule
from ..base import Estimand
from .arms import Arms
from .scores import AIPW, CorrectedAIPW


class Weighted(Estimand):
    @property
    @abstractmethod
    def score(self) -> AIPW:
        """The equation whose weights the summary and the checks describe."""

    def aipw(self, arms: Arms, method: str, treated: bool = False) -> AIPW:
        """Return a method's equation for the arms' average effects, unless they do not overlap."""
        kind = CorrectedAIPW if method == "dr" else AIPW
        score = kind(arms, self.vcov, treated, self.options.bandwidth)
        errors = np.mean((arms.rows[:, None] - score.propensities) ** 2, axis=(1, 2))
        least = np.min(errors / arms.rows.var(axis=1))
        if rule := determining_rule(arms.task.design, search=least < SUSPECT):
            raise rule.without_overlap()
        return score

    @property
    def resid(self) -> Array:
        return np.mean(self.score.residual, axis=0)

    @cached_property
    def effective_sizes(self) -> Array:
        """How many equally weighted rows each arm's weights are worth."""
        weights = self.design.w * self.score.fitted[0].mean(axis=1)
        return weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)

    @property
    def notes(self) -> list[str]:
        score = self.score
        names = ["the reference arm", *score.design.treatments.names]
        each = zip(self.effective_sizes, score.arms.rows.sum(axis=1), names)
        sizes = ", and ".join(f"{size:,.0f} of {n:,} rows of {name}" for size, n, name in each)
        note = f"After weighting, the effective sample size is {sizes}."
        if count := int(((score.truncated > 0).mean(axis=1) > 0.5).any(axis=0).sum()):
            note += (
                f" In {count:,} rows an arm's propensity is truncated at "
                f"{score.truncation.max():.2g}. No row is dropped."
            )
        return [note]

    def balance(self) -> pd.DataFrame:
        """Return each control's gap from the reference arm, in its standard deviations."""
        score, controls, w = self.score, self.design.controls, self.design.w
        spread = np.array([np.sqrt(np.cov(column, aweights=w)) for column in controls.values.T])
        columns, sizes = {}, self.effective_sizes
        for name, weights in ("before", score.arms.rows), ("after", score.fitted[0].mean(axis=1)):
            means = (weights * w) @ controls.values / (weights @ w)[:, None] / spread
            columns[name] = (means[1:] - means[0]).ravel()
        columns["chance"] = np.sqrt(1 / sizes[1:] + 1 / sizes[0]).repeat(len(spread))
        levels = [score.design.treatments.names, controls.names]
        return pd.DataFrame(columns, pd.MultiIndex.from_product(levels, names=["term", "control"]))
