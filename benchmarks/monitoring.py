"""How often `monitor` raises a false alarm, and how often it names a column that has shifted.

    python benchmarks/monitoring.py [--data FOLDER] [--tables NAME ...] [--splits 3] [--runs 200]

Everything is seeded. A real table is split at random: up to 5,000 rows train a model, and unshifted
tables are cut from the others. The simulation needs no forest, as it runs only the test of columns.
"""

import argparse
import itertools
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from datasets import DEFAULT_FOLDER, list_tables, read_frame

import ginigrove
from ginigrove.tables.columns.drift import count_in_bins, profile_of
from ginigrove.tables.columns.schema import Column
from ginigrove.workflow.monitor.checking import COLUMN_ALPHA
from ginigrove.workflow.monitor.columns import Reference

TRAINING_ROWS, SIZES, TABLES_A_SIZE = 5_000, (50, 500, 20_000), 3
SHAPES = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(0, 1.5, n),
    "mostly 0": lambda random, n: random.lognormal(size=n) * (random.random(n) < 0.1),
    "counts": lambda random, n: random.poisson(2, n) * 1.0,
    "rare 1": lambda random, n: (random.random(n) < 0.01) * 1.0,
    "gaps": lambda random, n: np.where(random.random(n) < 0.3, np.nan, random.gamma(2, size=n)),
}


def real_table(frame: pl.DataFrame, splits: int) -> Counter:
    found, target = Counter(), frame.columns[-1]
    for seed in range(splits):
        rows, size = frame.sample(fraction=1, shuffle=True, seed=seed), len(frame) // 2
        trained, later = rows[: min(size, TRAINING_ROWS)], rows[min(size, TRAINING_ROWS) :]
        model = ginigrove.train(trained, target, trees=100, seed=seed)
        for size in {min(size, len(later)) for size in SIZES}:
            for table in itertools.islice(later.iter_slices(size), TABLES_A_SIZE):
                result = model.monitor(table.drop(target))
                found.update(tables=1, alarms=result.alarm, by_column=bool(result.shifted))
                found.update(alarms_with_labels=model.monitor(table).alarm)
        later, random = later.head(2_000).drop(target), np.random.default_rng(seed)
        used = [entry["column"] for entry in model.importance]
        # A column of zeros is the same when scaled, and one that is nearly so shows it in few rows.
        numbers = [n for n in used if later[n].dtype.is_numeric() and (later[n] != 0).sum() >= 100]
        filled = [name for name in used if later[name].count() >= len(later) / 2]
        kept = [pl.when(pl.Series(random.random(len(later))) >= 0.15).then(n) for n in filled]
        changes = {"scaled": (numbers, [pl.col(numbers) * 1.5]), "lost": (filled, kept)}
        for kind, (names, columns) in changes.items():
            named = model.monitor(later.with_columns(columns)).shifted
            found.update({kind: len(names), f"{kind} named": len({*names} & {*named})})
    return found


def is_named(trained: np.ndarray, later: np.ndarray, width: int) -> bool:
    profile = profile_of(pl.Series(trained))
    reference = Reference.of(Column("x", "number", profile=profile), len(trained), 1, None, None)
    counts = np.append(count_in_bins(profile.cuts, pl.Series(later)), 0)
    return reference.compare(counts / len(later), len(later), COLUMN_ALPHA / width).shifted


def simulate(runs: int) -> None:
    random, shapes = np.random.default_rng(0), list(SHAPES.values())
    print("Share of unshifted tables in which a column is named, by the number of columns")
    for trained, later in itertools.product((50, 500, 5_000), (20, 300, 10_000)):
        alarms = {}
        for width in (1, 6, 60):
            alarms[width] = np.mean([
                any(
                    is_named(draw(random, trained), draw(random, later), width)
                    for draw in random.choice(shapes, width)
                )
                for _ in range(runs)
            ])  # fmt: skip
        shown = "  ".join(f"{width}: {share:.1%}" for width, share in alarms.items())
        print(f"  {trained:>5,} training rows, {later:>6,} later  {shown}", flush=True)
    print("Share of shifted columns that are named, among 20, after training on 5,000 rows")
    for name, draw in SHAPES.items():
        found = defaultdict(float)
        for later, _ in itertools.product((100, 500, 2_000), range(runs)):
            trained, values = draw(random, 5_000), draw(random, later)
            lost = np.where(random.random(later) < 0.15, np.nan, values)
            for kind, changed in {"scaled": values * 1.5, "lost": lost}.items():
                found[kind, later] += is_named(trained, changed, 20) / runs
        shown = "  ".join(f"{k} {n:,}: {share:.0%}" for (k, n), share in sorted(found.items()))
        print(f"  {name:<9}{shown}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--runs", type=int, default=200)
    arguments, total = parser.parse_args(), Counter()
    warnings.simplefilter("ignore", ginigrove.DataWarning)
    for file in list_tables(arguments.data, arguments.tables) if arguments.splits else ():
        total.update(found := real_table(read_frame(file), arguments.splits))
        print(f"{file.stem:<20}{dict(found)}", flush=True)
    print(f"{'all':<20}{dict(total)}")
    if arguments.runs:
        simulate(arguments.runs)


if __name__ == "__main__":
    main()
