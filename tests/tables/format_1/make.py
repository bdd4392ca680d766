"""Wrote the files beside it, with the release of commit 1463897. Never run it with a later one."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ginigrove


def table(seed):
    random = np.random.default_rng(seed)
    days, year, mass = (random.integers(1, 60, 80) for _ in range(3))
    return pd.DataFrame(
        {
            "stay": pd.to_timedelta(days, unit="D"),
            "joined": [f"16-Mar-{(1965 + each) % 100:02}" for each in year],
            "mass": [f"{each} kg" for each in mass],
            "zip": [f"{each:03}xx" for each in random.integers(1, 9, 80)],
            "y": days + year + mass + random.normal(0, 10, 80) > 90,
        }
    )


def sources(rows, folder):
    rows.to_csv(folder / "rows.csv", index=False)
    return {"frame": rows, "csv": folder / "rows.csv"}


if __name__ == "__main__":
    here, answers = Path(__file__).parent, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("frame", "csv"):
            model = ginigrove.train(
                sources(table(0), Path(scratch))[name], "y", trees=5, tune=False
            )
            model.save(here / f"{name}.grove")
            later = sources(table(1), Path(scratch))[name]
            answers[name] = list(model.predict(later)["probability"])
    (here / "answers.json").write_text(json.dumps(answers))
