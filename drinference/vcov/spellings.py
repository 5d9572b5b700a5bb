"""statsmodels' `cov_type` and `cov_kwds`, in terms of our own keywords."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..design import ROW_ORDER, Design
from ..errors import OptionError

# Each type's name as statsmodels reports it, and the entries of `cov_kwds` that it reads.
FACTORS = ("use_correction", "df_correction")
TYPES = {
    **{name.lower(): (name, ()) for name in ("HC0", "HC1", "HC2", "HC3", "robust")},
    "nonrobust": ("nonrobust", ("scale",)),
    "cluster": ("cluster", ("groups", *FACTORS)),
    "hac": ("HAC", ("maxlags", "kernel", "use_correction")),
    "hac-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel", *FACTORS)),
    "nw-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel", *FACTORS)),
}
OURS = {"groups": "cluster", "maxlags": "hac", "time": "time", "use_t": "use_t"}
REFUSED = {"hac-panel": 'Write cluster="unit", which allows any serial correlation within a unit.'}


def translated(keywords: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords with only the factors left in `cov_kwds`, and `cov_type` as a name.

    The `earlier` keywords of a model supply the groups or the lags, if these do not.
    """
    keywords = dict(keywords)
    asked, given = keywords.pop("cov_type", None), keywords.pop("cov_kwds", None) or {}
    if asked is None:
        if given:
            raise OptionError('cov_kwds= needs its cov_type=, such as "cluster".')
        return keywords
    if (spelt := str(asked).lower()) not in TYPES:
        names = ", ".join(repr(name) for name, _ in dict.fromkeys(TYPES.values()))
        reason = REFUSED.get(spelt, f"The types are {names}.")
        raise OptionError(f"cov_type={asked!r} is not offered. {reason}")
    name, entries = TYPES[spelt]
    if not isinstance(given, Mapping) or set(given) - {*entries, "use_t"}:
        found = list(given) if isinstance(given, Mapping) else f"a {type(given).__name__}"
        raise OptionError(f"With cov_type={name!r}, cov_kwds takes {list(entries)}, not {found}.")
    if given.get("kernel", "bartlett") != "bartlett":
        raise OptionError('The only kernel is "bartlett". For another window, write hac="auto".')
    meant = {ours: given[theirs] for theirs, ours in OURS.items() if given.get(theirs) is not None}
    for key, value in meant.items():
        if keywords.get(key) is not None and not np.array_equal(keywords[key], value):
            raise OptionError(f"{key}= and cov_kwds= say different things. Give one.")
    keywords |= meant
    own = "cluster" if name == "cluster" else "hac" if "maxlags" in entries else None
    for key in {"cluster", "hac"} - {own}:
        if keywords.get(key) is not None and keywords[key] is not False:
            raise OptionError(
                f"{key}= and cov_type={name!r} both say what the errors are. Give one."
            )
    if own is None:
        keywords["cluster"] = False
    elif own == "hac" and isinstance(keywords.get("hac"), str) and keywords["hac"] == "auto":
        raise OptionError(
            f'cov_type={name!r} is Newey and West\'s, and hac="auto" is not. Give one.'
        )
    elif own == "hac" and keywords.get("hac") is None and earlier.get("hac") in (None, "auto"):
        keywords["hac"] = "newey-west"
    return keywords | {"cov_type": name, "cov_kwds": _factors(name, given)}


def _factors(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    factors = {key: given[key] for key in FACTORS if given.get(key) is not None}
    for key, value in factors.items():
        named = ("cluster", "hac") if (name, key) == ("hac-groupsum", "use_correction") else ()
        if value not in (allowed := (False, *(named or [True]))):
            raise OptionError(f"With cov_type={name!r}, {key} is one of {allowed}, not {value!r}.")
    if given.get("scale") is None:
        return factors
    if str(given["scale"]).lower() != "x2":
        raise OptionError(
            f'The only scale is "X2", which is Pearson\'s. It was {given["scale"]!r}.'
        )
    return {"scale": "X2"}


def check_named(name: str | None, design: Design) -> None:
    """Refuse a type that the rows, as the other keywords describe them, do not allow."""
    if name and design.places:
        raise OptionError(f"spatial= and cov_type={name!r} both say what the errors are. Give one.")
    if name == "nonrobust" and not design.line:
        raise OptionError(
            "cov_type='nonrobust' is not offered with a |. It assumes one variance for all rows. "
            "But a learner's errors are larger in some rows than in others, even where the noise "
            "is not, so that interval would be too short. Leave cov_type out."
        )
    if name == "cluster" and not design.clusters:
        raise OptionError('cov_type="cluster" needs cov_kwds={"groups": ...}, or cluster=.')
    time = design.time
    if name == "HAC" and time and time.count < design.n:
        raise OptionError(
            f'cov_type="HAC" is for one series, but some rows share a value of {time.name}. For a '
            'panel, write cov_type="hac-groupsum", or cluster by its units.'
        )
    if name == "hac-groupsum" and not (time and time.name != ROW_ORDER):
        raise OptionError(
            'cov_type="hac-groupsum" sums the rows of each period, so it needs time=, or '
            'cov_kwds={"time": ...}.'
        )
