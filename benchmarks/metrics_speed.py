"""Time F1, ROC AUC and a whole evaluation beside scikit-learn and rapidstats.

    python benchmarks/metrics_speed.py [--rows 10000000] [--repeats 3] [--positives 0.1]

Exits with status 1 if an answer differs from scikit-learn's or a speed target is missed.
"""

import argparse
import sys

import numpy as np
from sklearn import metrics as sklearn_metrics
from timing import medians, print_header, print_row

from ginigrove import evaluate, metrics

try:
    from rapidstats import metrics as rapidstats
except ImportError:
    rapidstats = None

TARGET_SPEEDUP = 20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--positives", type=float, default=0.1, help="their share of the rows")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    truth = (random.random(options.rows) < options.positives).astype(np.int64)
    scores = 1 / (1 + np.exp(2.5 - 1.5 * truth - random.normal(size=options.rows)))
    predicted = (scores >= 0.3).astype(np.int64)

    calls = {
        "F1": lambda: metrics.f1_score(truth, predicted),
        "ROC AUC": lambda: metrics.roc_auc_score(truth, scores),
        "evaluate": lambda: evaluate(truth, scores=scores).metrics["roc_auc"].value,
        "scikit-learn's F1": lambda: sklearn_metrics.f1_score(truth, predicted),
        "scikit-learn's AUC": lambda: sklearn_metrics.roc_auc_score(truth, scores),
    }
    comparisons = [
        ("F1", "scikit-learn's F1", TARGET_SPEEDUP),
        ("ROC AUC", "scikit-learn's AUC", TARGET_SPEEDUP),
        ("evaluate", "scikit-learn's AUC", 1),
    ]
    if rapidstats is None:
        print("rapidstats is not installed, so it is left out.")
    else:
        calls["rapidstats' F1"] = lambda: rapidstats.confusion_matrix(truth, predicted).fbeta
        calls["rapidstats' AUC"] = lambda: rapidstats.roc_auc(truth, scores)
        comparisons += [("F1", "rapidstats' F1", 1), ("ROC AUC", "rapidstats' AUC", 1)]
    answers = {name: call() for name, call in calls.items()}
    seconds = medians(calls, options.repeats)

    title = f"{options.rows:,} rows, {options.positives:.0%} positive"
    print_header(title, ["Work", "seconds", "peer", "times as fast", "target"])
    verdicts = []
    for ours, peer, target in comparisons:
        speedup, agree = seconds[peer] / seconds[ours], abs(answers[ours] - answers[peer]) < 1e-9
        verdicts.append("answers differ" if not agree else "met" if speedup >= target else "missed")
        print_row(
            [ours, f"{seconds[ours]:.3f}", peer, f"{speedup:.1f}", f"{target}: {verdicts[-1]}"]
        )
    return 0 if set(verdicts) == {"met"} else 1


if __name__ == "__main__":
    sys.exit(main())
