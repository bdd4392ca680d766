"""Time reasons beside shap, or beside another source tree of ginigrove.

    python benchmarks/reasons_speed.py bank_marketing.parquet [--threads 2]
    python benchmarks/reasons_speed.py adult.parquet diabetes130.parquet --beside ../release/src

A table's last column is the class.

Beside shap, both explain the same full-depth forest, and the importances are timed beside the fit.
shap cannot read category splits, so text columns are numbered first. It uses one thread.

Beside another source tree, that tree trains a default model. Each tree then loads the model's file
in a process of its own, and they take turns to give three reasons for one record and for a batch.

Exits with status 1 if the values differ or a speed target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import as_numbers, read_frame
from timing import medians, print_header, print_row, wake_cores

OWN_SOURCE = Path(__file__).resolve().parents[1] / "src"
TARGET_OVER_SHAP = 10
TARGET_FOR_RECORD = 8
TARGET_FOR_BATCH = 1.5
TOLERANCE = 1e-6
REPEATS = 3
RECORDS = 7  # in each turn


class Turn(NamedTuple):
    """The milliseconds that a row took, and the answers."""

    elapsed: float
    processor: float
    answers: list[dict[str, Any]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--beside", type=Path, help="the folder that holds another ginigrove")
    parser.add_argument("--models", type=Path, help="a folder that keeps its models between runs")
    parser.add_argument("--trees", type=int, default=100, help="of the forest that shap explains")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rows", type=int, default=512, help="rows that ginigrove explains")
    parser.add_argument("--shap-rows", type=int, default=32, help="the first of them, for shap")
    options = parser.parse_args()
    if options.beside is None:
        met = [beside_shap(table, options) for table in options.tables]
        return 0 if all(met) else 1
    if not (options.beside / "ginigrove").is_dir():
        parser.error(f"{options.beside} holds no ginigrove folder.")
    os.environ["LOKY_MAX_CPU_COUNT"] = str(options.threads)  # A loaded model asks joblib for cores.
    names = ["Table", "Work", "Other", "This", "Times as fast", "By processor time", "Target"]
    print_header(f"Milliseconds a row with reasons=3, on {options.threads} threads", names)
    with (
        tempfile.TemporaryDirectory() as folder,
        process_for(options.beside) as other,
        process_for(OWN_SOURCE) as own,
    ):
        models = options.models or Path(folder)
        met = [beside_source(table, models, options.rows, other, own) for table in options.tables]
    return 0 if all(met) else 1


def process_for(source: Path) -> ProcessPoolExecutor:
    """Start a process that imports ginigrove from `source`."""
    return ProcessPoolExecutor(1, get_context("spawn"), import_from, (source.resolve(),))


def import_from(source: Path) -> None:
    sys.path.insert(0, str(source))
    import ginigrove

    assert Path(ginigrove.__file__).is_relative_to(source)
    warnings.simplefilter("ignore")  # The rows are training rows, which draws a warning.


def beside_source(
    table: Path, models: Path, n_rows: int, other: ProcessPoolExecutor, own: ProcessPoolExecutor
) -> bool:
    """Print the medians for one table, and return whether the reasons agree and are quick."""
    model, verdicts = models / f"{table.stem}.grove", []
    if not model.exists():
        other.submit(train_model, table, model).result()
    for work, size, target in (
        ("one record", 1, TARGET_FOR_RECORD),
        (f"{n_rows} rows", n_rows, TARGET_FOR_BATCH),
    ):
        turns = [
            [process.submit(take_turn, table, model, size).result() for process in (other, own)]
            for _ in range(REPEATS)
        ]
        theirs, ours = np.median([[turn[:2] for turn in pair] for pair in turns], axis=0)
        speedup, by_processor = theirs / ours
        verdicts.append("met" if speedup >= target else "missed")
        if any(first.answers != second.answers for first, second in turns):
            verdicts[-1] = "the reasons differ"
        figures = [f"{figure:.2f}" for figure in (theirs[0], ours[0], speedup, by_processor)]
        print_row([table.stem, work, *figures, f"{target}: {verdicts[-1]}"])
    return set(verdicts) == {"met"}


def train_model(table: Path, model: Path) -> None:
    import ginigrove

    frame = read_frame(table)
    ginigrove.train(frame, frame.columns[-1]).save(model)


@cache
def warm_model(table: Path, file: Path) -> tuple[Any, Any]:
    """Return the loaded model, which has given reasons once, and the table's shuffled rows."""
    import ginigrove

    model, frame = ginigrove.load(file), read_frame(table).sample(fraction=1, shuffle=True, seed=0)
    frame = frame.drop(frame.columns[-1])
    model.predict(frame.head(2), reasons=3)
    return model, frame


def take_turn(table: Path, file: Path, n_rows: int) -> Turn:
    """Time one batch of `n_rows`, or take the median of a few lone records if that is 1."""
    model, frame = warm_model(table, file)
    times, answers = [], []
    wake_cores()
    for data in frame.head(RECORDS).to_dicts() if n_rows == 1 else [frame.head(n_rows)]:
        start, processor_start = time.perf_counter(), time.process_time()
        added = model.predict(data, reasons=3)
        times.append((time.perf_counter() - start, time.process_time() - processor_start))
        answers += [added] if n_rows == 1 else added.to_dicts()
    elapsed, processor = (statistics.median(own) * 1e3 / n_rows for own in zip(*times, strict=True))
    reasons = [{key: row[key] for key in row if key.startswith("reason_")} for row in answers]
    return Turn(elapsed, processor, reasons)


def beside_shap(table: Path, options: argparse.Namespace) -> bool:
    """Print the times for one table, and return whether the values agree and are quick."""
    # These imports are late, so that the processes above can choose their own source trees.
    import shap

    from ginigrove import RandomForestClassifier
    from ginigrove.forest.explain.permutation import unbiased_importances
    from ginigrove.forest.explain.sample import out_of_bag_sample
    from ginigrove.forest.explain.shapley import base_values, shapley_values
    from ginigrove.forest.matrix import Matrix

    X, y = as_numbers(read_frame(table).sample(fraction=1, shuffle=True, seed=0))
    forest = RandomForestClassifier(options.trees, n_jobs=options.threads, random_state=0)
    origins, matrix = np.arange(X.shape[1], dtype=np.int32), Matrix(X, np.zeros(X.shape[1], int))

    def weigh_columns() -> Any:
        sample = out_of_bag_sample(matrix, y, None, in_bag, 0)
        return unbiased_importances(trees, sample, origins, 0, options.threads)

    fitted = forest.fit(X, y)._forest
    trees, in_bag = fitted.trees, fitted.redraw_bags(len(y))
    weigh_columns()  # so that compiling is not timed
    works = {"fit": lambda: forest.fit(X, y), "importances": weigh_columns}
    fitting, weighing = medians(works, REPEATS).values()
    print(f"{table.stem}: {len(y):,} rows, {options.trees} trees, {options.threads} threads")
    print(f"fit {fitting:.3f} s; importances {weighing:.3f} s, {weighing / fitting:.0%} of the fit")

    rows, few = X[: options.rows], X[: min(options.rows, options.shap_rows)]
    peer = shap.TreeExplainer(forest.to_sklearn())
    works = {
        "ginigrove": lambda: shapley_values(
            trees,
            matrix._replace(cells=rows),
            origins,
            np.ones(len(rows), np.int32),
            forest.n_classes_,
            options.threads,
        ),
        "shap": lambda: peer.shap_values(few, check_additivity=False),
    }
    values, expected = (work() for work in works.values())
    base = base_values(trees, forest.n_classes_)[1]
    ours, theirs = medians(works, REPEATS).values()
    ours, theirs = ours / len(rows), theirs / len(few)
    difference = np.abs(values[: len(few)] - expected[..., 1]).max()
    remainder = np.abs(values.sum(axis=1) + base - forest.predict_proba(rows)[:, 1]).max()
    met = theirs / ours >= TARGET_OVER_SHAP and max(difference, remainder) < TOLERANCE
    print(f"TreeSHAP {ours * 1e3:.2f} ms a row; shap {shap.__version__} {theirs * 1e3:.2f} ms")
    print(f"largest difference from shap {difference:.1e}; from the probability {remainder:.1e}")
    print(f"{theirs / ours:.1f}x, target {TARGET_OVER_SHAP}x: {'met' if met else 'missed'}")
    return bool(met)


if __name__ == "__main__":
    sys.exit(main())
