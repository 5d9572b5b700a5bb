"""A stand-in for ``statsmodels.formula.api``, so that changing the import is the whole migration.

Each function is called as its namesake is, and also takes the keywords of `drplm`. The models that
are not here, such as ``probit`` and ``quantreg``, are statsmodels' own.
"""

import warnings
from typing import Any

from patsy import EvalEnvironment

from .errors import DRInferenceWarning
from .formula.syntax import split
from .model import DRPLM
from .options import FAMILIES, read_family

__all__ = ["glm", "logit", "ols", "poisson", "wls"]


def ols(formula: str, data: Any, subset: Any = None, **keywords: Any) -> DRPLM:
    """Return a linear model, to be fitted with ``fit()``.

    Parameters
    ----------
    formula, data, subset, **keywords
        As in `drplm`.

    Returns
    -------
    DRPLM

    Examples
    --------
    >>> from drinference import api as smf, datasets
    >>> res = smf.ols("lwage ~ educ + exper", data=datasets.load_card()).fit()
    >>> list(res.params.index)
    ['Intercept', 'educ', 'exper']
    """
    return _model("ols", formula, data, subset, keywords)


def wls(
    formula: str, data: Any, subset: Any = None, *, weights: Any = 1.0, **keywords: Any
) -> DRPLM:
    """Return a weighted linear model.

    Parameters
    ----------
    formula, data, subset, weights, **keywords
        As in `drplm`.

    Returns
    -------
    DRPLM

    Examples
    --------
    >>> from drinference import api as smf, datasets
    >>> df = datasets.load_401ksubs()
    >>> res = smf.wls("nettfa ~ inc + age", data=df, weights=1 / df.inc).fit()
    """
    equal = isinstance(weights, int | float) and weights == 1
    return _model("wls", formula, data, subset, keywords | {"weights": None if equal else weights})


def glm(formula: str, data: Any, subset: Any = None, *, family: Any = None, **keywords: Any) -> Any:
    """Return a generalised linear model, whose `fittedvalues` are means.

    Parameters
    ----------
    formula, data, subset, **keywords
        As in `drplm`. `var_weights` is another name for `weights`.
    family
        Gaussian, binomial or Poisson, with its usual link. Any other gives statsmodels' own model,
        and a warning that says so. As there, the event of a binomial outcome in words is its first
        level, and that of a boolean one is False.

    Returns
    -------
    DRPLM

    Examples
    --------
    >>> from drinference import api as smf, datasets
    >>> res = smf.glm("death ~ qsmk + age", datasets.load_nhefs(), family="binomial").fit()
    """
    if unlearned := _unlearned(formula, family, keywords):
        message = f"Nothing is learned with {unlearned}, so this is statsmodels' own model."
        warnings.warn(message, DRInferenceWarning, stacklevel=2)
        keywords.setdefault("eval_env", 2)  # one frame beyond its default, which would be ours
        return __getattr__("glm")(formula, data, subset, family=family, **keywords)
    if "var_weights" in keywords and "weights" not in keywords:
        keywords["weights"] = keywords.pop("var_weights")
    first = {"first_level": True} if read_family(family) == "binomial" else {}
    return _model("glm", formula, data, subset, keywords | {"family": family} | first)


def _unlearned(formula: str, family: Any, keywords: dict[str, Any]) -> str:
    """Name what only statsmodels can fit, if there is anything."""
    if hasattr(family, "link") and read_family(family) not in (None, *FAMILIES):
        return f"the family {type(family).__name__} and the link {type(family.link).__name__}"
    if keywords.get("freq_weights") is not None:
        return "freq_weights="
    return "successes and failures as two outcomes" if split(formula)[0].type == "+" else ""


def logit(formula: str, data: Any, subset: Any = None, **keywords: Any) -> DRPLM:
    """Return a logit, whose `fittedvalues` are log odds and whose `predict` gives probabilities.

    Parameters
    ----------
    formula, data, subset, **keywords
        As in `drplm`.

    Returns
    -------
    DRPLM

    Examples
    --------
    >>> from drinference import api as smf, datasets
    >>> res = smf.logit("death ~ qsmk + age", datasets.load_nhefs()).fit(disp=0)
    """
    return _model("logit", formula, data, subset, dict(**keywords, family="binomial"))


def poisson(formula: str, data: Any, subset: Any = None, **keywords: Any) -> DRPLM:
    """Return a Poisson model, whose `fittedvalues` are the logs of the means, less any offset.

    Parameters
    ----------
    formula, data, subset, **keywords
        As in `drplm`.

    Returns
    -------
    DRPLM

    Examples
    --------
    >>> from drinference import api as smf, datasets
    >>> res = smf.poisson("smokeintensity ~ sex + age", datasets.load_nhefs()).fit(disp=0)
    """
    return _model("poisson", formula, data, subset, dict(**keywords, family="poisson"))


def _model(namesake: str, formula: str, data: Any, subset: Any, keywords: dict[str, Any]) -> DRPLM:
    env = EvalEnvironment.capture(keywords.pop("eval_env", 0), reference=2)
    model = DRPLM.from_formula(formula, data, subset, eval_env=env, **keywords)
    model.namesake = namesake
    return model


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    import statsmodels.formula.api as theirs

    return getattr(theirs, name)
