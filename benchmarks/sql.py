"""Check that exported SQL decides as `predict` does on real tables, and time each database.

    python benchmarks/sql.py [FOLDER] [--tables NAME...] [--learners NAME...]

It needs the packages of the tests, and PostgreSQL. A tenth of the new rows' cells are blanked, and
a twentieth of their levels are replaced by one that training never saw.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER, list_tables, read_frame
from timing import print_header, print_row

import ginigrove
from ginigrove.export.sql_members import count_splits
from ginigrove.learners import LEARNERS

sys.path.append(str(Path(__file__).parents[1]))
from tests.workflow import databases

TRAINING_ROWS, NEW_ROWS = 5_000, 500


def damaged(rows: pl.DataFrame) -> pl.DataFrame:
    random, columns = np.random.default_rng(0), []
    for cells in rows:
        chance = pl.Series(random.random(len(cells)))
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum) and cells.n_unique() < 50:
            cells = cells.cast(pl.String).set(chance > 0.95, "unseen")
        columns.append(cells.clone().scatter((chance < 0.1).arg_true(), None))
    return pl.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--learners", nargs="+", default=LEARNERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    titles = ["Table", "Learner", "Splits", "Decisions that differ", "Largest gap"]
    print_header("SQL against predict", [*titles, "SQLite, s", "DuckDB, s", "PostgreSQL, s"])
    with (
        tempfile.TemporaryDirectory() as folder,
        databases.postgresql(databases.postgresql_programs()) as in_postgresql,
    ):
        path = Path(folder, "model.sql")
        for file in list_tables(options.folder, options.tables):
            table = read_frame(file).sample(fraction=1, shuffle=True, seed=0)
            target = table.columns[-1]
            n_new = min(NEW_ROWS, len(table) // 4)
            new = damaged(table[:n_new].drop(target))
            for learner in options.learners:
                model = ginigrove.train(table[n_new:][:TRAINING_ROWS], target, learner=learner)
                start = [file.stem, learner, f"{count_splits(model._state.predictor.blend):,}"]
                try:
                    model.export(path)
                except ginigrove.InputError:
                    print_row([*start, "refused", "", "", "", ""])
                    continue
                expected, differ, gap, seconds = model.predict(new), 0, 0.0, []
                for run in (databases.in_sqlite, databases.in_duckdb, in_postgresql):
                    began, found = time.perf_counter(), run(path.read_text("utf-8"), new)
                    seconds.append(f"{time.perf_counter() - began:.1f}")
                    pairs = zip(found["prediction"], expected["prediction"], strict=True)
                    differ += sum(own != other for own, other in pairs)
                    for cells in expected.select(pl.col("^probability.*$")):
                        gap = max(gap, np.abs(np.array(found[cells.name], float) - cells).max())
                print_row([*start, str(differ), f"{gap:.0e}", *seconds])


if __name__ == "__main__":
    main()
