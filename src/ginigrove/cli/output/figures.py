"""The tables of a summary: matrices, figures with their intervals, and columns."""

import math
from collections.abc import Sequence
from typing import Any

from ginigrove.cli.output.terminal import aligned, fits, shortened, wrapped
from ginigrove.evaluation.results import Estimate, Performance
from ginigrove.report import words
from ginigrove.report.model_words import ODDS_CAVEAT, odds_ratios
from ginigrove.report.words import amount, commonest_mistakes, correction, metric_name, number
from ginigrove.workflow.results.evaluation import Evaluation

_MEANINGS = {
    "precision": "flags that are real (PPV)",
    "recall": "cases flagged (sensitivity)",
    "f1": "balances precision and recall",
    "specificity": "other rows that are left alone",
    "npv": "unflagged rows that are right",
    "roc_auc": "ranking; 0.5 is chance",
}
_BOTH_NAMES = {"Precision": "Precision (PPV)", "Recall": "Recall (sensitivity)"}
_SHORT_NAMES = {
    "positive_likelihood_ratio": "LR+",
    "negative_likelihood_ratio": "LR-",
    "diagnostic_odds_ratio": "Diagnostic OR",
    "brier": "Brier",
}
_MOST_CLASSES = 30
_MOST_RATIOS, _RATIOS_A_COLUMN = 12, 3
_LEADING_COLUMNS = 8
_IMPORTANCES = ("permutation", "permutation_low", "permutation_high", "corrected_gini", "gini")


def interval(estimate: Estimate) -> str:
    return f"{number(estimate.low)} to {number(estimate.high)}"


def metric_lines(evaluation: Performance) -> list[str]:
    rows = [["", "Value", "95% interval", ""]]
    reasons: dict[str, list[str]] = {}
    shown = words.main_metrics(evaluation, "precision", "recall")
    further = words.diagnostic_metrics(evaluation)
    if not evaluation.deciles:  # The table is then short enough to take these too.
        shown |= further
    for key, estimate in shown.items():
        note = _MEANINGS.get(key, "") if evaluation.positive is not None else ""
        if key in evaluation.averaged:
            note = f"mean of {len(evaluation.averaged[key]):,} classes"
        if math.isnan(estimate.value):
            reasons.setdefault(estimate.reason or "no rows", []).append(metric_name(key))
            rows.append([metric_name(key), "undefined", "", ""])
        else:
            rows.append([metric_name(key), number(estimate.value), interval(estimate), note])
    if not fits(*(lines := aligned(rows, "<>><"))):
        both = _BOTH_NAMES if evaluation.positive is not None else {}
        lines = aligned([[both.get(name, name), *figures] for name, *figures, _ in rows])
        lines = lines if fits(*lines) else aligned([row[:-1] for row in rows])
    if evaluation.deciles:
        lines += _further_lines(further | {"top_decile_lift": evaluation.deciles[0].lift})
    if evaluation.corrected:
        lines += wrapped(correction(evaluation, number), "  ")
    for reason, names in reasons.items():
        lines += wrapped(f"{', '.join(names)}: undefined, as {reason}.", "  ")
    return lines


def _further_lines(metrics: dict[str, Estimate]) -> list[str]:
    """Several to a line, under short names, without the undefined ones."""
    lines: list[str] = []
    for key, estimate in metrics.items():
        if not math.isnan(estimate.value):
            name = _SHORT_NAMES.get(key, metric_name(key))
            text = f"  {name} {number(estimate.value)} ({interval(estimate)})"
            if lines and fits(lines[-1] + text):
                lines[-1] += text
            else:
                lines.append(text)
    return lines


def matrix_lines(evaluation: Performance) -> list[str]:
    """The confusion matrix if it fits the terminal, and otherwise its largest mistakes."""
    weighted = " (sums of weights)" if evaluation.weighted else ""
    for most in (24, 16, 10):
        names = [shortened(label, most) for label in evaluation.labels]
        if len(set(names)) < len(names):
            break
        rows = [
            [name, *map(amount, counts)]
            for name, counts in zip(names, words.tallies(evaluation).matrix, strict=True)
        ]
        if fits(*(lines := aligned([["true \\ predicted", *names], *rows]))):
            return [f"Confusion matrix{weighted}", *lines]
    if not (mistakes := commonest_mistakes(evaluation)):
        return ["No row is mistaken."]
    rows = [[*map(shortened, pair), amount(count)] for pair, count in mistakes]
    title = "Commonest mistakes (--json has the whole confusion matrix)"
    return [title, *aligned([["True", "Predicted", "Weight" if weighted else "Rows"], *rows], "<<")]


def class_lines(evaluation: Performance) -> list[str]:
    classes, title = words.worst_first(evaluation), "Each class, the worst first"
    if len(classes) > _MOST_CLASSES:
        title = f"The 10 weakest of {len(classes):,} classes (--json has them all)"
        classes = [c for c in classes if c.rows][:10]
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
    is_sum = evaluation.importance[0]["gini"] is None
    measure = "permutation" if is_sum else "gini"
    leading = [column for column in evaluation.importance if column[measure]][:_LEADING_COLUMNS]
    if not leading:
        return ["No column helps to tell the classes apart."]
    loser = "the model" if is_sum else "a tree"
    title = f"Leading columns, by the balanced accuracy that {loser} loses when one is shuffled"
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
    if is_sum:
        return [*wrapped(title), *aligned([row[:3] for row in rows])]
    if leading[0]["permutation"] is not None and leading[0]["corrected_gini"] is None:
        return [*wrapped(title), *aligned([row[:3] + row[4:] for row in rows])]
    if not fits(*(lines := aligned(rows))):
        lines = aligned([row[:2] + row[3:] for row in rows])
    return [*wrapped(title), *lines, *wrapped(note, "  ")]


def odds_lines(effects: Sequence[dict[str, Any]], has_classes: bool) -> list[str]:
    """The logistic learner's odds ratios, for its leading categories."""
    by_column = [
        sorted(odds_ratios([effect]), key=lambda row: -abs(math.log(row[-1]))) for effect in effects
    ]
    if not (shown := [row for own in by_column for row in own[:_RATIOS_A_COLUMN]][:_MOST_RATIOS]):
        return []
    rows = [["Column", "Level", "Against", *["Class"] * has_classes, "Odds ratio"]]
    for *names, ratio in shown:
        cells = 14 if has_classes else 20
        rows.append([*(shortened(name, cells) for name in names[: 3 + has_classes]), number(ratio)])
    is_part = len(shown) < sum(map(len, by_column))
    note = ODDS_CAVEAT + " These are the strongest; --report has more." * is_part
    table = aligned(rows, "<" * (3 + has_classes))
    return ["Odds ratios, with the other columns held fixed", *table, *wrapped(note, "  ")]
