"""Leave out each member of the default learner, on real and synthetic designs where it acts."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
from adjustments import dense
from joblib import Parallel, delayed
from paired import figures, write_table
from real import World, ours, world

from drinference.learners.auto import learner, ridges, selection
from drinference.learners.auto.proposals import Proposer
from drinference.learners.auto.pursuit import Search
from drinference.simulation import DESIGNS
from drinference.simulation.draw import Draw, continuous

REPLICATIONS = 30


def faint_curves(rng: np.random.Generator, n: int) -> Draw:
    x = rng.normal(size=(n, 20))
    return continuous(rng, x, m := x**2 @ np.r_[0.5, 0.5, [0.025] * 18], m)


def nothing(*arguments: Any) -> tuple:
    return ()


OWN = {"faint curves": faint_curves, "dense 100": dense(100)}
# What is replaced, by what, and the designs with their rows.
MEMBERS: dict[str, tuple[Any, str, Any, list[tuple[str, int]]]] = {
    "products": (Proposer, "_products", nothing, [("triage", 1000), ("hotels, trees", 2500)]),
    "surfaces": (Proposer, "_surfaces", nothing, [("ripples", 1000), ("grades", 60_000)]),
    "placing steps": (selection, "moved_steps", lambda *arguments: {}, [("steps", 50_000)]),
    "indices": (learner, "pursue", nothing, [("network", 1000), ("questionnaire", 1000)]),
    "S-shaped starts": (Search, "steepest", lambda self: self.turning()[0], [("network", 1000)]),
    "splines": (learner.Auto, "_curves", nothing, [("faint curves", 20_000)]),
    "kernel": (learner.Auto, "_kernel", nothing, [("referrals", 1000), ("computers, trees", 2500)]),
    "ridge": (learner.Auto, "_add_ridge", nothing, [("dense 100", 500)]),
    "undersmoothing": (
        ridges,
        "UNDERSMOOTHING",
        1,
        [("network", 1000), ("doctors, network", 2500)],
    ),
}


def simulated(design: Callable[..., Draw], estimator: Any, n: int, number: int) -> list[float]:
    draw = design(np.random.default_rng([4, number]), n)
    v, (estimate, half) = draw.a - draw.g, estimator(draw.frame())
    return [
        estimate - 1,
        half,
        *np.array([v @ draw.noise, 1.96 * np.linalg.norm(v * draw.noise)]) / (v @ v),
    ]


def without(member: str | None, frame: Any) -> tuple[float, float]:
    with patch.object(*MEMBERS[member][:3]) if member else nullcontext():
        return ours(frame)


@cache
def measured(name: str, n: int, member: str | None) -> str:
    if name in DESIGNS | OWN:
        measure: Any = partial(simulated, (DESIGNS | OWN)[name])
    else:
        measure = partial(World.measure, world(*name.split(", ")))
    estimator = partial(without, member)
    found = Parallel(-1)(delayed(measure)(estimator, n, i) for i in range(REPLICATIONS))
    return figures(found, rmse=True)


def main() -> None:
    rows = [["Member", "Design", "n", "With", "Without"]]
    for member, (*_, cases) in MEMBERS.items():
        for name, n in cases:
            rows.append(
                [member, name, f"{n:,}", measured(name, n, None), measured(name, n, member)]
            )
            print(*rows[-1], sep="  ", flush=True)
    write_table("members", rows)


if __name__ == "__main__":
    main()
