"""The tables of a summary: matrices, figures with their intervals, and columns."""

import math
from collections import Counter

from rich.cells import cell_len

from ginigrove.cli.terminal import aligned, shortened, width, wrapped
from ginigrove.metrics.results import Estimate, Evaluation

_NAMES = {
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "npv": "NPV",
    "cost": "Cost per row",
    "flagged": "Share flagged",
}
_MEANINGS = {
    "precision": "flagged rows that are real",
    "recall": "real cases that are flagged",
    "f1": "balances precision and recall",
    "specificity": "other rows that are left alone",
    "npv": "unflagged rows that are right",
    "roc_auc": "ranking; 0.5 is chance",
}
_FIRST = ("precision", "recall")
_MOST_CLASSES = 30
_MOST_MISTAKES = 8
_LEADING_COLUMNS = 8
_BAR_CELLS = 20


def metric_name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:,.3f}"


def interval(estimate: Estimate) -> str:
    return f"{number(estimate.low)} to {number(estimate.high)}"


def metric_lines(evaluation: Evaluation) -> list[str]:
    metrics = {key: evaluation.metrics[key] for key in (*_FIRST, *evaluation.metrics)}
    rows = [["", "Value", "95% interval", ""]]
    reasons: dict[str, list[str]] = {}
    for key, estimate in metrics.items():
        note = _MEANINGS.get(key, "") if evaluation.positive is not None else ""
        if key in evaluation.averaged:
            note = f"mean of {len(evaluation.averaged[key]):,} classes"
        if math.isnan(estimate.value):
            reasons.setdefault(estimate.reason or "no rows", []).append(metric_name(key))
            rows.append([metric_name(key), "undefined", "", ""])
        else:
            rows.append([metric_name(key), number(estimate.value), interval(estimate), note])
    lines = aligned(rows, "<>><")
    if not _fits(lines):
        lines = aligned([row[:-1] for row in rows])
    for reason, names in reasons.items():
        lines += wrapped(f"{', '.join(names)}: undefined, as {reason}.", "  ")
    return lines


def matrix_lines(evaluation: Evaluation) -> list[str]:
    """The confusion matrix if it fits the terminal, and otherwise its largest mistakes."""
    for most in (24, 16, 10):
        names = [shortened(label, most) for label in evaluation.labels]
        if len(set(names)) < len(names):
            break
        rows = [
            [name, *(f"{count:,}" for count in counts)]
            for name, counts in zip(names, evaluation.matrix, strict=True)
        ]
        if _fits(lines := aligned([["true \\ predicted", *names], *rows])):
            return ["Confusion matrix", *lines]
    mistakes = Counter(
        {
            (true, predicted): count
            for true, counts in zip(evaluation.labels, evaluation.matrix, strict=True)
            for predicted, count in zip(evaluation.labels, counts, strict=True)
            if count and true != predicted
        }
    )
    if not mistakes:
        return ["No row is mistaken."]
    rows = [
        [shortened(true), shortened(predicted), f"{count:,}"]
        for (true, predicted), count in mistakes.most_common(_MOST_MISTAKES)
    ]
    title = "Commonest mistakes (--json has the whole confusion matrix)"
    return [title, *aligned([["True", "Predicted", "Rows"], *rows], "<<")]


def class_lines(evaluation: Evaluation) -> list[str]:
    classes, title = list(evaluation.per_class), "Each class"
    if len(classes) > _MOST_CLASSES:
        title = f"The 10 weakest of {len(classes):,} classes (--json has them all)"
        classes = sorted((c for c in classes if c.rows), key=lambda c: c.f1.value)[:10]
    rows = [["", "Rows", "Precision", "Recall", "F1", "F1 interval"]]
    for c in classes:
        values = [number(estimate.value) for estimate in (c.precision, c.recall, c.f1)]
        bounds = "" if math.isnan(c.f1.value) else interval(c.f1)
        rows.append([shortened(c.label, 21), f"{c.rows:,}", *values, bounds])
    lines = [title, *aligned(rows)]
    if any("undefined" in row[2:] for row in rows):
        text = "Precision is undefined for a class never predicted; recall, for one with no rows."
        lines += wrapped(text, "  ")
    return lines


def importance_lines(evaluation: Evaluation) -> list[str]:
    leading = evaluation.importance[:_LEADING_COLUMNS]
    shares = [float(entry.get("gini") or 0) for entry in leading]
    rows = [
        [shortened(entry["column"]), f"{share:.1%}", "#" * round(_BAR_CELLS * share / max(shares))]
        for entry, share in zip(leading, shares, strict=True)
        if share > 0
    ]
    if not rows:
        return ["No column helps to tell the classes apart."]
    title = "Leading columns (share of the decrease in Gini, which favours many values)"
    return [*wrapped(title), *aligned(rows, "<><")]


def _fits(lines: list[str]) -> bool:
    return max(map(cell_len, lines)) <= width()
