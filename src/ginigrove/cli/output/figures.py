"""The tables of a summary: matrices, figures with their intervals, and columns."""

import math

from ginigrove.cli.output.terminal import aligned, fits, shortened, wrapped
from ginigrove.evaluation.results import Estimate, Performance
from ginigrove.report.words import commonest_mistakes, correction, metric_name, metrics_from
from ginigrove.workflow.results.evaluation import Evaluation

_MEANINGS = {
    "precision": "flagged rows that are real",
    "recall": "real cases that are flagged",
    "f1": "balances precision and recall",
    "specificity": "other rows that are left alone",
    "npv": "unflagged rows that are right",
    "roc_auc": "ranking; 0.5 is chance",
}
_MOST_CLASSES = 30
_LEADING_COLUMNS = 8
_IMPORTANCES = ("permutation", "permutation_low", "permutation_high", "corrected_gini", "gini")


def number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:,.3f}"


def interval(estimate: Estimate) -> str:
    return f"{number(estimate.low)} to {number(estimate.high)}"


def metric_lines(evaluation: Performance) -> list[str]:
    rows = [["", "Value", "95% interval", ""]]
    reasons: dict[str, list[str]] = {}
    for key, estimate in metrics_from(evaluation, "precision", "recall").items():
        note = _MEANINGS.get(key, "") if evaluation.positive is not None else ""
        if key in evaluation.averaged:
            note = f"mean of {len(evaluation.averaged[key]):,} classes"
        if math.isnan(estimate.value):
            reasons.setdefault(estimate.reason or "no rows", []).append(metric_name(key))
            rows.append([metric_name(key), "undefined", "", ""])
        else:
            rows.append([metric_name(key), number(estimate.value), interval(estimate), note])
    if not fits(*(lines := aligned(rows, "<>><"))):
        lines = aligned([row[:-1] for row in rows])
    if evaluation.corrected:
        lines += wrapped(correction(evaluation, number), "  ")
    for reason, names in reasons.items():
        lines += wrapped(f"{', '.join(names)}: undefined, as {reason}.", "  ")
    return lines


def matrix_lines(evaluation: Performance) -> list[str]:
    """The confusion matrix if it fits the terminal, and otherwise its largest mistakes."""
    for most in (24, 16, 10):
        names = [shortened(label, most) for label in evaluation.labels]
        if len(set(names)) < len(names):
            break
        rows = [
            [name, *(f"{count:,}" for count in counts)]
            for name, counts in zip(names, evaluation.matrix, strict=True)
        ]
        if fits(*(lines := aligned([["true \\ predicted", *names], *rows]))):
            return ["Confusion matrix", *lines]
    if not (mistakes := commonest_mistakes(evaluation)):
        return ["No row is mistaken."]
    rows = [[*map(shortened, pair), f"{count:,}"] for pair, count in mistakes]
    title = "Commonest mistakes (--json has the whole confusion matrix)"
    return [title, *aligned([["True", "Predicted", "Rows"], *rows], "<<")]


def class_lines(evaluation: Performance) -> list[str]:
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
    leading = [column for column in evaluation.importance if column["gini"]][:_LEADING_COLUMNS]
    if not leading:
        return ["No column helps to tell the classes apart."]
    title = "Leading columns, by the balanced accuracy that a tree loses when one is shuffled"
    note = "Plain Gini favours columns with many values; corrected Gini does not."
    if leading[0]["permutation"] is None:
        title = "Leading columns, by plain Gini alone, as no row is out of bag"
    rows = [["", "Shuffled", "95% interval", "Corrected Gini", "Plain Gini"]]
    for column in leading:
        shuffled, low, high, corrected, plain = (
            "-" if column[key] is None else f"{column[key]:.2%}" for key in _IMPORTANCES
        )
        bounds = "-" if column["permutation_low"] is None else f"{low} to {high}"
        rows.append([shortened(column["column"], 24), shuffled, bounds, corrected, plain])
    if not fits(*(lines := aligned(rows))):
        lines = aligned([row[:2] + row[3:] for row in rows])
    return [*wrapped(title), *lines, *wrapped(note, "  ")]
