"""Rows in time, whose dependence fades with the number of periods between them."""

import numpy as np
from scipy import fft

from ..design import Array, Design, Factor, Time
from ..fixed_effects import FixedEffects
from .base import Vcov
from .clusters import Clusters


class TimeSeries(Vcov):
    """The scores are summed by period, which in a panel gives Driscoll and Kraay's errors.

    With L lags, the variance is Newey and West's: autocovariances weighted by 1 - lag / (L + 1).
    With "auto" it is the mean square of the first B = 0.4 T^(2/3) cosine transforms, with t(B),
    after Lazarus, Lewis, Stock and Watson (2018). Leverage is measured in blocks of periods, of
    which there is one more than the variance has degrees of freedom.
    """

    def __init__(
        self, design: Design, effects: FixedEffects, time: Time, absorbed_share: float = 0
    ) -> None:
        self.periods = Clusters(design, effects, Factor(time.name, time.periods), absorbed_share)
        super().__init__(design.w, self.periods.absorbed_share)
        length, self.count, self.steps = time.count, design.n_units, time.steps
        rules = {"auto": None, "newey-west": int(4 * (length / 100) ** (2 / 9))}
        self.lags = rules[time.hac] if isinstance(time.hac, str) else int(time.hac or 0)
        if self.lags is None:
            self.df = self._small_df = max(int(0.4 * length ** (2 / 3)), 1)
            kind, self.hotelling = f"{self.df} cosine transforms", True
        else:
            # Tukey's degrees of freedom for a triangular window.
            self.df, self._small_df = (
                np.inf,
                max(min(3 * length // (2 * self.lags + 2), length - 1), 1),
            )
            kind = "Newey-West, 1 lag" if self.lags == 1 else f"Newey-West, {self.lags} lags"
        panel = length < design.n
        shocks = " and to common shocks" if panel else ""
        self.name = "hac-groupsum" if panel else "HAC"
        self.description = f"robust to serial correlation{shocks} ({kind})"
        self._block = np.arange(length) * int(self._small_df + 1) // length
        self.blocks = Clusters(design, effects, Factor("blocks", self._block[time.periods]))

    @property
    def small_df(self) -> float:
        return self._small_df

    def meat(self, rows: Array, by_count: bool) -> Array:
        return self._long_run(self.periods.sums(rows), by_count)

    def _long_run(self, sums: Array, by_count: bool = True) -> Array:
        length = sums.shape[-1]
        sums = (sums - sums.mean(axis=-1, keepdims=True)).swapaxes(0, 1)
        if self.lags is None:
            waves = fft.dct(sums, norm="ortho")[..., 1 : 1 + int(self.df)] * np.sqrt(
                length / self.df
            )
        else:
            # The triangular window is a moving sum's own autocovariance, which keeps this positive.
            places = np.r_[0, np.minimum(self.steps, self.lags + 1).cumsum()] + self.lags + 1
            running = np.zeros((*sums.shape[:-1], places[-1] + self.lags + 1))
            running[..., places] = sums
            running = running.cumsum(axis=-1)
            waves = running[..., self.lags + 1 :] - running[..., : -self.lags - 1]
            waves *= np.sqrt((length / (length - 1) if by_count else 1) / (self.lags + 1))
        return waves @ waves.swapaxes(1, 2)

    def jackknife(self, influence: Array, z: Array, v: Array) -> Array:
        sums = self.periods.sums(influence)
        changes = self.blocks.without_each(sums, z, v, self._block, np.zeros(self._block[-1] + 1))
        return self._long_run(changes) / (1 - self.absorbed_share)

    def effective_df(self, omega: Array) -> float:
        return self.blocks.effective_df(omega)

    def unit_sums(self, squares: Array) -> Array:
        return self.blocks.unit_sums(squares)
