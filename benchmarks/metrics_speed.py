"""Time F1, ROC AUC and a whole evaluation beside scikit-learn and rapidstats.

    python benchmarks/metrics_speed.py [--rows 10000000] [--repeats 3] [--positives 0.1]

Exits with status 1 if an answer differs from scikit-learn's or a speed target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import metrics as sklearn_metrics

from ginigrove import evaluate, metrics

try:
    from rapidstats import metrics as rapidstats
except ImportError:
    rapidstats = None

TARGET_SPEEDUP = 15


class Timing(NamedTuple):
    seconds: float
    answer: float


def best_of(repeats: int, call: Callable[[], float]) -> Timing:
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = call()
        timings.append(Timing(time.perf_counter() - start, answer))
    return min(timings)


def report(name: str, ours: Timing, peer: str, theirs: Timing, target: float) -> bool:
    speedup, agree = theirs.seconds / ours.seconds, abs(ours.answer - theirs.answer) < 1e-9
    verdict = "answers differ" if not agree else "met" if speedup >= target else "missed"
    print(
        f"{name:<9}{ours.seconds:8.3f} s   {peer:<17}{theirs.seconds:8.3f} s "
        f"{speedup:6.1f}x   target {target:g}x: {verdict}"
    )
    return verdict == "met"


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

    def timed(call: Callable[[], float]) -> Timing:
        return best_of(options.repeats, call)

    print(f"{options.rows:,} rows, {options.positives:.0%} positive, best of {options.repeats}")
    f1 = timed(lambda: metrics.f1_score(truth, predicted))
    auc = timed(lambda: metrics.roc_auc_score(truth, scores))
    whole = timed(lambda: evaluate(truth, scores=scores).metrics["roc_auc"].value)
    their_f1 = timed(lambda: sklearn_metrics.f1_score(truth, predicted))
    their_auc = timed(lambda: sklearn_metrics.roc_auc_score(truth, scores))
    contests = [
        ("F1", f1, "scikit-learn", their_f1, TARGET_SPEEDUP),
        ("ROC AUC", auc, "scikit-learn", their_auc, TARGET_SPEEDUP),
        ("evaluate", whole, "scikit-learn AUC", their_auc, 1),
    ]
    if rapidstats is None:
        print("rapidstats is not installed, so it is left out.")
    else:
        rapid_f1 = timed(lambda: rapidstats.confusion_matrix(truth, predicted).fbeta)
        rapid_auc = timed(lambda: rapidstats.roc_auc(truth, scores))
        contests += [
            ("F1", f1, "rapidstats", rapid_f1, 1),
            ("ROC AUC", auc, "rapidstats", rapid_auc, 1),
        ]
    met = [report(*contest) for contest in contests]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
