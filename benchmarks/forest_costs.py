"""Measure what a forest costs beyond a plain fit: options, memory, file size and growth.

    python benchmarks/forest_costs.py [FOLDER] [--only PART...]

Memory is read from /proc, and so needs Linux.
"""

import argparse
import multiprocessing
import pickle
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER, as_numbers, load_datasets, read_frame, synthetic
from peers import Ginigrove, ScikitLearn
from process_memory import megabytes
from scipy import sparse
from sklearn.model_selection import train_test_split
from timing import medians, print_header, print_row

import ginigrove

TREES, THREADS, REPEATS = 100, 2, 3
RIVALS = {"ginigrove": Ginigrove, "sklearn": ScikitLearn}
BREIMAN_ERRORS = {"sonar": 0.159, "ionosphere": 0.071}  # Random Forests (2001), table 2


def options(folder: Path) -> None:
    print_header(
        "Times as fast as scikit-learn", ["Table", "entropy", "class weights", "NaN", "sparse"]
    )
    for data in load_datasets(folder, ["adult", "magic_gamma", "letter"]):
        holes = np.random.default_rng(0).random(data.X.shape) < 0.1
        words = sparse.random_array((len(data.y), 200), density=0.01, rng=0, dtype=np.float32)
        cases = [
            (data.X, {"criterion": "entropy"}),
            (data.X, {"class_weight": "balanced_subsample"}),
            (np.where(holes, np.nan, data.X), {}),
            (sparse.csr_matrix(sparse.hstack([data.X, words])), {}),
        ]
        ratios = []
        for X, more in cases:
            Ginigrove(1, 1, 0, **more).fit(X, data.y)
            fits = {name: make(30, THREADS, 0, **more).fit for name, make in RIVALS.items()}
            times = medians({name: partial(fit, X, data.y) for name, fit in fits.items()}, REPEATS)
            ratios.append(f"{times['sklearn'] / times['ginigrove']:.1f}")
        print_row([data.name, *ratios])


def _fit_and_watch(name: str, X: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    RIVALS[name](2, THREADS, 0).fit(X[:: len(X) // 500], y[:: len(X) // 500])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    RIVALS[name](TREES, THREADS, 0).fit(X, y)
    return time.perf_counter() - start, megabytes() - before, megabytes()


def fit_in_new_process(name: str, X: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Seconds, the peak megabytes that the fit added, and those of the whole process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit_and_watch, name, X, y).result()


def memory(folder: Path) -> None:
    data = next(load_datasets(folder, ["nycflights13"]))
    print_header("Peak megabytes on nycflights13", ["Library", "added by fit", "whole process"])
    for name in RIVALS:
        print_row(
            [name, *(f"{size:,.0f}" for size in fit_in_new_process(name, data.X, data.y)[1:])]
        )


def files(folder: Path) -> None:
    print_header("Megabytes on disk", ["Table", "model file", "scikit-learn's pickle", "ratio"])
    for data in load_datasets(folder, ["adult", "htru2", "letter"]):
        table = pl.DataFrame(data.X).with_columns(y=data.y)
        peer = ScikitLearn(TREES, THREADS, 0)
        peer.fit(data.X, data.y)
        with tempfile.TemporaryDirectory() as scratch:
            ginigrove.train(table, "y", trees=TREES, tune=False).save(path := Path(scratch, "m"))
            ours, theirs = path.stat().st_size / 1e6, len(pickle.dumps(peer.forest)) / 1e6
        print_row([data.name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"])


def growth(_: Path) -> None:
    print_header("Growth with synthetic rows", ["Rows", "seconds", "megabytes added"])
    X, y = synthetic(1_000_000)
    sizes = (100_000, 1_000_000)
    runs = [[fit_in_new_process("ginigrove", X[:n], y[:n]) for n in sizes] for _ in range(REPEATS)]
    small, large = np.median(runs, axis=0)[:, :2]
    for name, figures in {
        f"{sizes[0]:,}": small,
        f"{sizes[1]:,}": large,
        "ratio": large / small,
    }.items():
        print_row([name, *(f"{figure:,.1f}" for figure in figures)])


def published(folder: Path) -> None:
    print_header("Error over 100 hold-outs of 10%", ["Table", "ginigrove", "Breiman"])
    for name, reported in BREIMAN_ERRORS.items():
        (X, y), errors = as_numbers(read_frame(folder / f"{name}.parquet")), []
        for seed in range(100):
            X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=0.1, random_state=seed)
            forest = ginigrove.RandomForestClassifier(random_state=seed).fit(X_fit, y_fit)
            errors.append(1 - forest.score(X_test, y_test))
        print_row([name, f"{statistics.mean(errors):.1%}", f"{reported:.1%}"])


def main() -> None:
    parts = {part.__name__: part for part in (options, memory, files, growth, published)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.only:
        parts[name](given.folder)


if __name__ == "__main__":
    main()
