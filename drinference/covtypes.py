"""statsmodels' `cov_type` and `cov_kwds`, in terms of our own keywords."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import OptionError

# Each type's name as statsmodels reports it, and the entries of `cov_kwds` that it reads.
TYPES = {
    **{name.lower(): (name, ()) for name in ("HC0", "HC1", "HC2", "HC3", "robust")},
    "cluster": ("cluster", ("groups",)),
    "hac": ("HAC", ("maxlags", "kernel")),
    "hac-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel")),
    "nw-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel")),
}
OURS = {"groups": "cluster", "maxlags": "hac", "time": "time", "use_t": "use_t"}
FACTORS = ("use_correction", "df_correction", "adjust_df")  # ours are fixed, and in the manual
REFUSED = {
    "nonrobust": (
        "It assumes one variance for all rows. But a learner's errors are larger in some rows than "
        "in others, even where the noise is not, so that interval would be too short. Leave "
        "cov_type out."
    ),
    "hac-panel": 'Write cluster="unit", which allows any serial correlation within a unit.',
}


def translated(keywords: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords with `cov_kwds` replaced, and with `cov_type` only as a name.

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
    if not isinstance(given, Mapping) or set(given) - {*entries, *FACTORS, "use_t"}:
        found = list(given) if isinstance(given, Mapping) else f"a {type(given).__name__}"
        raise OptionError(f"With cov_type={name!r}, cov_kwds takes {list(entries)}, not {found}.")
    if given.get("kernel", "bartlett") != "bartlett":
        raise OptionError('The only kernel is "bartlett". For another window, write hac="auto".')
    meant = {ours: given[theirs] for theirs, ours in OURS.items() if given.get(theirs) is not None}
    for key, value in meant.items():
        if keywords.get(key) is not None and not np.array_equal(keywords[key], value):
            raise OptionError(f"{key}= and cov_kwds= say different things. Give one.")
    keywords |= meant
    own = "cluster" if name == "cluster" else "hac" if entries else None
    for key in {"cluster", "hac"} - {own}:
        if keywords.get(key) is not None and keywords[key] is not False:
            raise OptionError(
                f"{key}= and cov_type={name!r} both say what the errors are. Give one."
            )
    if own is None:
        keywords["cluster"] = False
    elif own == "hac" and keywords.get("hac") is None and earlier.get("hac") is None:
        keywords["hac"] = "newey-west"
    return keywords | {"cov_type": name}
