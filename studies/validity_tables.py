"""A section's results as a Markdown table, with the methods side by side."""

from pathlib import Path

import pandas as pd

KEYS = {"design": "Design", "learner": "Learners", "n": "n", "term": "Term"}
# Each metric's heading and format. RMSE and length are shown as ratios to the oracle's.
METRICS = {
    "coverage": ("Coverage", ".3f"),
    "root_n_bias": ("√n·bias", "+.2f"),
    "rmse": ("RMSE ratio", ".2f"),
    "length": ("Length ratio", ".2f"),
    "size": ("Size", ".3f"),
    "power": ("Power", ".3f"),
}
USUAL = {"coverage": "dr dml oracle", "root_n_bias": "dr dml", "rmse": "dr dml", "length": "dr"}
EVERY = USUAL | {"coverage": "dr dml partialling plugin ols oracle"}
COLUMNS = {
    "paper": EVERY,
    "size": dict.fromkeys(["size", "power", "coverage"], "dr dml oracle"),
    "sparse": USUAL | {"coverage": "dr dml partialling plugin oracle"},
    "learners": EVERY,
    "doubleml": dict.fromkeys(USUAL, "dr DoubleML") | {"coverage": "dr DoubleML oracle"},
    "small": {"coverage": "dr dml ols oracle", "rmse": "dr dml ols", "length": "dr dml ols"},
}


def beside_learners(table: pd.DataFrame) -> pd.DataFrame:
    """Repeat the rows of the methods that use no learner, such as the oracle, for each learner."""
    learned = table[table["learner"] != "none"]
    others = table[table["learner"] == "none"].drop(columns="learner")
    others = learned[["design", "learner"]].drop_duplicates().merge(others)
    return pd.concat([learned, others], ignore_index=True)


def varying(table: pd.DataFrame) -> list[str]:
    """Return the keys that tell a section's rows apart."""
    return [key for key in KEYS if key == "design" or table[key].nunique() > 1]


def write_table(name: str, table: pd.DataFrame, folder: Path) -> None:
    rows = beside_learners(table)
    order = pd.concat(
        cell for _, design in rows.groupby("design", sort=False)
        for _, cell in design.groupby("learner", sort=False)
    )[list(KEYS)].drop_duplicates()  # fmt: skip
    wide = rows.pivot(index=list(KEYS), columns="method").loc[pd.MultiIndex.from_frame(order)]
    shown = {
        KEYS[key]: [f"`{v}`" if key == "term" else str(v) for v in order[key]]
        for key in varying(rows)
    }
    for metric, methods in COLUMNS.get(name, USUAL).items():
        heading, form = METRICS[metric]
        for method in methods.split():
            values = wide[metric, method]
            if "ratio" in heading:
                values = values / wide[metric, "oracle"]
            shown[f"{heading}, {method}"] = ["–" if pd.isna(v) else f"{v:{form}}" for v in values]
    if (planned := wide["reps", "dr"] + wide["failed", "dr"]).nunique() > 1:
        shown["Replications"] = [f"{reps:.0f}" for reps in planned]
    rule = ["---" if heading in KEYS.values() else "--:" for heading in shown]
    lines = [f"| {' | '.join(cells)} |" for cells in [shown, rule, *zip(*shown.values())]]
    (folder / f"validity-{name}.md").write_text("\n".join([*lines, "", _note(table), ""]), "utf-8")


def _note(table: pd.DataFrame) -> str:
    cells = table.drop_duplicates(["design", "learner", "n", "method"])
    planned = sorted(set(cells["reps"] + cells["failed"]), reverse=True)
    errors = [f"{(0.95 * 0.05 / reps) ** 0.5:.3f}" for reps in planned]
    failed = cells[cells["failed"] > 0]
    failures = [
        f"{c.failed} in {c.design}, {c.learner}, n = {c.n}, {c.method}" for c in failed.itertuples()
    ]
    return (
        f"Replications: {' or '.join(f'{reps:,}' for reps in planned)}, so a rate of 0.95 or 0.05 "
        f"has a Monte Carlo error of {' or '.join(errors)}. "
        f"Seed: {', '.join(map(str, table['seed'].unique()))}. "
        f"Failures: {'; '.join(failures) or 'none'}."
    )
