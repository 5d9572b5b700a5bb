"""Results as a model of the marginaleffects package."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from marginaleffects.classes import ModelAbstract, ModelVault

from ..design import Array
from ..errors import OptionError
from ..estimands import FAMILIES
from ..fit import Fit
from ..specification import Encoder


class Effects(ModelAbstract):
    """It predicts the part of the model that has standard errors: all of a plain line, or θ'A."""

    def __init__(self, results: Any, fit: Fit, encoder: Encoder, frame: pd.DataFrame) -> None:
        design, family = fit.design, fit.options.family
        if fit.options.averages:
            raise OptionError("This estimand is already an average effect. Read it in tidy().")
        plain = design.is_plain_line and not design.offsets
        self._encoder, self._mean = encoder, FAMILIES[family].mean if family and plain else None
        codes = (part.code for recipe in encoder.treatments for part in recipe.parts)
        named = dict.fromkeys(v for code in codes for v in encoder.expressions[code].variables)
        held = {v for each in design.controls.variables + design.absorbed.variables for v in each}
        held |= {name for factor in design.absorb for name in factor.columns}
        self._free = [name for name in named if name not in held]
        # It takes a factor only as text, so numbers and labels go by their names.
        coded = ((encoder.expressions[code], own) for code, own in encoder.levels.items())
        factors = {each.factor_of or each.column: own for each, own in coded}
        self._levels = {name: {str(v): v for v in own} for name, own in factors.items() if name}
        as_text = frame.astype(dict.fromkeys(self._levels, str))
        enums = {name: pl.Enum(list(own)) for name, own in self._levels.items()}
        vault = ModelVault(
            coef=results.params.to_numpy(),
            coefnames=results.params.index.to_numpy(),
            modeldata=pl.from_pandas(as_text).cast(enums),  # type: ignore[arg-type]
            vcov=results.cov_params().to_numpy(),
            variable_names=[design.outcome_name, *self._free],
            variables_type={str(name): _kind(column) for name, column in as_text.items()},
        )
        super().__init__(results, vault)

    def validation(self) -> None:
        """The formula and the data were checked when they were fitted."""
        self.response_name = self.find_response()

    def get_vcov(self, vcov: Any = True) -> Array | None:
        if isinstance(vcov, str):
            return self.model.fit(cov_type=vcov).cov_params().to_numpy()
        return self.vault.vcov if vcov else None

    def get_variable_type(self, name: str | None = None) -> Any:
        """marginaleffects asks this of each variable that it is to move."""
        if name is not None and name not in self._free:
            raise OptionError(
                f"{name} is held fixed by a learner or a fixed effect, so it has no slope. These "
                f"have one: {', '.join(self._free)}."
            )
        return super().get_variable_type(name)

    def get_exog(self, newdata: pl.DataFrame) -> Array:
        frame = newdata.select(self._encoder.variables).to_pandas()
        for name, levels in self._levels.items():
            frame[name] = [levels.get(value, value) for value in frame[name]]
        new = self._encoder.encode(frame)
        columns = np.full((len(new.complete), new.treatments.shape[1]), np.nan)
        columns[new.complete] = new.treatments
        return columns

    def get_predict(self, params: Array, newdata: Array) -> pl.DataFrame:
        index = newdata @ params
        rows = np.arange(len(index), dtype=np.int32)
        return pl.DataFrame({"rowid": rows, "estimate": self._mean(index) if self._mean else index})


def _kind(column: pd.Series) -> str:
    if column.dtype.kind not in "iuf":
        return "boolean" if column.dtype.kind == "b" else "character"
    if column.isin([0, 1]).all():
        return "binary"
    return "numeric" if column.dtype.kind == "f" else "integer"
