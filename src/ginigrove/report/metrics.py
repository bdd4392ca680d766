"""What each metric is called, what it means, and how its value is written."""

import math
import re
from typing import NamedTuple

from ginigrove.evaluation.results import Estimate
from ginigrove.report.blocks import Cell
from ginigrove.report.words import number, percent


class Metric(NamedTuple):
    name: str
    meaning: str = ""
    is_share: bool = False


_METRICS = {
    "recall": Metric("Recall", "Share of real cases that are flagged", True),
    "precision": Metric("Precision", "Share of flags that are real", True),
    "f1": Metric("F1", "Recall and precision in one score", True),
    "specificity": Metric("Specificity", "Share of the other rows that are not flagged", True),
    "npv": Metric("NPV", "Share of unflagged rows that are no real case", True),
    "accuracy": Metric("Accuracy", "Share of all rows that it gets right", True),
    "flagged": Metric("Share flagged", "Share of all rows that are flagged", True),
    "balanced_accuracy": Metric("Balanced accuracy", "Accuracy with classes of one size", True),
    "cost": Metric("Cost per row", "What the mistakes cost, spread over all rows"),
    "mcc": Metric("MCC", "Correlation with the truth; 0 is chance, 1 perfect"),
    "kappa": Metric("Kappa", "Agreement with the truth; 0 is chance, 1 perfect"),
    "roc_auc": Metric("ROC AUC", "How often a real case outscores another row; 0.5 is chance"),
    "average_precision": Metric("Average precision", "Precision, averaged over thresholds", True),
    "positive_likelihood_ratio": Metric("LR+", "What a flag multiplies a real case's odds by"),
    "negative_likelihood_ratio": Metric("LR-", "What no flag multiplies them by; 0 is perfect"),
    "diagnostic_odds_ratio": Metric("Diagnostic odds ratio", "LR+ over LR-; 1 is chance"),
    "youden": Metric("Youden's J", "Recall plus specificity, less 1; 0 is chance"),
    "ks": Metric("KS", "The widest gap between the two kinds of row at any threshold"),
    "brier": Metric("Brier score", "Mean squared error of the probabilities; 0 is perfect"),
    "calibration_slope": Metric("Calibration slope", "Below 1, the probabilities are too extreme"),
    "calibration_intercept": Metric("Calibration intercept", "Below 0, they are too high"),
    "positive_rate": Metric("Positive rate", "Share of rows that are real cases", True),
    "calibration": Metric("Calibration", "The outcome less the probability", True),
}
# The meanings that differ where no class is the positive one.
_OF_CLASSES = {
    "recall": "Share of a class found, on average",
    "precision": "Share of its calls that are right",
    "roc_auc": "How often a class's row outscores another row; 0.5 is chance",
}


def metric(key: str, *, of_classes: bool = False) -> Metric:
    """Describe a metric. One that is not listed here is a plain number, named after its key."""
    if key not in _METRICS and re.fullmatch(r"f\d.*", key):
        return Metric(key.capitalize(), f"Like F1, with recall weighted {key[1:]} to 1", True)
    known = _METRICS.get(key, Metric(key.replace("_", " ").capitalize()))
    return known._replace(meaning=_OF_CLASSES.get(key, known.meaning)) if of_classes else known


def measure(value: float, key: str) -> str:
    """Write a value of a metric."""
    if key == "calibration":
        return gap(value, key)
    return percent(value) if metric(key).is_share else number(value)


def gap(value: float, key: str) -> str:
    """Write a difference between two values of a metric, with shares in percentage points."""
    is_share = metric(key).is_share
    size, decimals = (100 * value, 1) if is_share else (value, 3)
    if size and not round(size, decimals):
        # A difference keeps its first digit, so that its sign can be believed.
        return f"{size:+.1g}"
    return f"{size:+z.1f}" if is_share and not math.isnan(size) else number(size, "+")


def figure(estimate: Estimate, key: str) -> Cell:
    """Write an estimate of a metric, with its interval."""
    value, low, high = (measure(own, key) for own in (estimate.value, estimate.low, estimate.high))
    return Cell(value) if math.isnan(estimate.value) else Cell(value, f"{low} to {high}")
