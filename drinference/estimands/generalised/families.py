"""The log and logit links, link(E[Y | A, L]) = θ'A + r(L), as a weighted partially linear model.

At an index η with mean μ, take the outcome η + (Y - μ) / W and the weights W. The linear model's
score is then (A - g)(Y - μ), where g is the mean of A given L under those weights. So the linear
model's learners, correction and errors all carry over, and each fit is a Newton step.

With W = Var(Y), that is the efficient score. For the log link it also keeps its mean of zero if r
is wrong and g is right, because an error in r only rescales W given L. For the logit that needs
weights in proportion to μ̂(1 - μ) given L, which |Y - μ̂| / 2 is in expectation.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, xlogy

from ...design import Array, Design
from ...errors import DataError, IdentificationError, LearnerError, OptionError
from ...numerics.newton import logit_step, towards

LEAST_WEIGHT = 1e-12  # of the mean: rows that a fixed effect fits exactly then drop out
FARTHEST = 36  # from the index of the mean outcome: expit() rounds to 1 beyond it
LEARNED_STEPS = 8
LEAST_GAIN = 0.03  # in the deviance: a learner chooses anew at each step, and never quite stops
# A logit's θ is too large by about the share that its fixed effects are of the rows.
MOST_EFFECTS, FEW_EFFECTS, MOST_BIAS = 0.1, 50, 0.5


class Family(NamedTuple):
    name: str
    label: str
    scale: str  # what θ is a difference in
    ratio: str  # what exp(θ) is
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    most: float  # of the outcome

    def check(self, design: Design) -> None:
        if design.instruments:
            raise OptionError(
                f'family="{self.name}" takes no instruments=: they do not identify a ratio without '
                "a model of the treatment. Leave family out, for a difference in means."
            )
        if (outside := (design.y < 0) | (design.y > self.most)).any():
            allowed = "negative" if np.isinf(self.most) else "outside 0 to 1"
            raise DataError(
                f'family="{self.name}" models a mean that is never {allowed}, but '
                f"{design.outcome_name} is in {outside.sum():,} rows, such as "
                f"{design.y[outside][0]:g}. Correct any codes for missing values, or leave "
                "family out."
            )
        if design.offset is not None and np.ptp(design.offset) > FARTHEST:
            raise DataError(
                f"The offset runs from {design.offset.min():g} to {design.offset.max():g}, but it "
                "is added to the log of the mean, so it must be a log itself. For a population or "
                "a time at risk, write exposure=."
            )

    def check_effects(self, names: Sequence[str], count: int, n: int, z: float = 0) -> None:
        """Refuse a logit with so many fixed effects that they bias an effect of z errors."""
        share = count / n
        biased = share > MOST_EFFECTS or count > FEW_EFFECTS and share * z > MOST_BIAS
        if self.name == "binomial" and biased:
            listed = ", ".join(list(dict.fromkeys(filter(None, names)))[:3])
            raise IdentificationError(
                f"A logit with {count:,} fixed effects or rare levels ({listed}), for "
                f"{1 / share:.0f} rows each, overstates the effect by about {share:.0%}, however "
                "many rows there are. "
                'Leave family out for a risk difference, or write family="poisson" for '
                "their ratio."
            )

    def separation(self, design: Design, name: str, culprit: str) -> IdentificationError:
        return IdentificationError(
            f"The {self.ratio} of {name} has no finite estimate, because of separation: some "
            f"values of {culprit} go with only one value of {design.outcome_name}. Merge or drop "
            "such levels, or leave family out."
        )

    def variance(self, index: Array) -> Array:
        """Return the outcome's variance, which is also the slope of its mean in the index."""
        return self.mean(index) * (1 if np.isinf(self.most) else expit(-index))

    def start(self, design: Design) -> Array:
        """Return the index of a model with only a constant and any offset."""
        offset = design.offset_or_zero
        offset = offset - offset.max()
        return offset + self.link(design.w @ design.y / (design.w @ np.exp(offset)))

    def working(self, design: Design, index: Array, robust: bool) -> Design:
        """Return the linear model at an index. With `robust`, the score survives a wrong r."""
        if np.isinf(self.most):
            weights = self.mean(index)
            residual = design.y / weights - 1
        else:
            residual, weights = logit_step(design.y, index, robust)
        floor = np.maximum(weights, LEAST_WEIGHT * weights.mean())
        # A floor under a weight must not magnify the row's share of the score.
        residual = np.where(abs(residual) > 2, residual * weights / floor, residual)
        offset = design.offset_or_zero
        weights = design.w * floor
        return replace(design, y=index - offset + residual, weights=weights / weights.mean())

    def bounded(self, design: Design, index: Array) -> Array:
        """Keep an index where its mean is a number, and no count's far above the largest seen."""
        centre = self.link(design.w @ design.y / design.n)
        high = np.log(10 * design.y.max()) if np.isinf(self.most) else FARTHEST
        return index.clip(centre - FARTHEST, high)

    def stepped(self, design: Design, index: Array, goal: Array) -> Array:
        """Return the index after Newton's step to a fit of the working outcome."""
        return self.bounded(design, towards(index, goal + design.offset_or_zero))

    def settled(
        self, design: Design, index: Array, goal: Callable[[Array], Array], learned: bool = False
    ) -> Array:
        """Step until a learner's fit settles. `goal` gives that fit at an index."""
        # Unless the first index is `learned`, it is fitted in sample, and is no yardstick.
        least = self.deviance(design, index) if learned else np.inf
        for _ in range(LEARNED_STEPS):
            new = self.stepped(design, index, goal(index))
            if (deviance := self.deviance(design, new)) > (1 - LEAST_GAIN) * least:
                return (index + new) / 2  # two fits that are as good differ by their noise
            index, least = new, deviance
        raise LearnerError(
            f"The {self.name} fit did not converge in {LEARNED_STEPS} steps: the learner keeps "
            f"moving towards a fit of {design.outcome_name} with no error, as under separation. "
            'Use fewer controls or learner="gam", or leave family out.'
        )

    def deviance(self, design: Design, index: Array) -> float:
        y, mean = design.y, self.mean(index)
        rest = mean - y if np.isinf(self.most) else xlogy(1 - y, (1 - y) / expit(-index))
        return float(2 * design.w @ (xlogy(y, y / mean) + rest))


FAMILIES = {
    "poisson": Family(
        "poisson", "Poisson", "the log mean of ", "ratio of means", np.log, np.exp, np.inf
    ),
    "binomial": Family("binomial", "Logistic", "the log odds of ", "odds ratio", logit, expit, 1),
}
