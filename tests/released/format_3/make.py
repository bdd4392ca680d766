"""Wrote the files beside it. Once format 3 is released, never run it again.

Run it from the repository's root: python -m tests.released.format_3.make
"""

import json
import pickle
from pathlib import Path

import polars as pl

import ginigrove
from tests.released.format_2.make import answers as answers_of_any_item
from tests.released.format_2.make import table

MODELS = {
    "model": {"drop": ["note", "born"], "group": "ward", "trees": 8},
    "words": {
        "learner": "logistic",
        "text": "note",
        "drop": ["born", "ward"],
        "weight": "w",
        "by": "ward",
        "goal": "cost:fp=5,fn=4*w",
    },
    "chosen": {
        "drop": ["note", "ward"],
        "time": "born",
        "goal": "top:1/month",
        "max_columns": 2,
        "by": "w",
        "proxies": 1,
        "trees": 8,
    },
}


def answers(model):
    return [*answers_of_any_item(model), model.decide("f2").threshold]


if __name__ == "__main__":
    folder = Path(__file__).parent
    # One ward is common, and the others are rare.
    old = table(80, 0).with_columns(ward=pl.format("ward {}", pl.int_range(80).clip(0, 56) // 2))
    models = {name: ginigrove.train(old, "y", **own) for name, own in MODELS.items()}
    models["chosen"] = models["chosen"].decide(data=table(80, 2), recalibrate="slope")
    for name, model in models.items():
        model.save(folder / f"{name}.grove")
    (folder / "answers.json").write_text(json.dumps({n: answers(m) for n, m in models.items()}))
    (folder / "objects.pickle").write_bytes(pickle.dumps({"model": models["model"]}))
