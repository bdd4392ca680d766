"""Where a decision goes wrong: the confusion matrix, the slider, and each class."""

import math
from collections.abc import Iterator

from ginigrove.evaluation.results import Performance
from ginigrove.report.blocks import (
    Block,
    Cell,
    Charts,
    Note,
    Rank,
    Row,
    Section,
    Table,
    Widget,
    name,
)
from ginigrove.report.content import Content
from ginigrove.report.metrics import figure
from ginigrove.report.words import amount, has_only_flags, other_label, tallies
from ginigrove.runtime.text import cell_len

# A summary has a matrix of up to 5 classes if their names fit a line, and the details one of 12.
_FEW_CLASSES, _FEW_CELLS, _MOST_IN_A_MATRIX = 5, 56, 12
_MOST_CLASSES, _WEAKEST, _MOST_MISTAKES = 30, 10, 5
_CURVES = ("precision_recall", "roc", "cost", "beta")


def mistakes(content: Content) -> Section:
    e = content.evaluation
    rank = Rank.OPEN if content.comparison else Rank.CORE
    if e.positive is None:
        return Section("classes", f"The classes{content.entries[0].whose}", _classes(e, rank))
    if has_only_flags(e):
        return Section("", "", [])
    curves = Section(
        "curves", "More curves, with a dot at the decision", [Charts(_CURVES)], Rank.FOLDED
    )
    blocks: list[Block]
    if not content.thresholded:
        title = f"The confusion matrix{content.entries[0].whose}"
        table = _by_band(e) if e.review else _confusion(e, is_final=not e.abstention)
        blocks = [Section("confusion", title, [table], rank), Charts(["scores"]), curves]
        return Section("mistakes", "Where it goes wrong", blocks)
    evaluations = [model.evaluation for model in content.thresholded]
    is_final = not any(own.review or own.abstention for own in evaluations)
    table = _confusion(evaluations[0], is_final)
    table = table._replace(header=["Face value", *table.header[1:]])
    slider = Widget("slider.html", {"content": content, "confusion": table, "is_final": is_final})
    blocks = [slider, Charts(["scores", "trade_off"]), curves]
    return Section("explorer", "Choose the threshold", blocks)


def _confusion(e: Performance, is_final: bool) -> Table:
    """Make the confusion matrix. Unflagged real cases are called missed only if it `is_final`."""
    c = tallies(e).confusion
    unflagged = "missed" if is_final else "not flagged"
    remarks = {"tp": "found", "fn": unflagged, "fp": "false alarms", "tn": "left alone"}
    tp, fn, fp, tn = (
        Cell(amount(getattr(c, key)), remark=f"{remark} ({key.upper()})", key=key)
        for key, remark in remarks.items()
    )
    rows = [(f"Really {name(e.positive)}", tp, fn), (f"Really {name(other_label(e))}", fp, tn)]
    corner = "By weight" if e.weighted else "Face value" if e.corrected else ""
    return Table("confusion", [corner, "Flagged", "Not flagged"], rows)


def _by_band(e: Performance) -> Table:
    """Make the confusion matrix, with the rows for review apart from those that are cleared."""
    table, c = _confusion(e, is_final=True), tallies(e).confusion
    assert c is not None
    unflagged = [(c.fn, "missed", "fn"), (c.tn, "cleared", "tn")]
    rows: list[Row] = []
    for row, sent, (count, remark, key) in zip(table.rows, reviewed(e), unflagged, strict=True):
        review = Cell(amount(sent), remark="to review", key="tn")
        rows.append((*row[:2], review, Cell(amount(count - sent), remark=remark, key=key)))
    return Table("confusion", [*table.header[:2], "For review", "Cleared"], rows)


def reviewed(e: Performance) -> tuple[float, float]:
    """Return the real cases and the other rows in the review band, as counts or sums of weights.

    A result records only each band's share and positive rate, which give these exactly.
    """
    c = tallies(e).confusion
    assert c is not None and e.review is not None
    bands = e.review.bands[1:]

    def part(unflagged: float, real: bool) -> float:
        sizes = []
        for band in bands:
            rate = band.positive_rate.value if real else 1 - band.positive_rate.value
            sizes.append(0.0 if math.isnan(rate) else band.share.value * rate)
        count = unflagged * sizes[0] / sum(sizes) if sizes[0] else 0.0
        return count if e.weighted else round(count)

    return part(c.fn, real=True), part(c.tn, real=False)


def _classes(e: Performance, rank: Rank) -> Iterator[Block]:
    names, matrix = list(map(name, e.labels)), tallies(e).matrix
    cells = sum(2 + max(cell_len(str(label)), len(amount(e.rows))) for label in e.labels)
    is_small = len(names) <= _FEW_CLASSES and cells <= _FEW_CELLS
    table = []
    if len(names) <= _MOST_IN_A_MATRIX:
        rows = [(own, *map(amount, counts)) for own, counts in zip(names, matrix, strict=True)]
        table.append(Table("", ["true \\ predicted", *names], rows))
    picture = [Charts(["matrix"], instead=table)]
    yield Section("matrix", "The confusion matrix", picture, rank if is_small else Rank.OPEN)
    worst = [_commonest_mistakes(e)]
    yield Section("mistaken", "The commonest mistakes", worst, Rank.OPEN if is_small else rank)
    yield Section("per-class", "How each class fares, the worst first", _each_class(e), Rank.FOLDED)


def _commonest_mistakes(e: Performance) -> Block:
    pairs = [
        (count, true, called)
        for true, counts in zip(e.labels, tallies(e).matrix, strict=True)
        for called, count in zip(e.labels, counts, strict=True)
        if count and true != called
    ]
    pairs.sort(key=lambda pair: -pair[0])
    rows = [(name(true), name(called), amount(n)) for n, true, called in pairs[:_MOST_MISTAKES]]
    header = ["True class", "Often taken for", "Weight" if e.weighted else "Rows"]
    return Table("", header, rows) if rows else "No row is mistaken."


def _each_class(e: Performance) -> Iterator[Block]:
    classes = sorted(e.per_class, key=lambda own: own.f1.value if own.rows else math.inf)
    keys = ("recall", "precision", "f1")
    rows: list[Row] = [
        (name(own.label), f"{own.rows:,}", *(figure(getattr(own, key), key) for key in keys))
        for own in classes
    ]
    leading = range(_WEAKEST) if len(rows) > _MOST_CLASSES else None
    yield Table("", ["Class", "Rows", "Recall", "Precision", "F1"], rows, leading)
    yield Note(
        "Recall is the share of a class's rows that is found, and needs a row of that class. "
        "Precision is how often a call of that class is right, and needs one such call."
    )
