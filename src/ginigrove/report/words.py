"""An evaluation in plain words, for a reader who has never heard of F1."""

import math
from collections import Counter
from collections.abc import Callable, Iterable

from ginigrove.evaluation.goals import ClassCosts, Cost, FBeta, Floor, Top, parse_goal
from ginigrove.evaluation.results import Difference, Estimate, PairedComparison, Performance
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted, quote, quote_some

_NAMES = {
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "npv": "NPV",
    "cost": "Cost per row",
    "flagged": "Share flagged",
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
_FLOORS = {
    "recall": "find at least {} of the real cases",
    "precision": "have at least {} of the flags be real",
    "specificity": "leave at least {} of the other rows alone",
    "npv": "be right about at least {} of the rows left alone",
}
_NOT_SHARES = ("cost", "mcc", "kappa", "roc_auc")
_MOST_MISTAKES = 8


def metric_name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def meaning(key: str, evaluation: Performance) -> str:
    own = _OF_CLASSES if evaluation.positive is None else _OF_TWO_CLASSES
    return (own | _OF_EITHER).get(key, f"Like F1, with recall {key[1:]} times as important")


def metrics_from(evaluation: Performance, *first: str) -> dict[str, Estimate]:
    """All the metrics, with those named in `first` ahead."""
    return {key: evaluation.metrics[key] for key in (*first, *evaluation.metrics)}


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    if math.isnan(share):
        return "undefined"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def measure(value: float, key: str) -> str:
    return f"{value:,.3f}" if key in _NOT_SHARES and not math.isnan(value) else percent(value)


def gap(value: float, key: str) -> str:
    """A difference between two measures, with shares in percentage points."""
    if math.isnan(value):
        return "undefined"
    return f"{value:+,.3f}" if key in _NOT_SHARES else f"{100 * value:+.1f}"


def gap_unit(key: str) -> str:
    return "" if key in _NOT_SHARES else ", in percentage points"


def other_label(evaluation: Performance) -> Label:
    return next(label for label in evaluation.labels if label != evaluation.positive)


def headline(evaluation: Performance) -> str:
    rows = counted(evaluation.rows, "row")
    if (c := evaluation.confusion) is None:
        right = correct_rows(evaluation)
        return f"Of {rows} it gets {right:,} right and {evaluation.rows - right:,} wrong."
    tp, fp, fn = int(c.tp), int(c.fp), int(c.fn)
    missed = f"{counted(fn, 'real case')} {_are(fn)} missed" if fn else "no real case is missed"
    if not tp + fp:
        return f"Of {rows} it flags none, and {missed}."
    return f"Of {rows} it flags {tp + fp:,}; {tp:,} of those {_are(tp)} real, and {missed}."


def correct_rows(evaluation: Performance) -> int:
    return sum(counts[index] for index, counts in enumerate(evaluation.matrix))


def majority_class(evaluation: Performance) -> tuple[Label, int]:
    """The commonest class and its rows. A tie goes to flagging nothing."""
    sizes = zip(evaluation.labels, map(sum, evaluation.matrix), strict=True)
    return max(sizes, key=lambda pair: (pair[1], pair[0] != evaluation.positive))


def found_of(evaluation: Performance) -> tuple[int, int]:
    """The real cases found, and all of them. With no positive class, the same of classes."""
    if (c := evaluation.confusion) is not None:
        return int(c.tp), int(c.tp + c.fn)
    recognised = sum(counts[index] > 0 for index, counts in enumerate(evaluation.matrix))
    return recognised, sum(map(any, evaluation.matrix))


def commonest_mistakes(evaluation: Performance) -> list[tuple[tuple[Label, Label], int]]:
    """Pairs of the true and the predicted class, each with its rows."""
    mistakes = {
        (true, predicted): count
        for true, counts in zip(evaluation.labels, evaluation.matrix, strict=True)
        for predicted, count in zip(evaluation.labels, counts, strict=True)
        if count and true != predicted
    }
    return Counter(mistakes).most_common(_MOST_MISTAKES)


def ranked_counts(classes: Iterable[str], counts: Iterable[int], few: int) -> list[tuple[str, int]]:
    """Each class with its count. More than `few` go from the largest, without the empty ones."""
    if len(pairs := list(zip(classes, counts, strict=True))) <= few:
        return pairs
    return sorted((pair for pair in pairs if pair[1]), key=lambda pair: -pair[1])


def or_missing(rule: str | None, takes_missing: bool) -> str | None:
    """What a tree's rule leaves unsaid, if rows that lack its column go its way too."""
    return "or missing" if takes_missing and not str(rule).endswith(" is missing") else None


def aim(evaluation: Performance) -> str:
    """Why the threshold, or each row's class, is what it is."""
    goal = parse_goal(evaluation.goal) if evaluation.goal else None
    if isinstance(goal, ClassCosts):
        return f"Mistakes are priced by {goal}."
    if evaluation.threshold is None:
        return ""
    if goal is None or evaluation.stability is None:
        return "The threshold was set beforehand."
    if isinstance(goal, Floor):
        wish = _FLOORS[goal.metric].format(f"{100 * goal.floor:g}%")
        if evaluation.floor is not None and not evaluation.floor.supported:
            return f"The aim was to {wish}. These rows cannot promise that; see the warnings."
    elif isinstance(goal, Cost):
        wish = f"cost least, when a false alarm costs {goal.fp:g} and a missed case {goal.fn:g}"
    elif isinstance(goal, Top):
        wish = f"flag at most {100 * goal.share:g}% of the rows"
    elif isinstance(goal, FBeta):
        lean = "missed cases" if goal.beta > 1 else "false alarms"
        wish = "balance missed cases against false alarms"
        wish += "" if goal.beta == 1 else f", with more weight on {lean}"
    else:
        wish = "do well on both kinds of row"
    return f"The threshold was chosen to {wish} (goal {goal})."


def compared_metrics(comparison: PairedComparison) -> list[str]:
    """The metrics whose paired differences are shown."""
    return list(dict.fromkeys([comparison.metric, "roc_auc", "average_precision"]))


def standing(d: Difference, unclear: str) -> str:
    """How the first model stands to the second, with the p-value if the metric has a test."""
    word = unclear if d.better is None else "better" if d.better == d.first else "worse"
    if d.p_value is None:
        return word
    return f"{word}, p<0.001" if d.p_value < 0.001 else f"{word}, p={d.p_value:.3f}"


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
    if evaluation.groups:
        sentences.append(f"The intervals allow for {counted(evaluation.groups, 'group')}.")
    if evaluation.prevalence is not None:
        restated = f"restated for a prevalence of {100 * evaluation.prevalence:g}%"
        sentences.append(f"The figures are {restated}; the counts and probabilities are not.")
    return " ".join(sentences)


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
