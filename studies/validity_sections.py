"""What each section of the validity study simulates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from validity_doubleml import doubleml_lightgbm

from drinference.simulation import sparse_learners
from drinference.simulation.catalog import DesignFunction

SHAPES = [
    *("commute", "cohorts", "grades", "volatility", "claims", "benefits"),
    *("proxies", "visits", "industries", "shares", "triage", "production", "lifecycle", "dose"),
    *("seasons", "brackets", "ratios", "hotspots", "mismatch", "referrals", "choices", "ripples"),
    *("rules", "network", "questionnaire", "districts", "terrain", "wedge"),
]
EXPERIMENTS = ["interaction", "sigmoid"]
EXTENSIONS = [
    "two_treatments",
    "three_arms",
    "varying_effect",
    "clusters",
    "cluster_controls",
    "panel",
    "weights",
    "instrument",
    "weak_instrument",
]
EVERY_METHOD = ["dr", "dml", "partialling", "plugin", "ols", "oracle"]


class Run(NamedTuple):
    """One call of `simulate`. The label is the design's name, then any settings."""

    label: str
    design: str | DesignFunction
    n: int | Sequence[int]
    reps: int
    keywords: dict[str, Any]


def runs(
    designs: Sequence[str | DesignFunction], n: int | Sequence[int], reps: int, **keywords: Any
) -> list[Run]:
    settings = "".join(f", {value}" for value in keywords.get("settings", {}).values())
    keywords = {"tests": False} | keywords
    return [Run(getattr(d, "__name__", str(d)) + settings, d, n, reps, keywords) for d in designs]


def in_turn(right: str, wrong: str) -> list[tuple[str, str]]:
    """Return the (outcome, treatment) pairs with each side in turn wrong."""
    return [(right, wrong), (wrong, right)]


PAPER = ["auto", *in_turn("auto", "lasso")]
NAMED = ["auto", "lasso", "forest", "boosting"]

SECTIONS = {
    "paper": runs(EXPERIMENTS, [250, 500, 1000], 200, learners=PAPER, methods=EVERY_METHOD)
    + runs(EXPERIMENTS, [2000, 5000], 100, learners=PAPER, methods=EVERY_METHOD),
    # A test of the truth is the same for any effect, and at 0 it needs no refit.
    "size": runs(EXPERIMENTS, 1000, 1000, learners=PAPER, tests=True, effect=0, alternative=6),
    "sparse": [
        part
        for treatment, outcome in [(0.82, 0.82), (0.82, 0.2), (0.2, 0.82)]
        for part in runs(
            ["sparse"],
            [100, 300, 1000],
            200,
            settings={"treatment_scale": treatment, "outcome_scale": outcome},
            learners=sparse_learners(),
            methods=["dr", "dml", "partialling", "plugin", "oracle"],
            repeats=1,
        )
    ],
    "learners": runs(
        [*EXPERIMENTS, "curved"], 500, 60, learners=NAMED, methods=EVERY_METHOD, repeats=1
    ),
    "doubleml": runs(
        ["linear", *EXPERIMENTS, "curved", "steps", "skewed"],
        1000,
        100,
        methods=["dr", "oracle"],
        rivals={"DoubleML": doubleml_lightgbm},
    ),
    "shapes": runs(SHAPES, 1000, 400),
    "extensions": runs(EXTENSIONS, 1000, 400)
    + runs(["cluster_trial", "two_way_panel", "combined"], 1000, 150),
    "extensions-wrong": [
        part
        for confounding in EXPERIMENTS
        for part in runs(
            ["two_treatments", "clusters", "weights", "panel", "instrument"],
            1000,
            150,
            settings={"confounding": confounding},
            learners=in_turn("auto", "ols"),
        )
    ],
    "small": runs(["linear", "curved"], [30, 50, 100], 200, methods=["dr", "dml", "ols", "oracle"]),
    "large": runs(["curved", "steps"], 10_000, 400)
    + runs(["questionnaire", "districts", "terrain"], 10_000, 100)
    + runs(["curved", "steps"], 100_000, 200)
    + runs(["districts"], 100_000, 100)
    + runs(["curved", "steps", "districts"], 1_000_000, 20),
}
