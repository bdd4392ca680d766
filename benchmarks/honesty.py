"""Check that the figures `ginigrove.train` reports hold on new rows.

    python benchmarks/honesty.py [bank_marketing.parquet] [--runs 1000]

The simulations are seeded, so load does not change the result. The table, if given, checks
calibration; its last column is the target. Exits with status 1 if a target is missed. The targets
are for 1,000 runs, and fewer can miss them by chance.

"Spread over its standard error" divides the standard deviation of a figure's error by the one that
independent rows would give. It is what the widening of out-of-bag intervals has to cover.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.model_selection import train_test_split

import ginigrove
from ginigrove.evaluation.intervals import SHARED_ROWS_WIDENING, Z

ROWS, FRESH_ROWS, COLUMNS = 1_000, 100_000, 4
FLOOR, FLAT_PRECISION = 0.8, 0.79


class Figure(NamedTuple):
    name: str
    value: float
    error: float | None = None
    target: tuple[float, float] | None = None


def mean_of(name: str, values: np.ndarray, target: tuple[float, float] | None = None) -> Figure:
    return Figure(name, values.mean(), values.std() / np.sqrt(len(values)), target)


def population(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, np.ndarray]:
    """About 10% positive. Two columns add, and two interact.

    Values are rounded to halves, so fresh rows repeat and each distinct one is predicted once.
    """
    x = np.round(2 * random.normal(size=(COLUMNS, rows))) / 2
    log_odds = -3.6 + 1.6 * x[0] + x[1] + x[2] * x[3]
    return pl.DataFrame(x.T), random.random(rows) < expit(log_odds)


def on_every_core(run: Callable[[int], Any], runs: int) -> list[Any]:
    with ProcessPoolExecutor(None, get_context("spawn"), warnings.simplefilter, ["ignore"]) as pool:
        return list(pool.map(run, range(runs), chunksize=10))


def one_run(seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    features, labels = population(random, ROWS)
    model = ginigrove.train(features.with_columns(y=labels), "y", seed=seed, threads=1)
    fresh, truth = population(random, FRESH_ROWS)
    _, firsts, kinds = np.unique(fresh.hash_rows(), return_index=True, return_inverse=True)
    scores = model.forest.predict_proba(fresh[firsts])[kinds, 1]

    def on_fresh_rows(decided: ginigrove.Model) -> ginigrove.metrics.ConfusionMatrix:
        return ginigrove.metrics.ConfusionMatrix.from_labels(truth, scores >= decided.raw_threshold)

    reported, real = model.evaluation.metrics, on_fresh_rows(model)
    true = {name: getattr(real, name) for name in ("f1", "precision", "recall")}
    true["roc_auc"] = ginigrove.metrics.roc_auc_score(truth, scores)
    true["average_precision"] = ginigrove.metrics.average_precision_score(truth, scores)
    run = {
        "share": truth.mean(),
        "f1": real.f1,
        "face error": reported["f1"].face_value - real.f1,
        "sure recall": on_fresh_rows(model.decide(f"recall>={FLOOR}")).recall,
        "face recall": on_fresh_rows(model.decide(f"recall>={FLOOR}", confidence=None)).recall,
    }
    for name, value in true.items():
        run[f"{name} error"] = reported[name].value - value
        run[f"{name} covered"] = reported[name].low <= value <= reported[name].high
        run[f"{name} width"] = reported[name].high - reported[name].low
    return run


def estimates(runs: int) -> Iterator[Figure]:
    table = pl.DataFrame(on_every_core(one_run, runs))
    found = {column.name: column.to_numpy() for column in table}
    yield mean_of("share of positives", found["share"])
    yield mean_of("true F1", found["f1"])
    yield mean_of("F1 at face value, less the truth", found["face error"])
    yield mean_of("f1 as reported, less the truth", found["f1 error"], (-0.01, 0.01))
    yield mean_of("  its interval covers the truth", found["f1 covered"], (0.92, 0.99))
    for name in ("precision", "recall", "roc_auc", "average_precision"):
        yield mean_of(f"{name} as reported, less the truth", found[f"{name} error"])
        yield mean_of("  its interval covers the truth", found[f"{name} covered"])
    for name in ("f1", "precision", "recall", "roc_auc", "average_precision"):
        independent = found[f"{name} width"] / (2 * Z * SHARED_ROWS_WIDENING)
        ratio = found[f"{name} error"].std() / np.sqrt(np.mean(independent**2))
        yield Figure(f"{name}: spread over its standard error", ratio, ratio / np.sqrt(2 * runs))
    yield mean_of(f"recall>={FLOOR} holds", found["sure recall"] >= FLOOR, (0.92, 1))
    yield mean_of("  mean recall", found["sure recall"], (FLOOR, 0.92))
    yield mean_of("  holds, with the confidence off", found["face recall"] >= FLOOR)


def is_certified(seed: int) -> bool:
    """Labels that ignore the columns give every cut the same true precision."""
    random = np.random.default_rng([seed, 1])
    labels = random.random(ROWS) < FLAT_PRECISION
    table = population(random, ROWS)[0].with_columns(y=labels)
    model = ginigrove.train(table, "y", goal=f"precision>={FLOOR}", seed=seed, threads=1)
    return model.evaluation.floor.supported


def false_certificates(runs: int) -> Iterator[Figure]:
    certified = np.array(on_every_core(is_certified, runs))
    yield mean_of(f"precision>={FLOOR} certified at {FLAT_PRECISION}", certified, (0, 0.07))


def calibration(path: str) -> Iterator[Figure]:
    table = pl.read_parquet(path)
    target = table.columns[-1]
    learned, tested = train_test_split(np.arange(len(table)), test_size=0.25, random_state=0)
    for bagging in ("uniform", "stratified", "balanced"):
        model = ginigrove.train(table[learned], target, bagging=bagging)
        rate = (table[tested][target] == model.positive).mean()
        gap = model.predict(table[tested])["probability"].mean() - rate
        yield Figure(f"mean probability less {rate:.4f}, {bagging}", gap, target=(-0.01, 0.01))


def report(figure: Figure) -> bool:
    line = f"{figure.name:<52}{figure.value:8.4f}"
    line += " " * 10 if figure.error is None else f" +- {figure.error:.4f}"
    met = True
    if figure.target is not None:
        low, high = figure.target
        met = low <= figure.value <= high
        line += f"   target {low:g} to {high:g}: {'met' if met else 'missed'}"
    print(line.rstrip(), flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", help="a Parquet file for the calibration check")
    parser.add_argument("--runs", type=int, default=1_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ginigrove.DataWarning)
    print(f"{options.runs:,} runs of {ROWS:,} rows; +- is one standard error", flush=True)
    checks = [check(options.runs) for check in (estimates, false_certificates)]
    if options.table:
        checks.append(calibration(options.table))
    met = [report(figure) for check in checks for figure in check]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
