"""Run the validity study, and write the tables and plots that docs/validity.md includes."""

import argparse
import time
from pathlib import Path

import pandas as pd
from catalog import DESIGNS
from validity_figures import write_figures
from validity_sections import SECTIONS, Run
from validity_tables import write_table

from drinference.simulation import simulate


def run(part: Run, args: argparse.Namespace) -> pd.DataFrame:
    reps = max(2, round(part.reps * args.scale))
    study = simulate(
        DESIGNS.get(part.design, part.design),
        part.n,
        reps=reps,
        seed=args.seed,
        n_jobs=args.jobs,
        **part.keywords,
    )
    table = study.table.assign(seed=args.seed)
    table.insert(0, "design", part.label)
    return table


def update(name: str, path: Path, args: argparse.Namespace) -> None:
    """Run a section's designs, and store each as it ends, so that an interruption loses little."""
    labels = list(dict.fromkeys(part.label for part in SECTIONS[name]))
    stored = dict(iter(pd.read_csv(path).groupby("design"))) if path.exists() else {}
    for label in labels:
        if args.designs and label.split(",")[0] not in args.designs:
            continue
        start = time.perf_counter()
        stored[label] = pd.concat(run(part, args) for part in SECTIONS[name] if part.label == label)
        table = pd.concat(stored[known] for known in labels if known in stored)
        table.to_csv(path, index=False, float_format="%.4g")
        print(f"{name}: {label} took {time.perf_counter() - start:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--designs", nargs="+", help="run these designs alone, and keep the others' results")
    add("--scale", type=float, default=1.0, help="multiply the replications by this")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=-1, help="worker processes (default: one a core)")
    add("--redraw", action="store_true", help="run nothing, and draw from the stored results")
    add("--root", type=Path, default=Path(__file__).parents[1], help="write under this folder")
    args = parser.parse_args()
    names = args.sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    designs = {part.label.split(",")[0] for name in names for part in SECTIONS[name]}
    if unknown := set(args.designs or ()) - designs:
        parser.error(f"no such design in these sections: {', '.join(sorted(unknown))}")

    results, generated = args.root / "studies/results", args.root / "docs/generated"
    for folder in (results, generated):
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        path = results / f"{name}.csv"
        if not args.redraw:
            update(name, path, args)
        if path.exists():
            table = pd.read_csv(path)
            write_table(name, table, generated)
            write_figures(name, table, generated)
        else:
            print(f"{name}: no stored results")


if __name__ == "__main__":
    main()
