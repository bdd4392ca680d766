"""An evaluation in plain words, for a reader who has never heard of F1."""

import math
from collections.abc import Callable, Iterable

from ginigrove.evaluation.results import (
    ClassFigures,
    Difference,
    Estimate,
    PairedComparison,
    Performance,
    WeightedCounts,
)
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted, quote, quote_some

_NAMES = {
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "npv": "NPV",
    "cost": "Cost per row",
    "flagged": "Share flagged",
    "youden": "Youden's J",
    "ks": "KS",
    "brier": "Brier score",
    "tp": "True positives",
    "fp": "False positives",
    "fn": "False negatives",
    "tn": "True negatives",
    "cost_flagging_none": "Cost of flagging none",
    "cost_flagging_all": "Cost of flagging all",
    "accuracy_of_kept": "Accuracy if kept",
}
_OF_TWO_CLASSES = {
    "recall": "Of the real cases, the share that is flagged",
    "precision": "Of the flagged rows, the share that is real",
    "f1": "Recall and precision in one score, high only if both are",
    "specificity": "Of the other rows, the share that is left alone",
    "npv": "Of the rows left alone, the share that is not a real case",
    "flagged": "Of all rows, the share that is flagged",
    "balanced_accuracy": "Accuracy if both kinds of row were equally common",
    "roc_auc": "How often a real case outscores another row; 0.5 is chance",
    "average_precision": "Precision, averaged over all thresholds",
}
_OF_CLASSES = {
    "recall": "Of a class's rows, the share that is recognised; mean of the classes",
    "precision": "Of the rows given a class, the share that is right; mean of the classes",
    "f1": "Recall and precision in one score; mean of the classes",
    "balanced_accuracy": "Accuracy if all classes were equally common",
    "roc_auc": "How often a class's row outscores another row; 0.5 is chance",
    "average_precision": "Precision over all thresholds; mean of the classes",
}
_OF_EITHER = {
    "accuracy": "Of all rows, the share that it gets right",
    "cost": "What the mistakes cost, spread over all rows",
    "mcc": "Correlation of the calls with the truth; 0 is chance, 1 perfect",
    "kappa": "Agreement with the truth; 0 is chance, 1 perfect",
}
# Beyond the figures that every summary has.
DIAGNOSTIC = {
    "positive_likelihood_ratio": "How many times a flag multiplies the odds of a real case",
    "negative_likelihood_ratio": "The same for a row left alone; the nearer 0, the better",
    "diagnostic_odds_ratio": "The first ratio over the second; 1 is chance",
    "youden": "Sensitivity plus specificity, less 1; 0 is chance",
    "ks": "The widest gap between the two kinds of row at any threshold",
    "brier": "Mean squared error of the probabilities; 0 is perfect",
    "calibration_slope": "1 is right; below it, the probabilities are too extreme",
    "calibration_intercept": "0 is right; below it, the probabilities are too high",
}
CLINICAL_NAMES = {
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Positive predictive value",
    "npv": "Negative predictive value",
}
_NOT_SHARES = ("cost", "mcc", "kappa", "roc_auc", "lift", *DIAGNOSTIC)
_MOST_MISTAKES = 8


def metric_name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def meaning(key: str, evaluation: Performance) -> str:
    own = _OF_CLASSES if evaluation.positive is None else _OF_TWO_CLASSES
    return (own | _OF_EITHER | DIAGNOSTIC).get(
        key, f"Like F1, with recall {key[1:]} times as important"
    )


def main_metrics(evaluation: Performance, *first: str) -> dict[str, Estimate]:
    """The metrics that are not diagnostic ones, with those named in `first` ahead."""
    keys = [key for key in (*first, *evaluation.metrics) if key not in DIAGNOSTIC]
    return {key: evaluation.metrics[key] for key in keys}


def diagnostic_metrics(evaluation: Performance) -> dict[str, Estimate]:
    return {key: evaluation.metrics[key] for key in DIAGNOSTIC if key in evaluation.metrics}


def tallies(evaluation: Performance) -> Performance | WeightedCounts:
    """What holds the `matrix` and `confusion` that the figures come from."""
    return evaluation.weighted or evaluation


def amount(value: float) -> str:
    """A count, a sum of weights or a cost. report.js spells them alike."""
    if math.isnan(value):
        return "undefined"
    return f"{value:.3g}" if abs(value) < 100 else f"{math.floor(value + 0.5):,}"


def span(total: Estimate) -> str:
    """The interval of a total, with no more digits than it can claim."""
    low, high = (float(f"{end:.4g}") for end in (total.low, total.high))
    return f"{amount(min(low, total.value))} to {amount(max(high, total.value))}"


def p_value(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    if math.isnan(share):
        return "undefined"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def number(value: float, sign: str = "") -> str:
    decimals = 3 if abs(value) < 100 else 1 if abs(value) < 1000 else 0
    return "undefined" if math.isnan(value) else f"{value:{sign}z,.{decimals}f}"


def measure(value: float, key: str) -> str:
    return number(value) if key in _NOT_SHARES else percent(value)


def gap(value: float, key: str) -> str:
    """A difference between two measures, with shares in percentage points."""
    if math.isnan(value):
        return "undefined"
    return number(value, "+") if key in _NOT_SHARES else f"{100 * value:+.1f}"


def gap_unit(key: str) -> str:
    return "" if key in _NOT_SHARES else ", in percentage points"


def other_label(evaluation: Performance) -> Label:
    return next(label for label in evaluation.labels if label != evaluation.positive)


def has_only_flags(evaluation: Performance) -> bool:
    """Whether only the flagged rows have labels, so that no count of missed cases is true."""
    return evaluation.confusion is not None and math.isnan(evaluation.metrics["accuracy"].value)


def headline(evaluation: Performance) -> str:
    rows = counted(evaluation.rows, "row")
    if (c := evaluation.confusion) is None:
        right = correct_rows(evaluation)
        return f"Of {rows} it gets {right:,} right and {evaluation.rows - right:,} wrong."
    tp, fp, fn = int(c.tp), int(c.fp), int(c.fn)
    if has_only_flags(evaluation):
        return f"Of {rows} that it flagged, {tp:,} {_are(tp)} real. What it missed is unknown."
    missed = f"{counted(fn, 'real case')} {_are(fn)} missed" if fn else "no real case is missed"
    if not tp + fp:
        return f"Of {rows} it flags none, and {missed}."
    return f"Of {rows} it flags {tp + fp:,}; {tp:,} of those {_are(tp)} real, and {missed}."


def correct_rows(counts: Performance | WeightedCounts) -> float:
    return sum(row[index] for index, row in enumerate(counts.matrix))


def majority_class(evaluation: Performance) -> tuple[Label, float]:
    """The commonest class and its rows, or their weight. A tie goes to flagging nothing."""
    sizes = zip(evaluation.labels, map(sum, tallies(evaluation).matrix), strict=True)
    return max(sizes, key=lambda pair: (pair[1], pair[0] != evaluation.positive))


def found_of(evaluation: Performance) -> tuple[float, float]:
    """The real cases found, and all of them. With no positive class, the same of classes."""
    if (c := tallies(evaluation).confusion) is not None:
        return c.tp, c.tp + c.fn
    recognised = sum(counts[index] > 0 for index, counts in enumerate(evaluation.matrix))
    return recognised, sum(map(any, evaluation.matrix))


def commonest_mistakes(evaluation: Performance) -> list[tuple[tuple[Label, Label], float]]:
    """Pairs of the true and the predicted class, each with its rows or their weight."""
    mistakes = [
        ((true, predicted), count)
        for true, counts in zip(evaluation.labels, tallies(evaluation).matrix, strict=True)
        for predicted, count in zip(evaluation.labels, counts, strict=True)
        if count and true != predicted
    ]
    return sorted(mistakes, key=lambda mistake: -mistake[1])[:_MOST_MISTAKES]


def worst_first(evaluation: Performance) -> list[ClassFigures]:
    """By F1. A class with no rows comes last."""
    return sorted(evaluation.per_class, key=lambda own: own.f1.value if own.rows else math.inf)


def ranked_counts(classes: Iterable[str], counts: Iterable[int], few: int) -> list[tuple[str, int]]:
    """Each class with its count. More than `few` go from the largest, without the empty ones."""
    if len(pairs := list(zip(classes, counts, strict=True))) <= few:
        return pairs
    return sorted((pair for pair in pairs if pair[1]), key=lambda pair: -pair[1])


def or_missing(rule: str | None, takes_missing: bool) -> str | None:
    """What a tree's rule leaves unsaid, if rows that lack its column go its way too."""
    return "or missing" if takes_missing and not str(rule).endswith(" is missing") else None


def listed_metrics(comparison: PairedComparison) -> list[str]:
    """The metrics that are shown for each model."""
    return _defined(comparison, "cost", "recall", "precision", "roc_auc")


def compared_metrics(comparison: PairedComparison) -> list[str]:
    """The metrics whose paired differences are shown. Labels have no ranking to compare."""
    keys = _defined(comparison, "cost", "roc_auc", "average_precision")
    return keys if "roc_auc" in keys else _defined(comparison, "cost", "recall", "precision")


def _defined(comparison: PairedComparison, *keys: str) -> list[str]:
    """The goal's metric, and those of `keys` that some model has."""
    figures = [evaluation.metrics for evaluation in comparison.evaluations.values()]
    shared = (key for key in keys if all(key in own for own in figures))
    known = (key for key in shared if any(not math.isnan(own[key].value) for own in figures))
    return list(dict.fromkeys([comparison.metric, *known]))


def standing(d: Difference, unclear: str) -> str:
    """How the first model stands to the second, with the p-value if the metric has a test."""
    word = unclear if d.better is None else "better" if d.better == d.first else "worse"
    return word if d.p_value is None else f"{word}, {p_value(d.p_value)}"


def mcnemar_note(comparison: PairedComparison) -> str:
    is_exact = all(test.method == "exact" for test in comparison.mcnemar)
    return "" if is_exact else "The counts are of rows; the test allows for weights and groups."


def leaders(comparison: PairedComparison, metric: str | None = None) -> list[str]:
    """The models that no other is shown to beat, by `metric` or else by the goal's."""
    beaten = {
        d.second if d.better == d.first else d.first
        for d in comparison.differences
        if d.metric == (metric or comparison.metric) and d.better
    }
    return [model for model in comparison.evaluations if model not in beaten]


def verdict(comparison: PairedComparison) -> str:
    """Which models lead by the goal's metric, and by ROC AUC if that singles out another."""
    name, ahead = metric_name(comparison.metric), leaders(comparison)
    behind = quote_some([model for model in comparison.evaluations if model not in ahead], 10)
    alone = "is the only one that no other beats"
    if not behind:
        text = f"By {name}, these rows cannot tell the models apart."
    elif len(ahead) == 1:
        text = f"By {name}, {quote(ahead[0])} {alone}. Behind: {behind}."
    else:
        text = f"By {name}, these rows cannot tell {quote_some(ahead, 10)} apart. Behind: {behind}."
    if len(by_auc := leaders(comparison, "roc_auc")) == 1 and by_auc != ahead:
        text += f" By ROC AUC, {quote(by_auc[0])} {alone}."
    return text


def correction(evaluation: Performance, spell: Callable[[float], str] | None = None) -> str:
    """Why the figures are not those that the counts give. With `spell`, it quotes those too."""
    if not evaluation.corrected:
        return ""
    keys = ["recall", "precision"] if evaluation.prevalence is None else ["recall"]
    faces = [f"{key} {spell(evaluation.metrics[key].face_value)}" for key in keys if spell]
    return (
        f"The counts give {' and '.join(faces) or 'other figures'}, because the threshold was "
        "chosen to look best on these same rows. The figures with intervals are corrected for "
        "that, to what new rows should give."
    )


def provenance(evaluation: Performance, basis: str | None) -> str:
    """Which rows the figures come from, and what they allow for."""
    sentences = [f"The figures come from {basis}."]
    if (weighted := evaluation.weighted) is not None:
        worth = f"as precise as {counted(round(weighted.effective_rows), 'equal row')}"
        sentences.append(f"They are weighted, and {worth}.")
    if evaluation.groups:
        sentences.append(f"The intervals allow for {counted(evaluation.groups, 'group')}.")
    if evaluation.prevalence is not None:
        restated = f"restated for a prevalence of {100 * evaluation.prevalence:g}%"
        sentences.append(f"The figures are {restated}; the counts and probabilities are not.")
    return " ".join(sentences)


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
