"""Wrote the files beside it. Once format 2 is released, never run it again."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl

import ginigrove


def table(rows, seed):
    """Format 2 is for durations in seconds, and for years that two digits would put elsewhere."""
    random = np.random.default_rng(seed)
    days, hours = random.integers(0, 20_000, rows), random.integers(1, 90, rows)
    return pl.DataFrame(
        {
            "born": np.datetime64("1930-01-01") + days,
            "waited": (hours * np.timedelta64(1, "h")).astype("m8[us]"),
            "y": days / 400 + hours + 20 * random.normal(size=rows) > 90,
        }
    )


def answers(item):
    new = table(30, 1)
    if not isinstance(item, ginigrove.Model):
        return item.predict_proba(new.drop("y")).tolist()
    typed = new.with_columns(pl.col("born").dt.strftime("%d-%b-%y"))
    return [item.predict(typed)["probability"].to_list(), item.evaluation.to_dict()]


if __name__ == "__main__":
    folder, old = Path(__file__).parent, table(120, 0)
    model = ginigrove.train(old, "y", trees=12)
    forest = ginigrove.RandomForestClassifier(5, random_state=0).fit(old.drop("y"), old["y"])
    model.save(folder / "model.grove")
    (folder / "answers.json").write_text(json.dumps([answers(model), answers(forest)]))
    (folder / "objects.pickle").write_bytes(pickle.dumps([model, forest]))
