"""Time the whole job, from a raw table to a decision, beside other learners at their defaults.

    python benchmarks/decisions.py [FOLDER] [--tables NAME...] [--splits 3] [--peers NAME...]

It takes every two-class table of under 50,000 rows, with the rarer class as positive. A peer is
fitted on 80% of the training rows, chooses the threshold of the best F1 on the others, and is then
fitted on them all. CatBoost and LightGBM get text as categories, and scikit-learn as ordinal codes.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from datasets import DEFAULT_FOLDER, list_tables, read_frame
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve
from sklearn.model_selection import train_test_split
from timing import print_header, print_row, wake_cores

import ginigrove

MOST_ROWS, THREADS = 50_000, 2
PEERS = ["scikit-learn", "LightGBM", "CatBoost"]


def peer_and_inputs(name: str, features: pl.DataFrame, seed: int) -> tuple[Any, Any]:
    texts = features.select(pl.col(pl.String, pl.Categorical, pl.Enum)).columns
    coded = features.with_columns(pl.col(texts).cast(pl.String).fill_null("").rank("dense") - 1)
    frame = pd.DataFrame(coded.cast(pl.Float64).to_numpy()).add_prefix("column_")
    if name == "scikit-learn":
        return RandomForestClassifier(n_jobs=THREADS, random_state=seed), frame
    categories = [frame.columns[features.columns.index(text)] for text in texts]
    frame[categories] = frame[categories].astype(int).astype("category")
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=THREADS, random_state=seed, verbose=-1), frame
    from catboost import CatBoostClassifier

    quiet = {"verbose": False, "allow_writing_files": False}
    peer = CatBoostClassifier(
        thread_count=THREADS, random_seed=seed, cat_features=categories, **quiet
    )
    return peer, frame


def best_f1_threshold(y: np.ndarray, scores: np.ndarray) -> float:
    precision, recall, thresholds = precision_recall_curve(y, scores)
    return thresholds[np.nanargmax((precision * recall / (precision + recall))[:-1])]


def one_split(features: pl.DataFrame, y: np.ndarray, seed: int, peers: list[str]) -> np.ndarray:
    """Return the test average precision, the test F1 and the seconds of ours and of each peer."""
    learned, tested = train_test_split(np.arange(len(y)), stratify=y, random_state=seed)
    figures = []

    def note(scores: Any, is_flagged: Any) -> None:
        seconds, truth = time.perf_counter() - start, y[tested]
        figures.append(
            [average_precision_score(truth, scores), f1_score(truth, is_flagged), seconds]
        )

    table = features.with_columns(pl.Series("is positive", y))[learned]
    wake_cores()
    start = time.perf_counter()
    model = ginigrove.train(table, "is positive", seed=seed, threads=THREADS)
    decided = model.predict(features[tested])
    note(decided["probability"], decided["prediction"])

    most, rest = train_test_split(learned, test_size=0.2, stratify=y[learned], random_state=seed)
    for name in peers:
        peer, X = peer_and_inputs(name, features, seed)
        start = time.perf_counter()
        held_out = peer.fit(X.iloc[most], y[most]).predict_proba(X.iloc[rest])[:, 1]
        threshold = best_f1_threshold(y[rest], held_out)
        scores = peer.fit(X.iloc[learned], y[learned]).predict_proba(X.iloc[tested])[:, 1]
        note(scores, scores >= threshold)
    return np.array(figures)


def cells(figures: np.ndarray) -> list[str]:
    return [f"{precision:.3f}, {f1:.3f}, {seconds:.2f} s" for precision, f1, seconds in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    warm_up = pl.DataFrame({"a": random.random(200), "b": random.choice(["x", "y"], 200)})
    one_split(warm_up, random.integers(2, size=200), 0, options.peers)

    title = "Mean test average precision, mean test F1, median seconds"
    print_header(title, ["Table", "ginigrove", *options.peers])
    means = []
    for file in list_tables(options.folder, options.tables):
        frame = read_frame(file)
        _, labels, counts = np.unique(frame[:, -1], return_inverse=True, return_counts=True)
        if len(counts) != 2 or len(frame) >= MOST_ROWS:
            continue
        y, seeds = (labels == counts.argmin()).astype(int), range(options.splits)
        runs = np.array([one_split(frame[:, :-1], y, seed, options.peers) for seed in seeds])
        means.append(np.column_stack([runs[..., :2].mean(0), np.median(runs[..., 2], 0)]))
        print_row([file.stem, *cells(means[-1])])
    scores, seconds = np.split(np.array(means), [2], axis=2)
    print_row(["Mean", *cells(np.hstack([scores.mean(0), np.exp(np.log(seconds).mean(0))]))])
    print("\nThe mean of the seconds is geometric.")


if __name__ == "__main__":
    main()
