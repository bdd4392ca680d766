"""Made the files beside it. Once format 1 is released, they must never be made again."""

from pathlib import Path

import numpy as np
import polars as pl

import ginigrove


def table(rows, seed):
    random = np.random.default_rng(seed)
    size, kind = random.normal(size=rows).round(3), random.integers(0, 4, rows)
    return pl.DataFrame(
        {
            "size": pl.Series(np.where(random.random(rows) < 0.1, np.nan, size), nan_to_null=True),
            "kind": [["a", "b", None, "한"][code] for code in kind],
            "day": np.datetime64("2024-01-01") + random.integers(0, 90, rows),
            "stamp": 2**60 + random.integers(0, 9, rows),
            "shop": 100 * seed + random.integers(0, 40, rows),
            "y": np.array(["low", "mid", "top"])[np.digitize(size + (kind == 1), [-0.3, 0.8])],
        }
    )


if __name__ == "__main__":
    folder, new = Path(__file__).parent, table(60, 1)
    options = {"positive": "top", "goal": "recall:0.7", "group": "shop", "number": "stamp"}
    model = ginigrove.train(table(120, 0), "y", test=new, trees=12, missing="-999", **options)
    model.save(folder / "model.grove")
    new.write_csv(folder / "rows.csv")
    model.predict(new).write_csv(folder / "answers.csv")
