"""Simulate recalibration, --max-columns and the figures of --by, and set each beside the truth.

    python benchmarks/review.py recalibration|columns|levels [--runs N]

The truth is what the saved model does on 50,000 new rows. "Covers" is the share of runs whose 95%
interval holds it, and ± is one standard error.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from timing import print_header, print_row

import ginigrove

NEW_ROWS = 50_000


def draw(random: np.random.Generator, rows: int, columns: int, base: float, strength=1.0):
    """Return a table whose first four columns bear on the class, and each row's true risk."""
    x = random.normal(size=(rows, columns))
    risk = expit(base + strength * (x[:, 0] + 0.8 * x[:, 1] + 0.6 * x[:, 2] + 0.4 * x[:, 3]))
    return pl.DataFrame(x).with_columns(y=random.random(rows) < risk), risk


def mean_and_error(values) -> str:
    return f"{np.mean(values):+.3f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}"


def covers(estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def recalibration(runs: int) -> None:
    names = ["precision", "recall", "f1", "brier", "roc_auc", "cost"]
    titles = ["Method", "Goal", "Mean probability / truth", "Within a tenth"]
    print_header("At three times the base rate", [*titles, *(f"Covers {n}" for n in names)])
    goals, found = ["f1", "cost:fp=10,fn=amount"], defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        random = np.random.default_rng(run)

        def priced(rows: int, base: float, random=random) -> pl.DataFrame:
            return draw(random, rows, 6, base)[0].with_columns(amount=random.gamma(4, 12, rows))

        # The shares of positives are 5% and 15%.
        model = ginigrove.train(priced(4_000, -3.83), "y", drop="amount", seed=run)
        fresh, new = priced(2_000, -2.37), priced(NEW_ROWS, -2.37)
        for method, goal in ((m, g) for m in ("intercept", "slope") for g in goals):
            decided = model.decide(goal, data=fresh, recalibrate=method)
            own, truth = found[method, goal], ginigrove.evaluate(new, model=decided).metrics
            own["ratio"].append(decided.predict(new)["probability"].mean() / new["y"].mean())
            for name in truth.keys() & names:
                own[name].append(covers(decided.evaluation.metrics[name], truth[name].value))
    for key, own in found.items():
        near = f"{np.mean(np.abs(np.array(own['ratio']) - 1) < 0.1):.1%}"
        coverage = (f"{np.mean(own[name]):.1%}" if own[name] else "" for name in names)
        print_row([*key, mean_and_error(own["ratio"])[1:], near, *coverage])


def columns(runs: int) -> None:
    titles = ["Rows", "Columns", "Signal", "Learner", "True AUC", "Reported less true", "Covers"]
    print_header("--max-columns 5", titles)
    for rows, width, strength in ((200, 400, 0), (400, 40, 1)):
        for learner in ("forest", "logistic"):
            truths, gaps, covered = [], [], []
            for run in range(runs):
                random = np.random.default_rng(run)
                table, new = (draw(random, n, width, -0.8, strength)[0] for n in (rows, NEW_ROWS))
                model = ginigrove.train(table, "y", learner=learner, max_columns=5, threads=1)
                truths.append(roc_auc_score(new["y"], model.predict(new)["probability"]))
                reported = model.evaluation.metrics["roc_auc"]
                gaps.append(reported.value - truths[-1])
                covered.append(covers(reported, truths[-1]))
            figures = f"{np.mean(truths):.3f}", mean_and_error(gaps), f"{np.mean(covered):.1%}"
            print_row([rows, width, "yes" if strength else "no", learner, *figures])


def levels(runs: int) -> None:
    print_header("A level beside one of 2,000 rows", ["Rows", "Covers ROC AUC", "Covers ratio"])

    def scored(random: np.random.Generator, rows: int, shift: float):
        scores = random.normal(shift, 1.5, rows)
        return random.random(rows) < expit(scores - 2), scores

    random = np.random.default_rng(0)
    (truth, scores), (_, usual) = (scored(random, 2_000_000, shift) for shift in (0.5, 0))
    true = {"roc_auc": roc_auc_score(truth, scores)}
    true["flag_ratio"] = np.mean(scores >= 1.5) / np.mean(usual >= 1.5)
    for rows in (30, 100, 1_000):
        covered = defaultdict(list)
        for _ in range(runs):
            truth, scores = np.hstack([scored(random, 2_000, 0), scored(random, rows, 0.5)])
            by = {"level": np.repeat(["a", "b"], [2_000, rows])}
            found = ginigrove.evaluate(truth > 0, scores=scores, threshold=1.5, by=by).by["level"]
            for name, own in true.items():
                if not np.isnan((estimate := found.levels[1].metrics[name]).value):
                    covered[name].append(covers(estimate, own))
        print_row([rows, *(f"{np.mean(covered[name]):.1%}" for name in true)])
    named = 0
    for run in range(runs // 5):
        table = draw(random, 500, 20, -1)[0].with_columns(level=random.integers(0, 3, 500))
        model = ginigrove.train(table, "y", by="level", trees=20, tune=False, seed=run)
        named += bool(model.evaluation.proxies["level"].columns)
    print(f"\nOf 20 unrelated columns, one was named as a proxy in {named} of {runs // 5} runs.")


def main() -> None:
    studies = {"recalibration": 200, "columns": 40, "levels": 1_000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--runs", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[options.study](options.runs or studies[options.study])


if __name__ == "__main__":
    main()
