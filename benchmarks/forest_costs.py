"""Measure what a forest costs beyond a plain fit: options, memory, file size and growth.

    python benchmarks/forest_costs.py [FOLDER] [--only PART...] [--trees 100] [--repeats 3]

Memory is read from /proc, and so needs Linux.
"""

import argparse
import pickle
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import forest_memory
import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER, as_numbers, load_datasets, read_frame, synthetic
from forest_memory import RIVALS
from peers import Ginigrove, ScikitLearn
from scipy import sparse
from sklearn.model_selection import train_test_split
from timing import medians, print_header, print_row

import ginigrove

THREADS = 2
BREIMAN_ERRORS = {"sonar": 0.159, "ionosphere": 0.071}  # Random Forests (2001), table 2


def options(given: argparse.Namespace) -> None:
    names = ["Entropy", "`balanced_subsample`", "Row weights, no bootstrap", "10% NaN"]
    title = f"Times as fast as scikit-learn, with {given.trees} trees"
    print_header(title, ["Table", *names, "Sparse, with 200 more columns"])
    for data in load_datasets(given.folder, ["adult", "magic_gamma", "letter"]):
        random = np.random.default_rng(0)
        holes = random.random(data.X.shape) < 0.1
        words = sparse.random_array((len(data.y), 200), density=0.01, rng=0, dtype=np.float32)
        cases = [
            (data.X, None, {"criterion": "entropy"}),
            (data.X, None, {"class_weight": "balanced_subsample"}),
            # Under a bootstrap, both libraries use weights only to draw the bags.
            (data.X, random.exponential(size=len(data.y)), {"bootstrap": False}),
            (np.where(holes, np.nan, data.X), None, {}),
            (sparse.csr_matrix(sparse.hstack([data.X, words])), None, {}),
        ]
        ratios = []
        for X, weights, more in cases:
            Ginigrove(1, 1, 0, **more).fit(X, data.y)
            fits = {
                name: partial(make(given.trees, THREADS, 0, **more).forest.fit, X, data.y, weights)
                for name, make in RIVALS.items()
            }
            times = medians(fits, given.repeats)
            ratios.append(f"{times['sklearn'] / times['ginigrove']:.1f}")
        print_row([data.name, *ratios])


def fit_in_new_process(name: str, trees: int, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Seconds, the peak megabytes that the fit added, and those of the whole process."""
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch, "table.npz"), X, y)
        command = [sys.executable, forest_memory.__file__, name, str(trees), str(THREADS), path]
        return np.array(subprocess.check_output(command, text=True).split(), float)


def memory(given: argparse.Namespace) -> None:
    data = next(load_datasets(given.folder, ["nycflights13"]))
    ours, theirs = (fit_in_new_process(name, given.trees, data.X, data.y) for name in RIVALS)
    print_header("Peak megabytes on nycflights13", ["Of", "ginigrove", "scikit-learn", "Ratio"])
    for name, own, other in zip(["The fit", "The process"], ours[1:], theirs[1:], strict=True):
        print_row([name, f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.2f}"])


def files(given: argparse.Namespace) -> None:
    print_header("Megabytes on disk", ["Table", "model file", "scikit-learn's pickle", "ratio"])
    for data in load_datasets(given.folder, ["adult", "htru2", "letter"]):
        table = pl.DataFrame(data.X).with_columns(y=data.y)
        peer = ScikitLearn(given.trees, THREADS, 0)
        peer.fit(data.X, data.y)
        with tempfile.TemporaryDirectory() as scratch:
            model = ginigrove.train(table, "y", trees=given.trees, tune=False)
            model.save(path := Path(scratch, "m"))
            ours, theirs = path.stat().st_size / 1e6, len(pickle.dumps(peer.forest)) / 1e6
        print_row([data.name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"])


def growth(given: argparse.Namespace) -> None:
    print_header("Growth with synthetic rows", ["Rows", "seconds", "megabytes added"])
    X, y = synthetic(1_000_000)
    sizes = (100_000, 1_000_000)
    fit = partial(fit_in_new_process, "ginigrove", given.trees)
    runs = [[fit(X[:n], y[:n]) for n in sizes] for _ in range(given.repeats)]
    small, large = np.median(runs, axis=0)[:, :2]
    for name, figures in {
        f"{sizes[0]:,}": small,
        f"{sizes[1]:,}": large,
        "ratio": large / small,
    }.items():
        print_row([name, *(f"{figure:,.1f}" for figure in figures)])


def published(given: argparse.Namespace) -> None:
    print_header("Error over 100 hold-outs of 10%", ["Table", "ginigrove", "Breiman"])
    for name, reported in BREIMAN_ERRORS.items():
        (X, y), errors = as_numbers(read_frame(given.folder / f"{name}.parquet")), []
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
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.only:
        parts[name](given)


if __name__ == "__main__":
    main()
