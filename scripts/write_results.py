"""Run the README's commands and fit forests of several kinds, and write what they predict.

The first argument is an empty folder. A second names the folder that another platform wrote, and
the predictions must then match.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import ginigrove

COMMANDS = [
    "demo",
    "train churn.csv --target Churn --goal recall:0.9 -o churn.grove --report churn.html",
    "predict churn.grove new.csv --reasons 3 -o scored.csv",
    "monitor churn.grove new.csv",
]
FORESTS = {
    "gini": {"categorical_features": [3]},
    "entropy": {"criterion": "entropy"},
    "weighted entropy": {"criterion": "entropy", "class_weight": "balanced_subsample"},
    "pruned": {"ccp_alpha": 1e-3},
}


def write_predictions() -> None:
    # Whole numbers are drawn alike on every platform, which normal numbers need not be.
    cells = np.random.default_rng(0).integers(0, [72, 9000, 1000, 5], (2000, 4)) / [1, 100, 1, 1]
    risk = cells[:, 1] - cells[:, 0] + 9 * cells[:, 3] + cells[:, 2] / 12
    rows = [
        f"{tenure:.0f},{charge},plan {plan:.0f},{'Yes' if own > 110 else 'No'}\n"
        for (tenure, charge, _, plan), own in zip(cells, risk, strict=True)
    ]
    for name, some in {"churn.csv": rows[:1500], "new.csv": rows[1500:]}.items():
        Path(name).write_text("".join(["tenure,charge,plan,Churn\n", *some]))
    for command in COMMANDS:
        words = [sys.executable, "-m", "ginigrove", *command.split()]
        subprocess.run(words, stdout=subprocess.PIPE, check=True)

    cells[::17, 1] = np.nan
    labels = (risk > 60).astype(int) + (risk > 110)
    with Path("forests.txt").open("w", newline="\n") as file:
        for name, options in FORESTS.items():
            forest = ginigrove.RandomForestClassifier(20, random_state=0, **options)
            forest.fit(cells[:1500], labels[:1500])
            print(name, *forest.predict_proba(cells[1500:]).tolist(), sep="\n", file=file)


def compare_with(expected: Path) -> None:
    """Forests must match exactly. Calibration uses the system's `exp`, `log` and BLAS."""
    if Path("forests.txt").read_bytes() != (expected / "forests.txt").read_bytes():
        raise SystemExit("The forests' probabilities differ.")
    ours, theirs = pl.read_csv("scored.csv"), pl.read_csv(expected / "scored.csv")
    if not ours.drop("probability").equals(theirs.drop("probability")):
        raise SystemExit("The decisions or their reasons differ.")
    gap = np.abs(ours["probability"].to_numpy() - theirs["probability"].to_numpy()).max()
    if not gap < 1e-12:
        raise SystemExit(f"The calibrated probabilities differ by up to {gap:.1e}.")
    print(
        "The forests' probabilities match to the last bit, and so do the decisions and reasons. "
        f"The calibrated probabilities differ by at most {gap:.1e}."
    )


def main() -> None:
    folder, *others = (Path(name).resolve() for name in sys.argv[1:])
    os.chdir(folder)
    write_predictions()
    for expected in others:
        compare_with(expected)


if __name__ == "__main__":
    main()
