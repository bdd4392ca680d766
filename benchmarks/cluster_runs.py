"""Measure training on Dask: its overhead, its accuracy on samples, and a table beyond memory.

    python benchmarks/cluster_runs.py [FOLDER] [--only PART...]

Two single-threaded workers run on this machine. The large table needs Linux and 3 GB of disk.
"""

import argparse
import itertools
import logging
import os
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER
from distributed import Client, LocalCluster
from process_memory import megabytes
from timing import medians, print_header, print_row

import ginigrove
from ginigrove.runtime.progress import listening

WORKERS, WORKER_BYTES = 2, 1_000_000_000
FILES, FILE_ROWS, COLUMNS = 50, 250_000, 60


@contextmanager
def workers(memory: int | str = "auto") -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=memory, host="127.0.0.1",
        dashboard_address=None, silence_logs=logging.ERROR,
    )  # fmt: skip
    with cluster, Client(cluster) as client:
        yield client


@contextmanager
def flights(folder: Path) -> Iterator[tuple[Path, pl.DataFrame]]:
    """Four fifths of nycflights13 in files sorted by label, and the rest."""
    table = pl.read_parquet(folder / "nycflights13.parquet").sample(
        fraction=1, shuffle=True, seed=0
    )
    with tempfile.TemporaryDirectory() as scratch:
        for number, rows in enumerate(table[len(table) // 5 :].sort("target").iter_slices(40_000)):
            rows.write_parquet(Path(scratch, f"{number}.parquet"))
        yield Path(scratch), table[: len(table) // 5]


def overhead(folder: Path) -> None:
    settings = {"target": "target", "tune": False, "trees": 500}
    with flights(folder) as (parts, _), workers() as client:
        table = pl.read_parquet(parts)
        ginigrove.cluster.train(parts, client=client, **settings | {"trees": 10})
        fits = {
            "threads": partial(ginigrove.train, table, threads=WORKERS, **settings),
            "workers": partial(ginigrove.cluster.train, parts, client=client, **settings),
        }
        threads, remote = medians(fits, 3).values()
    print(f"Threads {threads:.1f} s, workers {remote:.1f} s: {remote / threads:.2f} times as long.")


def accuracy(folder: Path) -> None:
    with flights(folder) as (parts, test), workers() as client:
        table = pl.read_parquet(parts)
        fits = {
            "local": partial(ginigrove.train, table),
            "quarters": partial(
                ginigrove.cluster.train, parts, client=client, sample_rows=len(table) // 4
            ),
        }
        print_header("nycflights13", ["Forest", "test AUC", "test F1", "reported F1"])
        for tune, name in itertools.product((True, False), fits):
            model = fits[name]("target", tune=tune)
            found = ginigrove.evaluate(test, model=model).metrics
            figures = found["roc_auc"], found["f1"], model.evaluation.metrics["f1"]
            print_row([name + ", tuned" * tune, *(f"{figure.value:.4f}" for figure in figures)])


def _labelled_rows(seed: int, is_positive: bool) -> pl.DataFrame:
    cells = np.random.default_rng(seed).normal(size=(COLUMNS, FILE_ROWS))
    cells[:6] += 0.9 * is_positive
    return pl.DataFrame(cells.round(2).T).with_columns(y=is_positive)


def _write_sorted_table(folder: Path) -> None:
    for number in range(FILES):
        rows = _labelled_rows(number, is_positive=number == FILES - 1)
        rows.write_parquet(folder / f"{number}.parquet", row_group_size=25_000)


def _train_large(folder: Path) -> None:
    warnings.simplefilter("ignore")
    stages, last = defaultdict(float), ["Starting", time.perf_counter()]

    def note(stage: str, *_: int) -> None:
        stages[last[0]] += time.perf_counter() - last[1]
        last[:] = stage, time.perf_counter()

    with workers(WORKER_BYTES) as client, listening(note):
        before = client.run(os.getpid)
        model = ginigrove.cluster.train(folder, "y", client=client, trees=100)
        note("")
        lost, peaks = (
            len(before.items() - client.run(os.getpid).items()),
            [int(peak) for peak in client.run(megabytes).values()],
        )
    size, found = FILES * FILE_ROWS * COLUMNS * 8, model.evaluation
    print(f"{found.rows:,} rows, {size / 1e9} GB as float64, on {WORKERS * WORKER_BYTES / 1e9} GB.")
    print(f"Workers lost: {lost}. Peak MB: client {int(megabytes())}, workers {peaks}.")
    print(found.forest, *(notice.message for notice in found.warnings), found.basis, sep="\n")
    print(
        f"Seconds: {sum(stages.values()):.0f};",
        ", ".join(f"{k} {v:.0f}" for k, v in stages.items()),
    )
    fresh = pl.concat([_labelled_rows(FILES, False), _labelled_rows(FILES + 1, True)])
    tested = ginigrove.evaluate(fresh, model=model, prevalence=1 / FILES).metrics["f1"].value
    print(f"F1: reported {found.metrics['f1'].value:.4f}, on fresh rows {tested:.4f}.")


def large(_: Path) -> None:
    """Each step has its own process, so that the client's peak memory is its own."""
    with tempfile.TemporaryDirectory() as scratch:
        for step in (_write_sorted_table, _train_large):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(step, Path(scratch)).result()


def main() -> None:
    parts = {part.__name__: part for part in (large, accuracy, overhead)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.only:
        parts[name](given.folder)


if __name__ == "__main__":
    main()
