"""Set each figure that `ginigrove.train` reports beside the truth on fresh rows.

    python benchmarks/honesty.py [--runs 40] [--designs NAME ...] [--learners NAME ...]

Every design is crossed with every learner and goal. Training has its default settings, but for the
options that the design's table calls for. Runs are seeded, so load does not change the result. The
exit status is 1 if a target is missed by more than two standard errors.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

import ginigrove
from ginigrove.learners import LEARNERS
from ginigrove.metrics import ConfusionMatrix, roc_auc_score

ROWS, FRESH_ROWS = 2_000, 10_000
FLOORS = {"recall": 0.8, "specificity": 0.9, "precision": 0.4}
# For each finding, the least and the most that its mean may be.
TARGETS = {
    "probability": (0.9, 1.1),
    "f1": (-np.inf, 0.02),
    "roc_auc": (-np.inf, 0.02),
    "floor": (0.9, np.inf),
}
Random = np.random.Generator


class Tables(NamedTuple):
    """A table to train on, and fresh rows. In both, `chance` is the true probability of `y`."""

    training: pl.DataFrame
    fresh: pl.DataFrame
    options: dict[str, Any]


def cases(random: Random, x: np.ndarray, shift: Any = 0.0) -> pl.DataFrame:
    """About 13% are positive. Two columns add, and two interact."""
    chance = expit(-2.9 + shift + 1.5 * x[:, 0] - x[:, 1] + 0.7 * x[:, 2] * x[:, 3])
    return pl.DataFrame(x.round(3)).with_columns(chance=chance, y=random.random(len(x)) < chance)


def independent(random: Random, rows: int, shift: Any = 0.0) -> pl.DataFrame:
    return cases(random, random.normal(size=(rows, 4)), shift)


def plain(random: Random) -> Tables:
    return Tables(independent(random, ROWS), independent(random, FRESH_ROWS), {})


def drift(random: Random) -> Tables:
    """The base rate trebles in the last quarter, and stays there."""
    day = np.sort(random.integers(0, 400, 2 * ROWS))
    table = independent(random, len(day), np.where(day >= 300, 0.8, -0.8)).with_columns(day=day)
    return Tables(table, independent(random, FRESH_ROWS, 0.8), {"time": "day"})


def late_labels(random: Random) -> Tables:
    """A case is reported within 60 days, and counts as negative until then."""
    day = np.sort(random.integers(0, 300, 2 * ROWS))
    has_arrived = day + random.uniform(0, 60, len(day)) <= day.max()
    table = independent(random, len(day)).with_columns(pl.col("y") & has_arrived, day=day)
    return Tables(table, independent(random, FRESH_ROWS), {"time": "day", "gap": 60})


def returning_customers(random: Random) -> Tables:
    """A customer has four rows on average, which share the class and three of five columns."""

    def visits(rows: int) -> pl.DataFrame:
        customers = independent(random, rows // 4).with_row_index("customer_id")
        table = customers[random.integers(len(customers), size=rows)]
        noisy = pl.col("column_0") + 0.5 * random.normal(size=rows)
        return table.with_columns(noisy, spent=random.lognormal(size=rows))

    return Tables(visits(ROWS), visits(FRESH_ROWS), {})


def recurring_events(random: Random) -> Tables:
    """Half of the rows are 25 events that recur in use too. Each row has its own id."""
    events = random.normal(size=(25, 4))

    def orders(rows: int) -> pl.DataFrame:
        x, recurs = random.normal(size=(rows, 4)), random.random(rows) < 0.5
        x[recurs] = events[random.integers(len(events), size=recurs.sum())]
        return cases(random, x).with_row_index("order_id")

    return Tables(orders(ROWS), orders(FRESH_ROWS), {})


def joins(random: Random) -> Tables:
    """A join has repeated the rows with their ids, and the positive ones more often."""
    table = independent(random, ROWS).with_row_index("case_id")
    repeats = 1 + random.poisson(np.where(table["y"], 2.0, 0.5))
    return Tables(table[np.repeat(np.arange(ROWS), repeats)], independent(random, FRESH_ROWS), {})


def weights(random: Random) -> Tables:
    """One negative row in five was kept, and has a weight of five."""
    table = independent(random, 3 * ROWS)
    table = table.filter(table["y"].to_numpy() | (random.random(len(table)) < 0.2))
    table = table.with_columns(weight=np.where(table["y"], 1.0, 5.0))
    return Tables(table, independent(random, FRESH_ROWS), {"weight": "weight"})


def text(random: Random) -> Tables:
    """A note has six of 300 words, ten of which raise the risk."""

    def notes(rows: int) -> pl.DataFrame:
        words = random.integers(300, size=(rows, 6))
        table = independent(random, rows, 2.0 * (words < 10).sum(axis=1) - 0.6)
        return table.with_columns(note=pl.Series([" ".join(f"w{n}" for n in w) for w in words]))

    return Tables(notes(ROWS), notes(FRESH_ROWS), {"text": "note"})


def very_rare(random: Random) -> Tables:
    """About 1% are positive, which is some 50 rows."""
    return Tables(independent(random, 5_000, -3.5), independent(random, 4 * FRESH_ROWS, -3.5), {})


DESIGNS: dict[str, Callable[[Random], Tables]] = {
    design.__name__: design
    for design in (
        *(plain, drift, late_labels, returning_customers, recurring_events),
        *(joins, weights, text, very_rare),
    )
}


def one_run(design: str, learner: str, seed: int) -> dict[str, float]:
    """Train once, and return how each reported figure stands to the truth."""
    training, fresh, options = DESIGNS[design](np.random.default_rng([seed, *design.encode()]))
    with warnings.catch_warnings(action="ignore", category=ginigrove.DataWarning):
        table = training.drop("chance")
        model = ginigrove.train(table, "y", learner=learner, seed=seed, threads=1, **options)
        floored = {name: model.decide(f"{name}:{floor}") for name, floor in FLOORS.items()}
        probability = model.predict(fresh)["probability"].to_numpy()
    # Each fresh row counts as both classes, by its true chance, which leaves less noise.
    chance = fresh["chance"].to_numpy()
    both = np.repeat([True, False], len(chance)), np.tile(probability, 2)
    shares = np.concatenate([chance, 1 - chance])

    def matrix(decided: ginigrove.Model) -> ConfusionMatrix:
        return ConfusionMatrix.from_labels(
            both[0], both[1] >= decided.threshold, sample_weight=shares
        )

    truth = {"f1": matrix(model).f1, "roc_auc": roc_auc_score(*both, sample_weight=shares)}
    reported = model.evaluation.metrics
    # A floor that the model says it cannot support breaks no promise.
    holds = [
        getattr(matrix(decided), name) >= FLOORS[name]
        for name, decided in floored.items()
        if decided.evaluation.floor.supported
    ]
    return {
        "probability": probability.mean() / chance.mean(),
        **{name: reported[name].value - value for name, value in truth.items()},
        "floor": np.mean(holds) if holds else np.nan,
        "covered": np.mean([reported[n].low <= x <= reported[n].high for n, x in truth.items()]),
    }


def summarise(runs: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """Return the mean of each finding, and its standard error."""
    found = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    found = {name: values[~np.isnan(values)] for name, values in found.items()}
    return {name: (x.mean(), x.std(ddof=1) / np.sqrt(len(x))) for name, x in found.items()}


def misses(summary: dict[str, tuple[float, float]], errors: float = 2) -> list[str]:
    """Name the findings that miss their targets by more than so many standard errors."""
    return [
        name
        for name, (least, most) in TARGETS.items()
        if not least - errors * summary[name][1]
        <= summary[name][0]
        <= most + errors * summary[name][1]
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--processes", type=int)
    options, n_missed = parser.parse_args(), 0
    print("| Design | Learner | Probability / rate | F1 | ROC AUC | Floors hold | Covered |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        for design, learner in product(options.designs, options.learners):
            jobs = [pool.submit(one_run, design, learner, seed) for seed in range(options.runs)]
            summary = summarise([job.result() for job in jobs])
            forms = ["{:.2f} ± {:.2f}", *["{:+.3f} ± {:.3f}"] * 2, *["{:.0%} ± {:.0%}"] * 2]
            cells = [form.format(*x) for form, x in zip(forms, summary.values(), strict=True)]
            missed = f" Missed: {', '.join(misses(summary))}" if misses(summary) else ""
            print(f"| {design} | {learner} | {' | '.join(cells)} |{missed}", flush=True)
            n_missed += bool(missed)
    return int(n_missed > 0)


if __name__ == "__main__":
    sys.exit(main())
