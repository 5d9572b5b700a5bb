"""The average effect of each arm of a treatment, over all rows or over the treated."""

from functools import cached_property

from ...design import Array, Design
from ...inference import Influence
from ...options import Options
from ..base import once_by_method
from ..learner_fit import LearnerFit
from ..setup import Tools, set_up
from .arms import Arms, read_arms
from .scores import AIPW
from .weighted import Weighted


class Average(Weighted):
    def __init__(self, design: Design, options: Options, tools: Tools) -> None:
        rows, self.treated = read_arms(design, str(options.estimand)), options.estimand == "att"
        self.heading = "Average Treatment Effect" + (" on the Treated" if self.treated else "")
        self.ready(design, design, options, set_up(design, options, tools))
        self.arms = Arms(self.task, *self.learners, rows)

    @once_by_method
    def score_by(self, method: str) -> AIPW:
        return self.aipw(self.arms, method, self.treated)

    @property
    def score(self) -> AIPW:
        return self.score_by(self.options.method)

    def influence(self, method: str) -> Influence:
        return self.score_by(method).solved()

    def null_score(self, value: Array, refit: bool) -> Influence:
        return self.score.summed(self.score.score(value[:, None]))

    def expanded(self, value: float) -> Influence:
        return self.score.expanded(value)

    def uncorrected(self, method: str) -> Array:
        return self.score_by(method).uncorrected()

    @cached_property
    def learner_fits(self) -> list[LearnerFit]:
        return self.score.arms.describe(self.score.folds)
