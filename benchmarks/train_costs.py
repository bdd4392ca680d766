"""One `train` in a process of its own, which imports only ginigrove. `learners.py costs` runs it.

    python benchmarks/train_costs.py LEARNER THREADS SEED TABLE [NEW_ROWS]

The class column is `y`. It prints the peak megabytes of the process, and the seconds of the clock
and of the processor. With new rows, it warms up first, and adds their accuracy and log loss.
"""

import sys
import time
import warnings

import numpy as np
import polars as pl
from process_memory import megabytes

import ginigrove


def main() -> None:
    learner, threads, seed, table, *new = sys.argv[1:]
    options = {"learner": learner, "threads": int(threads), "seed": int(seed)}
    warnings.simplefilter("ignore")
    if new:
        ginigrove.train(pl.read_parquet(table)[:300, -3:], "y", **options)
    clock, processor = time.perf_counter(), time.process_time()
    model = ginigrove.train(table, "y", **options)
    print(megabytes(), time.perf_counter() - clock, time.process_time() - processor)
    if new:
        rows = pl.read_parquet(new[0])
        shares = model.predict_proba(rows)
        is_true = rows["y"].to_numpy()[:, None] == np.array(model.classes)
        accuracy = (shares.argmax(axis=1) == is_true.argmax(axis=1)).mean()
        print(accuracy, -np.log(shares[is_true].clip(1e-15)).mean())


if __name__ == "__main__":
    main()
