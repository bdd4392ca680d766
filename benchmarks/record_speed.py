"""Time one record, from a dict to a probability, beside LightGBM, CatBoost and ONNX Runtime.

Each peer has its default settings and one thread, and is given the quickest input that it takes,
built from the dict inside the timing. LightGBM is also timed on the one-row frame that its own
handling of categories needs. ONNX Runtime runs ginigrove's export of the same model.
"""

import argparse
import functools
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
from datasets import DEFAULT_FOLDER, read_frame
from timing import print_header, print_row

import ginigrove

Record = dict[str, Any]
Scorer = Callable[[Record], Any]


def lightgbm_scorers(X: pl.DataFrame, y: np.ndarray, texts: list[str]) -> dict[str, Scorer]:
    frame = X.to_pandas().astype(dict.fromkeys(texts, "category"))
    booster = lightgbm.LGBMClassifier(verbose=-1).fit(frame, y).booster_
    codes = {name: {v: n for n, v in enumerate(frame[name].cat.categories)} for name in texts}
    names, types = X.columns, frame.dtypes.to_dict()

    def from_array(record: Record) -> float:
        row = [codes[name].get(record[name]) if name in codes else record[name] for name in names]
        return booster.predict(np.array([row], float), num_threads=1)[0]

    def from_frame(record: Record) -> float:
        return booster.predict(pd.DataFrame([record]).astype(types), num_threads=1)[0]

    return {"LightGBM, array coded by hand": from_array, "LightGBM, one-row frame": from_frame}


def catboost_scorer(X: pl.DataFrame, y: np.ndarray, texts: list[str]) -> Scorer:
    frame, names = X.with_columns(pl.col(texts).fill_null("")).to_pandas(), X.columns
    model = catboost.CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False)
    model.fit(frame, y)
    blanks = {name: "" if name in texts else np.nan for name in names}

    def score(record: Record) -> float:
        row = [blanks[name] if record[name] is None else record[name] for name in names]
        return model.predict_proba(row, thread_count=1)[1]

    return score


def onnx_scorer(model: ginigrove.Model) -> Scorer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        model.export(path := Path(folder, "model.onnx"), inputs="columns")
        session = onnxruntime.InferenceSession(path, options)
    is_text = {each.name: each.type == "tensor(string)" for each in session.get_inputs()}

    def score(record: Record) -> Any:
        given = {
            name: np.array([record[name] or ""], object)
            if text
            else np.array([record[name]], float)
            for name, text in is_text.items()
        }
        return session.run(["prediction", "probability"], given)

    return score


def microseconds(score: Scorer, records: list[Record]) -> list[float]:
    times = []
    for record in records:
        start = time.perf_counter()
        score(record)
        times.append((time.perf_counter() - start) * 1e6)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    telco = DEFAULT_FOLDER / "telco_churn.parquet"
    parser.add_argument("table", nargs="?", type=Path, default=telco, help="two classes, last")
    parser.add_argument("--records", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ginigrove.DataWarning)
    table = read_frame(given.table).sample(fraction=1, shuffle=True, seed=0)
    old, target = table[given.records :], table.columns[-1]
    model, blend = (ginigrove.train(old, target, learner=name) for name in ("forest", "blend"))
    X, y = old.drop(target), (old[target] == model.positive).to_numpy()
    texts = [name for name, kind in X.schema.items() if kind == pl.String]
    scorers = {
        "ginigrove": model.predict,
        "ginigrove, `reasons=3`": functools.partial(model.predict, reasons=3),
        "ginigrove, blend": blend.predict,
        "ONNX Runtime": onnx_scorer(model),
        **lightgbm_scorers(X, y, texts),
        "CatBoost": catboost_scorer(X, y, texts),
    }
    records, times = table[: given.records].drop(target).to_dicts(), {name: [] for name in scorers}
    for turn in range(1 + given.repeats):  # in turns, so that a slow spell falls on all alike
        for name, score in scorers.items():
            times[name] += microseconds(score, records) * (turn > 0)  # The first warms up.
    title = (
        f"One record of {given.table.stem}; the forest has {model.evaluation.forest.trees} trees"
    )
    print_header(title, ["From a dict", "Median, µs", "99th percentile, µs"])
    for name, own in times.items():
        print_row([name, f"{statistics.median(own):,.0f}", f"{np.percentile(own, 99):,.0f}"])


if __name__ == "__main__":
    main()
