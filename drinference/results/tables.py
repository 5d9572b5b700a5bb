"""The hooks by which maketables reads results."""

import sys
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..fit import Fit

COLUMNS = {"estimate": "b", "std_error": "se", "statistic": "t", "pvalue": "p"}
COLUMNS |= {"conf_low": "ci95l", "conf_high": "ci95u"}
MOST_NAMED = 5  # controls: more would make a table's columns too wide
# maketables puts the same text into HTML and LaTeX and escapes none, so ours must need no escape.
PLAIN = str.maketrans({"&": "and", "%": "pct", "^": "×"} | dict.fromkeys("_#$~{}\\", " "))


class TableHooks:
    _fit: Fit
    if TYPE_CHECKING:

        def tidy(self) -> pd.DataFrame: ...

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        return self.tidy().rename(columns=COLUMNS)

    @property
    def __maketables_depvar__(self) -> str:
        return self._fit.design.outcome_name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        """Cells are spelled as pyfixest blocks them, so that the two share a row."""
        return "+".join(factor.name.replace(":", "^") for factor in self._fit.design.absorb) or None

    @property
    def __maketables_var_labels__(self) -> dict[str, str]:
        names = (self.__maketables_fixef_string__ or "").split("+")
        return {name: name.translate(PLAIN) for name in names}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        clusters = ["Clusters"] if self._fit.design.clusters else []
        return ["Controls", "Estimator", "N", "se_type", *clusters]

    def __maketables_stat__(self, key: str) -> Any:
        fit, design = self._fit, self._fit.observed
        terms, clusters = design.control_terms, design.clusters
        first = fit.parts[0].learners if fit.parts else ()
        learners = "/".join(dict.fromkeys(learner.name for learner in first)) or "ols"
        kind = [*filter(None, [fit.options.estimand, fit.options.family])]
        kind += ["IV"] if design.instruments else []
        found = {
            "N": fit.nobs,
            "Controls": f"{len(terms)} terms"
            if len(terms) > MOST_NAMED
            else ", ".join(terms) or None,
            "Estimator": ", ".join([fit.options.method.upper(), *kind, learners]),
            "Clusters": ", ".join(str(factor.count) for factor in clusters) or None,
            "se_type": (
                "by: " + "+".join(factor.name for factor in clusters) if clusters else fit.cov_type
            ),
        }.get(key)
        return found.translate(PLAIN) if isinstance(found, str) else found


def put_hooks_first() -> None:
    """Have maketables read the hooks, if it is loaded.

    It takes anything with params, bse and pvalues for statsmodels', before it looks for hooks. It
    asks for those ahead of all that matters, so `pvalues` can call this without importing it.
    """
    module: Any = sys.modules.get("maketables.extractors")
    registry = getattr(module, "_EXTRACTOR_REGISTRY", None)
    hooks = getattr(module, "PluginExtractor", None)  # older versions have no hooks
    if registry is not None and hooks and not any(type(each) is hooks for each in registry):
        registry.insert(0, hooks())
