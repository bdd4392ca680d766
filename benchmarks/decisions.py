"""Compare the decisions of default `ginigrove.train` with other tuned thresholds, by test F1.

    python benchmarks/decisions.py [FOLDER] [--tables NAME...] [--splits 5]

It takes every two-class table of under 50,000 rows, with the rarer class as positive. The peers get
text as ordinal codes, and missing values as NaN.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER, list_tables, read_frame
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from timing import print_header, print_row
from xgboost import XGBClassifier

import ginigrove

MOST_ROWS, THREADS = 50_000, 2
NAMES = ["ginigrove", "scikit-learn", "XGBoost"]


def one_split(features: pl.DataFrame, y: np.ndarray, seed: int) -> np.ndarray:
    """Test F1, then seconds to fit, for each of `NAMES`."""
    learned, tested = train_test_split(np.arange(len(y)), stratify=y, random_state=seed)
    table = features.with_columns(pl.Series("is positive", y))
    start = time.perf_counter()
    model = ginigrove.train(table[learned], "is positive", seed=seed, threads=THREADS)
    seconds = [time.perf_counter() - start]
    scores = [f1_score(y[tested], model.predict(features[tested])["prediction"])]

    coded = features.with_columns(pl.col(pl.String, pl.Categorical).rank("dense"))
    X = coded.cast(pl.Float32).to_numpy()
    for kind in (RandomForestClassifier, XGBClassifier):
        start = time.perf_counter()
        peer = TunedThresholdClassifierCV(kind(n_jobs=THREADS, random_state=seed), scoring="f1")
        peer.fit(X[learned], y[learned])
        seconds.append(time.perf_counter() - start)
        scores.append(f1_score(y[tested], peer.predict(X[tested])))
    return np.array([scores, seconds])


def cells(figures: np.ndarray) -> list[str]:
    return [f"{f1:.3f} ({seconds:.1f})" for f1, seconds in figures.T]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    warm_up = pl.DataFrame({"a": random.random(200), "b": random.choice(["x", "y"], 200)})
    one_split(warm_up, random.integers(2, size=200), 0)

    print_header("Mean test F1 (median seconds to fit)", ["Table", *NAMES])
    means, variances = [], []
    for file in list_tables(options.folder, options.tables):
        frame = read_frame(file)
        _, labels, counts = np.unique(frame[:, -1], return_inverse=True, return_counts=True)
        if len(counts) != 2 or len(frame) >= MOST_ROWS:
            continue
        y = (labels == counts.argmin()).astype(int)
        runs = np.array([one_split(frame[:, :-1], y, seed) for seed in range(options.splits)])
        means.append(np.array([runs[:, 0].mean(axis=0), np.median(runs[:, 1], axis=0)]))
        variances.append(np.var(runs[:, 0, 0] - runs[:, 0, 1], ddof=1) / options.splits)
        print_row([file.stem, *cells(means[-1])])
    f1, seconds = overall = np.mean(means, axis=0)
    print_row(["mean", *cells(overall)])
    print(
        f"\nF1 less scikit-learn's: {f1[0] - f1[1]:+.4f}, with a standard error of "
        f"{np.sqrt(sum(variances)) / len(means):.4f}, in {seconds[0] / seconds[1]:.2f} of its time."
    )


if __name__ == "__main__":
    main()
