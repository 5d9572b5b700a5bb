"""A fit of average effects."""

from functools import cached_property
from typing import NoReturn

import numpy as np

from ..design import Array, Design
from ..errors import OptionError
from ..estimands import Arms, Average, CorrectedAverage, LearnerFit, read_arms
from ..identify import SUSPECT, determining_rule
from ..options import Options
from .base import Fit


class AverageFit(Fit):
    classical_name, classical_label = "aipw", "AIPW by logit and OLS"

    def __init__(self, design: Design, options: Options) -> None:
        assert options.estimand is not None
        self.rows, self.treated = read_arms(design, options.estimand), options.estimand == "att"
        self.heading = "Average Treatment Effect" + " on the Treated" * self.treated
        super().__init__(design, options)

    @cached_property
    def arms(self) -> Arms:
        return Arms(self.task, *self.learners, self.rows)

    @property
    def estimand(self) -> Average:
        return self.estimand_of(self.options.method)

    def _estimand(self, method: str) -> Average:
        kind = CorrectedAverage if method == "dr" else Average
        model = kind(self.arms, self.sampling, self.treated, self.options.bandwidth)
        errors = np.mean((self.rows[:, None] - model.propensities) ** 2, axis=(1, 2))
        least = np.min(errors / self.rows.var(axis=1))
        if rule := determining_rule(self.task.design, search=least < SUSPECT):
            raise rule.without_overlap()
        return model

    @cached_property
    def carrying(self) -> Array:
        """How many equal rows each arm's weights are worth."""
        weights = self.design.w * self.estimand.fitted[0].mean(axis=1)
        return weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)

    @property
    def notes(self) -> list[str]:
        names, model = ["the reference arm", *self.design.treatments.names], self.estimand
        each = zip(self.carrying, self.rows.sum(axis=1), names)
        worth = ", and ".join(f"{count:,.0f} of {n:,} rows of {name}" for count, n, name in each)
        note = f"After weighting, the estimate rests on the equal of {worth}."
        if count := int(((model.lacking > 0).mean(axis=1) > 0.5).any(axis=0).sum()):
            note += (
                f" In {count:,} rows an arm's propensity is under {model.floors.max():.2g}, and "
                "counts as that much in the weights. No row is dropped."
            )
        return [note]

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        return self.estimand.arms.describe(self.estimand.folds)

    @property
    def resid(self) -> Array:
        return self.estimand.residual.mean(axis=0)

    def linear(self, wanted: str, term: str | None = None) -> NoReturn:
        raise OptionError(
            f"{wanted} rests on one effect for all rows, but an average effect lets it vary and "
            "weights the rows by their propensity. Use fit(estimand=None) for it."
        )
