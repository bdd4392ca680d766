"""Wrote the files beside it, with the release of commit 1463897. Never run it with a later one.

`model.grove` is `one_of_three` from another machine, and `answers.csv` is its output on `rows.csv`.
"""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import typer.main

import ginigrove
from ginigrove import RandomForestClassifier, ThresholdClassifier
from ginigrove.cli import app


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


def models():
    old, new = table(120, 0), table(60, 1)
    options = {"positive": "top", "goal": "recall:0.7", "group": "shop", "number": "stamp"}
    two = old.with_columns(y=pl.col("y") == "top").drop("stamp", "shop")
    return {
        "one_of_three": ginigrove.train(old, "y", test=new, trees=12, missing="-999", **options),
        "two_classes": ginigrove.train(two, "y", trees=12, goal="cost:fp=1,fn=3", prevalence=0.1),
        "three_classes": ginigrove.train(old, "y", trees=12, goal="cost:top/*=4", drop="shop"),
    }


def estimators():
    old = table(120, 0)
    X, y, weights = old.select("size", "kind", "stamp"), old["y"], 1 + np.arange(120) % 3
    small = RandomForestClassifier(12, random_state=0)
    bagged = RandomForestClassifier(12, random_state=0, oob_score=True, bagging="stratified")
    return {
        "forest": bagged.fit(X, y, weights, groups=old["shop"]),
        "threshold": ThresholdClassifier(small, goal="f2", positive="top").fit(X, y),
    }


def results():
    new = table(60, 1)
    truth, score = new["y"] == "top", new["size"].fill_null(0)
    return {
        "evaluation": ginigrove.evaluate(truth, scores=score, goal="precision:0.6"),
        "classes": ginigrove.evaluate(new["y"], predicted=new["y"].shift(1, fill_value="low")),
        "comparison": ginigrove.evaluate(truth, scores={"size": score, "shop": new["shop"]}),
    }


def surface():
    """The arguments of every public function and method, and the flags of every command."""
    found = {}
    for module in (ginigrove, ginigrove.metrics, ginigrove.cluster):
        for name in module.__all__:
            item = getattr(module, name)
            own = dir(item) if inspect.isclass(item) and not issubclass(item, Exception) else []
            members = {f"{name}.{m}": getattr(item, m) for m in own if not m.startswith("_")}
            is_made_by_users = name.endswith(("Classifier", "Matrix")) or not inspect.isclass(item)
            for path, member in ({name: item if is_made_by_users else None} | members).items():
                listed = inspect.signature(member).parameters.values() if callable(member) else []
                found[f"{module.__name__}.{path}"] = [
                    str(each.replace(annotation=each.empty)) for each in listed
                ]
    for name, command in typer.main.get_command(app).commands.items():
        found[f"ginigrove {name}"] = [flag for each in command.params for flag in each.opts]
    return found


def answers(item):
    """What a user can get out of a model, an estimator or a result, as JSON values."""
    new = table(60, 1)
    if isinstance(item, ginigrove.Model):
        return {
            "predict": item.predict(new, reasons=2).to_dict(as_series=False),
            "raw": item.forest.predict_proba(item.features(new)).tolist(),
            "evaluation": item.evaluation.to_dict(),
            "figures": sorted(item.figures()),
        }
    if hasattr(item, "to_dict"):
        return {"result": item.to_dict(), "figures": sorted(item.figures())}
    X = new.select("size", "kind", "stamp")
    forest = item.estimator_ if isinstance(item, ThresholdClassifier) else item
    return {
        "predict": item.predict(X).tolist(),
        "raw": item.predict_proba(X).tolist(),
        "oob": forest.oob_score_,
        "bag": forest.estimators_samples_[-1].tolist(),
        "importances": forest.feature_importances_.tolist(),
    }


if __name__ == "__main__":
    folder, trained = Path(__file__).parent, models()
    for name, model in trained.items():
        model.save(folder / f"{name}.grove")
    items = trained | estimators() | results()
    (folder / "answers.json").write_text(json.dumps({n: answers(i) for n, i in items.items()}))
    # After use, so that whatever an object caches is in its pickle too.
    functions = [ginigrove.train, ginigrove.load, ginigrove.evaluate, ginigrove.metrics.f1_score]
    items["others"] = [*functions, ginigrove.InputError("e"), ginigrove.DataWarning("w", "drift")]
    (folder / "objects.pickle").write_bytes(pickle.dumps(items))
    (folder / "surface.json").write_text(json.dumps(surface()))
