"""Time TreeSHAP beside shap on the same full-depth forest, and the importances beside the fit.

    python benchmarks/reasons_speed.py bank_marketing.parquet [--threads 2]

The table's last column is the class.
shap cannot read category splits, so text columns are numbered first. It uses one thread.
Exits with status 1 if the values differ from shap's or a speed target is missed.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import shap
from datasets import as_numbers, read_frame
from timing import medians

from ginigrove import RandomForestClassifier
from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.explain.sample import out_of_bag_sample
from ginigrove.forest.explain.shapley import base_values, shapley_values
from ginigrove.forest.matrix import Matrix

TARGET_SPEEDUP = 10
TOLERANCE = 1e-6
REPEATS = 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rows", type=int, default=512, help="rows that ginigrove explains")
    parser.add_argument("--shap-rows", type=int, default=32, help="the first of them, for shap")
    options = parser.parse_args()
    X, y = as_numbers(read_frame(options.table).sample(fraction=1, shuffle=True, seed=0))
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
    print(
        f"{options.table.stem}: {len(y):,} rows, {options.trees} trees, {options.threads} threads"
    )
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
    met = theirs / ours >= TARGET_SPEEDUP and max(difference, remainder) < TOLERANCE
    print(f"TreeSHAP {ours * 1e3:.2f} ms a row; shap {shap.__version__} {theirs * 1e3:.2f} ms")
    print(f"largest difference from shap {difference:.1e}; from the probability {remainder:.1e}")
    print(f"{theirs / ours:.1f}x, target {TARGET_SPEEDUP}x: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
