"""Several models side by side, and whether they can be told apart."""

import math
from collections.abc import Iterator

from ginigrove.evaluation.results import Difference, PairedComparison
from ginigrove.report.blocks import (
    Block,
    Cell,
    Charts,
    Facts,
    Headline,
    Note,
    Rank,
    Row,
    Section,
    Table,
    name,
)
from ginigrove.report.content import Content
from ginigrove.report.metrics import figure, gap, metric
from ginigrove.report.words import amount, p_value, tallies
from ginigrove.runtime.text import quote, quote_some


def side_by_side(content: Content) -> Iterator[Block]:
    if (compared := content.comparison) is None:
        return
    yield Headline(content.verdict[0])
    yield from content.verdict[1:]
    keys = _defined(compared, "recall", "precision")
    rows: list[Row] = []
    for model in content.entries:
        chief, *others = (figure(model.evaluation.metrics[key], key) for key in keys)
        mark = "winner" if model.name == content.winner else ""
        title = Cell(name(model.name), remark=mark, key=mark)
        rows.append((title, chief, *(cell.text for cell in others)))
    chief_name, *names = (metric(key).name for key in keys)
    yield Table("models", ["On new rows", f"{chief_name} (95% interval)", *names], rows)
    described = (metric(key, of_classes=content.evaluation.positive is None) for key in keys)
    yield Note(" ".join(f"{own.name}: {own.meaning}." for own in described))
    yield Section("differences", "Are the differences real?", _differences(compared), Rank.FOLDED)
    question = "Is one right more often? (McNemar's test)"
    yield Section("mcnemar", question, _mcnemar(compared), Rank.FOLDED)
    blocks = [*_every_figure(content, compared), *_decisions(content)]
    if any(model.description for model in content.entries):
        blocks.append(Facts({model.name: model.description for model in content.entries}))
    yield Section("each-model", "Each model in full", blocks, Rank.FOLDED)


def _every_figure(content: Content, compared: PairedComparison) -> Iterator[Block]:
    keys = _defined(compared, "cost", "recall", "precision", "roc_auc", "average_precision")
    rows: list[Row] = [
        (name(model.name), *(figure(model.evaluation.metrics[key], key) for key in keys))
        for model in content.entries
    ]
    yield Table("", ["On new rows", *(metric(key).name for key in keys)], rows)
    yield Charts(["compared_*"])


def _decisions(content: Content) -> Iterator[Block]:
    rows: list[Row] = []
    for model in content.entries:
        if (c := tallies(e := model.evaluation).confusion) is None:
            return
        cut = "none" if e.threshold is None else f"{'<=' if model.low else '>='}{e.threshold!r}"
        counts = map(amount, (c.tp, c.fp, c.fn, c.tn))
        rows.append((name(model.name), e.goal or "none", cut, *counts))
    yield Table("", ["Face value", "Goal", "Threshold", "TP", "FP", "FN", "TN"], rows)


def _differences(compared: PairedComparison) -> Iterator[Block]:
    keys = _defined(compared, "cost", "roc_auc", "average_precision")
    if "roc_auc" not in keys:  # Labels have no ranking to compare.
        keys = _defined(compared, "cost", "recall", "precision")
    for key in keys:
        if rows := [_difference(d) for d in compared.differences if d.metric == key]:
            unit = "In points" if metric(key).is_share else "Difference"
            yield Table("", [metric(key).name, f"{unit} (95% interval)"], rows)
    yield Note(
        "Each line is the first model's figure less the second's. Where the interval includes 0, "
        "the difference could be luck. It is taken on the same rows, so it can be sure although "
        "the models' own intervals overlap."
    )


def _difference(d: Difference) -> tuple[Cell, Cell]:
    standing = {None: "too close to call", d.first: "better", d.second: "worse"}[d.better]
    if d.p_value is not None:
        standing += f", {p_value(d.p_value)}"
    value, low, high = (gap(each, d.metric) for each in (d.value, d.low, d.high))
    interval = "" if math.isnan(d.value) else f"{low} to {high}"
    return Cell(f"{name(d.first)} against {name(d.second)}", remark=standing), Cell(value, interval)


def _mcnemar(compared: PairedComparison) -> Iterator[Block]:
    pairs = {(d.first, d.second) for d in compared.differences}
    tests = [test for test in compared.mcnemar if (test.first, test.second) in pairs]
    if not tests:
        return
    rows: list[Row] = []
    for test in tests:
        counts = f"{test.only_first_right:,}", f"{test.only_second_right:,}"
        rows.append((f"{name(test.first)} and {name(test.second)}", *counts, p_value(test.p_value)))
    yield Table("", ["Pair", "Only the first is right", "Only the second", "Test"], rows)
    yield Note("It counts a false alarm and a missed case alike. A p below 0.05 is seldom luck.")
    if any(test.method != "exact" for test in tests):
        yield Note("The counts are of rows; the test allows for weights and groups.")


def _defined(compared: PairedComparison, *keys: str) -> list[str]:
    """List the goal's metric, and each of `keys` that is defined for some model."""
    figures = [evaluation.metrics for evaluation in compared.evaluations.values()]
    shared = (key for key in keys if all(key in own for own in figures))
    known = (key for key in shared if any(not math.isnan(own[key].value) for own in figures))
    return list(dict.fromkeys([compared.metric, *known]))


def leaders(compared: PairedComparison, key: str | None = None) -> list[str]:
    """Return the models that no other is shown to beat, by this metric or else by the goal's."""
    beaten = {
        d.second if d.better == d.first else d.first
        for d in compared.differences
        if d.metric == (key or compared.metric) and d.better
    }
    return [model for model in compared.evaluations if model not in beaten]


def verdict(compared: PairedComparison) -> str:
    """Say which models lead by the goal's metric, and by ROC AUC if that singles out another."""
    by, ahead = f"By {metric(compared.metric).name},", leaders(compared)
    behind = quote_some([model for model in compared.evaluations if model not in ahead], 10)
    alone = "is the only one that no other beats"
    if not behind:
        text = f"{by} these rows cannot tell the models apart."
    elif len(ahead) == 1:
        text = f"{by} {quote(ahead[0])} {alone}. Behind: {behind}."
    else:
        text = f"{by} these rows cannot tell {quote_some(ahead, 10)} apart. Behind: {behind}."
    if len(by_auc := leaders(compared, "roc_auc")) == 1 and by_auc != ahead:
        text += f" By ROC AUC, {quote(by_auc[0])} {alone}."
    return text
