"""The covariances that `cov_type` names, by statsmodels' formulas, on our scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..design import Array, constant_within
from ..fixed_effects import FixedEffects, control_leverage
from .base import MOST_LOST, Vcov, row_leverage, scatter

POWERS = {"HC2": 1, "HC3": 2}  # of 1 - leverage, by which a row's squared score is divided


def parameters(effects: FixedEffects, in_sample: bool) -> int:
    """Count the coefficients that shrink the residuals. Out of fold, the controls' do not."""
    controls = effects.control_axes.shape[1] if in_sample else 0
    return len(effects.design.treatments.names) + max(effects.rank, 1) + controls


class NamedCovariance:
    def __init__(
        self,
        name: str,
        keywords: Mapping[str, Any],
        effects: FixedEffects,
        in_sample: bool,
        constant: bool = True,
    ) -> None:
        self.name, self.effects, self.in_sample = name, effects, in_sample
        self.constant = constant
        # statsmodels corrects clusters and group sums unless told not to, and HAC only if told to.
        usual = {"HC1": True, "cluster": True, "hac-groupsum": "cluster"}.get(name, False)
        self.correction = keywords.get("use_correction", usual)

    def __call__(self, vcov: Vcov, influence: Array, z: Array, v: Array) -> Array:
        """Return the covariance of θ̂. The arrays are those of `Vcov.jackknife`."""
        if self.name in POWERS:
            leverage = vcov.weights * row_leverage(z, v) + self._other_leverage(vcov)
            # A row that is fitted exactly has no residual, and adds nothing.
            left = np.maximum(1 - leverage, 1e-8) ** (POWERS[self.name] / 2)
            return scatter(vcov.weights * influence / left, np.inf)
        if not self.correction:
            return vcov.meat(influence, by_count=False)
        n = len(vcov.weights)
        spare = max(n - self._parameters(), n * (1 - MOST_LOST))
        if self.name == "cluster" or self.correction == "cluster":
            return vcov.meat(influence, by_count=True) * (n - 1) / spare
        return vcov.meat(influence, by_count=False) * n / spare

    def _other_leverage(self, vcov: Vcov) -> Array | float:
        if not self.constant:
            return 0
        if self.in_sample:
            return control_leverage(self.effects)
        return vcov.absorbed_share + 1 / len(vcov.weights)

    def _parameters(self) -> int:
        """A factor of absorb= that lies inside the clusters costs their scores nothing."""
        design = self.effects.design
        inside = [
            factor.count * (1 + len(factor.trends)) - 1
            for factor in design.absorb
            if any(constant_within(cluster.codes, factor.codes) for cluster in design.clusters)
        ]
        least = len(design.treatments.names) + 1
        return max(parameters(self.effects, self.in_sample) - sum(inside), least) - (
            not self.constant
        )
