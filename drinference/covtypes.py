"""statsmodels' `cov_type` and `cov_kwds`, in terms of our own keywords."""

from collections.abc import Mapping
from typing import Any

from .errors import OptionError

# Each type's name as statsmodels reports it, and the entries of `cov_kwds` that it reads.
TYPES = {
    **{name.lower(): (name, ()) for name in ("HC0", "HC1", "HC2", "HC3", "robust")},
    "cluster": ("cluster", ("groups",)),
    "hac": ("HAC", ("maxlags", "kernel")),
    "hac-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel")),
    "nw-groupsum": ("hac-groupsum", ("maxlags", "time", "kernel")),
}
FACTORS = ("use_correction", "df_correction", "adjust_df")  # ours are fixed, and in the manual
REFUSED = {
    "nonrobust": (
        "It assumes one variance for all rows. But a learner's errors are larger in some rows than "
        "in others, even where the noise is not, so that interval would be too short. Leave "
        "cov_type out."
    ),
    "hac-panel": 'Write cluster="unit", which allows any serial correlation within a unit.',
}


def translated(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords with `cov_kwds` replaced, and with `cov_type` only as a name."""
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
    meant: dict[str, Any] = {"cluster": False, "hac": None}
    if name == "cluster":
        meant["cluster"] = given.get("groups", keywords.get("cluster"))
    elif entries:
        lags = given.get("maxlags", keywords.get("hac"))
        meant["hac"] = "auto" if lags is None else lags
        meant |= {"time": given["time"]} if "time" in given else {}
    for key, value in meant.items():
        own = keywords.get(key)
        if own is not None and own is not False and own is not value:
            raise OptionError(
                f"{key}= and cov_type={name!r} both say what the errors are. Give one."
            )
    if "use_t" in given:
        keywords["use_t"] = given["use_t"]
    meant = {key: value for key, value in meant.items() if key == "hac" or value is not None}
    return keywords | meant | {"cov_type": name}
