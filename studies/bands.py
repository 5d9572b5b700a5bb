"""How often the joint band of a dose-response curve holds all of it."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from paired import write_table

from drinference import drplm

SIZES = {300: 100, 3000: 40}  # with their replications
# Each curve, and whether its dose is skewed.
SHAPES = {
    "a line": (np.positive, False),
    "a square": (np.square, False),
    "levels off": (lambda dose: 2 * np.tanh(2 * dose), False),
    "a wave": (lambda dose: np.sin(2 * dose), False),
    "a narrow bump": (lambda dose: 2 * np.exp(-8 * dose**2), False),
    "the log of a skewed dose": (np.log, True),
    "a corner": (np.abs, False),
}


def replicate(name: str, n: int, number: int) -> tuple[bool, int]:
    shape, skewed = SHAPES[name]
    x, shock, noise = np.random.default_rng([5, number]).normal(size=(3, n))
    dose = np.exp(0.4 * x + 0.8 * shock) if skewed else x / 2 + shock
    df = pd.DataFrame({"x": x, "dose": dose, "y": shape(dose) + np.sin(x) + noise})
    res = drplm("y ~ s(dose) | x", df)
    band = res.curve(joint=True)
    truth = shape(band.index.to_numpy()) - shape(dose).mean()
    return ((band.conf_low < truth) & (truth < band.conf_high)).all(), len(res.params)


def main() -> None:
    rows = [["Curve", *(f"{what}, n = {n:,}" for n in SIZES for what in ("Coverage", "Columns"))]]
    for name in SHAPES:
        rows.append([name])
        for n, count in SIZES.items():
            found = Parallel(-1)(delayed(replicate)(name, n, i) for i in range(count))
            covered, columns = np.mean(found, axis=0)
            rows[-1] += [f"{covered:.2f}", f"{columns:.0f}"]
        print(*rows[-1], sep="  ", flush=True)
    write_table("bands", rows)


if __name__ == "__main__":
    main()
