"""One wrong learner beside an ordinary one: standard DML, the published correction and ours."""

from lightgbm import LGBMRegressor
from paired import figures, write_table

from drinference.simulation import simulate

REPS = {300: 30, 1000: 20, 5000: 10}
METHODS = ["dml", "published", "dr"]
RIGHT = {
    "forest": "forest",
    "boosting": "boosting",
    "LightGBM": LGBMRegressor(n_jobs=1, verbose=-1),
}


def main() -> None:
    pairs = {}
    for name, learner in RIGHT.items():
        pairs |= {f"lasso / {name}": ("lasso", learner), f"{name} / lasso": (learner, "lasso")}
    rows = [["n", "Design", "Learners", *METHODS]]
    for n, reps in REPS.items():
        for design in ("interaction", "sigmoid"):
            study = simulate(
                design,
                n,
                learners=pairs,
                methods=[*METHODS, "oracle"],
                reps=reps,
                repeats=1,
                tests=False,
                n_jobs=-1,
            )
            found = study.replications.set_index(["learner", "method", "replication"]).sort_index()
            found = found.assign(half=found["length"] / 2)[["error", "half"]]
            oracle = found.loc["none", "oracle"].add_prefix("oracle_")
            for name in pairs:
                beside = (found.loc[name, m].join(oracle) for m in METHODS)
                rows.append([f"{n:,}", design, name, *map(figures, beside)])
                print(*rows[-1], sep="  ", flush=True)
    write_table("pairs", rows)


if __name__ == "__main__":
    main()
