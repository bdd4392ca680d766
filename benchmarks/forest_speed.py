"""Time the forest beside its peers, with test AUC and node counts to show that the work is alike.

    python benchmarks/forest_speed.py [FOLDER] [--tables NAME...] [--peers NAME...]

The last column of each table is its class. Keep the machine otherwise idle.
"""

import argparse
import copy
import importlib.util
import itertools
import math
import platform
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import numpy as np
import peers
from datasets import DEFAULT_FOLDER, Dataset, load_datasets, synthetic
from sklearn.metrics import roc_auc_score
from timing import medians, print_header, print_row, seconds

OURS, REFERENCE, ONE_THREAD, ONNX = "ginigrove", "sklearn", "one thread", "onnxruntime"
MOST_ONNX_NODES = 1_500_000  # converting more takes minutes
HEADLINE = {
    "adult", "bank_marketing", "credit_default", "diabetes130", "htru2", "letter", "magic_gamma",
    "nycflights13", "synthetic",
}  # fmt: skip
Figures = dict[str, dict[str, float]]  # by measure, then by library


def auc(forest: Any, data: Dataset) -> float:
    shares = np.asarray(forest.predict_proba(data.X_test))
    present = np.unique(data.y_test)
    return np.mean([roc_auc_score(data.y_test == label, shares[:, label]) for label in present])


def one_by_one(predict: Callable[..., Any], X: np.ndarray) -> Callable[[], Any]:
    """A new row for each call, as in use. One row repeated would stay in the processor's caches."""
    rows = itertools.cycle([X[row : row + 1] for row in range(len(X))])
    return lambda: predict(next(rows))


def measure(data: Dataset, makers: dict[str, Any], options: argparse.Namespace) -> Figures:
    """Each repeat has its own seed, and the libraries take turns within it."""
    fits, areas, forests = {name: [] for name in [*makers, ONE_THREAD]}, {}, {}
    for seed in range(options.repeats):
        for name, make in makers.items():
            forests[name] = forest = make(options.trees, options.threads, seed)
            fits[name].append(seconds(partial(forest.fit, data.X, data.y)))
            areas.setdefault(name, []).append(auc(forest, data))
            if name == OURS and seed == 0:
                alone = make(options.trees, 1, seed)
                fits[ONE_THREAD].append(seconds(partial(alone.fit, data.X, data.y)))
    predictors = {name: forest.predict_proba for name, forest in forests.items()}
    if options.onnx and forests[OURS].count_nodes() * options.trees <= MOST_ONNX_NODES:
        predictors[ONNX] = peers.onnx_runtime(forests[OURS], data.X, options.threads)
    batches = {name: partial(predict, data.X_test) for name, predict in predictors.items()}
    rows = {name: one_by_one(predict, data.X_test) for name, predict in predictors.items()}
    # Its threads only slow scikit-learn down on one row.
    alone = copy.copy(forests[REFERENCE].forest).set_params(n_jobs=1)
    rows[REFERENCE] = one_by_one(alone.predict_proba, data.X_test)
    return {
        "fit": {name: statistics.median(times) for name, times in fits.items()},
        "batch": medians(batches, options.repeats),
        "row": medians(rows, options.repeats),
        "auc": {name: np.mean(own) for name, own in areas.items()},
        "auc spread": {name: np.ptp(own) for name, own in areas.items()},
        "nodes": {name: forest.count_nodes() for name, forest in forests.items()},
    }


def print_times(title: str, key: str, unit: float, results: dict[str, Figures]) -> None:
    names = (name for figures in results.values() for name in figures[key])
    ratios = {name: {} for name in names if name != OURS}
    print_header(f"{title}, and how many times as long the others take", ["Table", OURS, *ratios])
    for table, figures in results.items():
        times = figures[key]
        for name in ratios.keys() & times.keys():
            ratios[name][table] = times[name] / times[OURS]
        cells = [f"{own[table]:,.2f}" if name in times else "" for name, own in ratios.items()]
        print_row([table, f"{times[OURS] / unit:.3g}", *cells])
    label, averaged = ("the nine", HEADLINE) if results.keys() >= HEADLINE else ("all", results)
    columns = [[own[table] for table in averaged if table in own] for own in ratios.values()]
    means = [f"{statistics.geometric_mean(own):,.2f}" if own else "" for own in columns]
    print_row([f"Geometric mean of {label}", "", *means])


def print_quality(results: dict[str, Figures], names: list[str]) -> None:
    title = "Mean test AUC (nodes a tree), and the range of scikit-learn's AUC over the seeds"
    print_header(title, ["Table", *names, "range"])
    for table, figures in results.items():
        nodes = {n: "" if math.isnan(v) else f" ({v:,.0f})" for n, v in figures["nodes"].items()}
        cells = [f"{figures['auc'][name]:.4f}{nodes[name]}" for name in names]
        print_row([table, *cells, f"{figures['auc spread'][REFERENCE]:.4f}"])


def draw_chart(results: dict[str, Figures], names: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    speeds = {
        table: {name: figures["fit"][REFERENCE] / figures["fit"][name] for name in names}
        for table, figures in results.items()
    }
    tables = sorted(speeds, key=lambda table: speeds[table][OURS])
    figure = Figure(figsize=(8, 1.4 + 0.32 * len(tables)), layout="constrained")
    axes = figure.subplots()
    looks = zip(["#0b7a6b", "#2b62c4", "#c77700", "#7a4fb5"], "osD^", strict=True)
    for name, (colour, marker) in zip([n for n in names if n != REFERENCE], looks, strict=False):
        axes.plot([speeds[table][name] for table in tables], tables, marker, c=colour, label=name)
    axes.axvline(1, color="#5b6673", linestyle=":", label="scikit-learn")
    axes.set(xscale="log", xlabel="Speed of fit, in multiples of scikit-learn's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    axes.grid(color="#e6e9ed", which="both")
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+", help="names without suffix, or synthetic")
    parser.add_argument("--peers", nargs="*", help="sklearnex, ydf, fastforest or onnxruntime")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--release", type=Path, help="a checkout of ginigrove to time as a peer")
    parser.add_argument("--chart", type=Path, help="draw the speeds of fit in this PNG file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    makers = peers.installed(options.peers)
    options.onnx = ONNX in (options.peers if options.peers is not None else [ONNX]) and all(
        map(importlib.util.find_spec, (ONNX, "skl2onnx"))
    )
    packages = [packages_distributions().get(name, [name])[0] for name in [*makers, "numba"]]
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in packages))
    if options.release:
        warm_up = [synthetic(500), synthetic(50_000)]
        makers["release"] = peers.other_release(options.release.resolve(), warm_up)
    for make in makers.values():
        forest, (X, y) = make(4, options.threads, 0), synthetic(500)
        forest.fit(X, y)  # so that compiling and loading are not timed
        forest.predict_proba(X)
    makers[OURS](1, 1, 0).fit(*synthetic(50_000))  # a large table has a kernel of its own

    results = {}
    for data in load_datasets(options.folder, options.tables):
        results[data.name] = figures = measure(data, makers, options)
        fits = ", ".join(f"{name} {time:.3g} s" for name, time in figures["fit"].items())
        print(f"{data.name}, {len(data.y):,} x {data.X.shape[1]:,}: {fits}", flush=True)
    print_times("Seconds to fit", "fit", 1, results)
    print_times("Milliseconds to predict the test rows", "batch", 1e-3, results)
    print_times(
        "Microseconds to predict one row, with scikit-learn on one thread", "row", 1e-6, results
    )
    print_quality(results, list(makers))
    if options.chart:
        draw_chart(results, list(makers), options.chart)


if __name__ == "__main__":
    main()
