"""Wrote the files beside it. Once format 2 is released, never run it again."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl

import ginigrove

MODELS = {
    "model": {"drop": ["note", "w", "shop"], "trees": 12},
    "blend": {
        "learner": "blend", "text": ["note"], "weight": "w", "by": "shop", "increasing": "waited",
        "goal": "cost:fp=5,fn=4*w", "review": "recall:0.9", "prevalence": 0.2, "trees": 12,
    },
    "boosted": {"learner": "boosted", "goal": "top:10", "drop": ["note", "born"]},
    "tree": {"learner": "tree", "target": "shop", "abstain": "accuracy:0.5", "drop": "note"},
}  # fmt: skip


def table(rows, seed):
    """With durations in seconds, and years that two digits would put elsewhere."""
    random = np.random.default_rng(seed)
    days, hours = random.integers(0, 20_000, rows), random.integers(1, 90, rows)
    is_angry = random.random(rows) < 0.4
    return pl.DataFrame(
        {
            "born": np.datetime64("1930-01-01") + days,
            "waited": (hours * np.timedelta64(1, "h")).astype("m8[us]"),
            "note": np.where(is_angry, "please cancel it", "thanks, all well"),
            "w": random.integers(1, 4, rows),
            "shop": np.array(["east", "north", "west"])[
                (hours + random.integers(30, size=rows)) // 40
            ],
            "y": days / 400 + hours + 30 * is_angry + 20 * random.normal(size=rows) > 100,
        }
    )


def answers(item):
    new = table(20, 1)
    if not isinstance(item, ginigrove.Model):
        return item.predict_proba(new.select("born", "waited", "shop")).tolist()
    typed = new.with_columns(pl.col("born").dt.strftime("%d-%b-%y"))
    figures = {name: figure.value for name, figure in item.evaluation.metrics.items()}
    figures = {name: value for name, value in figures.items() if np.isfinite(value)}
    return [item.predict(typed, reasons=1).to_dict(as_series=False), figures, item.provenance]


if __name__ == "__main__":
    folder, old = Path(__file__).parent, table(150, 0)
    objects = {name: ginigrove.train(old, **{"target": "y"} | own) for name, own in MODELS.items()}
    for name, model in objects.items():
        model.save(folder / f"{name}.grove")
    X, y = old.select("born", "waited", "shop"), old["y"]
    objects["forest"] = ginigrove.RandomForestClassifier(5, random_state=0).fit(X, y)
    objects["one tree"] = ginigrove.DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    (folder / "answers.json").write_text(json.dumps({n: answers(o) for n, o in objects.items()}))
    kept = {name: objects[name] for name in ("model", "forest", "one tree")}
    (folder / "objects.pickle").write_bytes(pickle.dumps(kept))
