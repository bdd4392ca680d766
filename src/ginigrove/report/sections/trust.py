"""The figures to expect on new rows, where they come from, and how well the rows are ranked."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ginigrove.evaluation.results import Performance
from ginigrove.report.blocks import Block, Cell, Charts, Note, Rank, Section, Table
from ginigrove.report.content import Content, ModelResult
from ginigrove.report.metrics import figure, metric
from ginigrove.report.words import percent
from ginigrove.runtime.text import counted

_CHIEF = ("recall", "precision", "f1")


def trust(content: Content) -> Iterator[Block]:
    e, whose = content.evaluation, content.entries[0].whose
    chief = [*_figures(e, _CHIEF), Note(_names(e)), Note(_correction(e))]
    rank = Rank.OPEN if content.comparison else Rank.CORE
    yield Section("metrics", f"What to expect{whose} on new rows", chief, rank)
    yield Section("recalibration", "The recalibration", _recalibration(e), Rank.ASKED)
    yield Charts(["calibration"])
    is_chosen = (
        e.weighted or e.prevalence or e.periods or (content.diagnostics and e.source == "test")
    )
    basis = [f"The figures come from {content.basis}.", *_allowances(e)]
    rank = Rank.ASKED if is_chosen else Rank.OPEN
    yield Section("basis", "The rows behind the figures", basis, rank)
    others = _figures(e, [key for key in e.metrics if key not in _CHIEF])
    blocks = [*others, Charts(["decision_curve", "trees"])]
    yield Section("more-metrics", f"More figures{whose}", blocks, Rank.FOLDED)


def _figures(e: Performance, keys: Iterable[str]) -> Iterator[Block]:
    rows, undefined = [], dict[str, list[str]]()
    for key in keys:
        title, meaning, _ = metric(key, of_classes=e.positive is None)
        rows.append((Cell(title, remark=meaning), figure(e.metrics[key], key)))
        if math.isnan(e.metrics[key].value):
            undefined.setdefault(e.metrics[key].reason or "there are no rows", []).append(title)
    yield Table("", ["On new rows", "Expect (95% interval)"], rows)
    for reason, titles in undefined.items():
        yield Note(f"{', '.join(titles)} cannot be measured, as {reason}.")


def _names(e: Performance) -> str:
    interval = "The true figure very likely lies within its 95% interval."
    if e.positive is None:
        classes = len(e.averaged.get("f1", e.labels))
        return f"{interval} Each of these figures is a mean over {classes:,} classes."
    return f"{interval} Other names for recall and precision are sensitivity and PPV."


def _correction(e: Performance) -> str:
    """Say why the figures to expect differ from those at face value, if they were corrected."""
    if not e.corrected:
        return ""
    keys = ["recall", "precision"] if e.prevalence is None else ["recall"]
    known = [key for key in keys if not math.isnan(e.metrics[key].face_value)]
    faces = " and ".join(f"{key} {percent(e.metrics[key].face_value)}" for key in known)
    fit = "threshold was chosen to look best" if e.stability else "probabilities were fitted"
    return (
        f"At face value, the counts give {faces or 'other figures'}. The {fit} on these same "
        "rows, so the figures to expect are corrected for that."
    )


def _recalibration(e: Any) -> Iterator[Block]:
    if (done := e.recalibration) is None:
        return
    parts = "intercept" if done.method == "intercept" else "intercept and slope"
    yield f"The probabilities were fitted to {counted(done.rows, 'later row')}, by their {parts}."
    if done.mean_before is not None:
        yield f"Their mean went from {percent(done.mean_before)} to {percent(done.mean_after)}."
    rows = [(metric(key).name, figure(own, key)) for key, own in done.before.items()]
    yield Table("", ["Before that", "Value (95% interval)"], rows)


def _allowances(e: Performance) -> Iterator[str]:
    if e.weighted is not None:
        worth = counted(round(e.weighted.effective_rows), "equal row")
        yield f"They are weighted, and as precise as {worth}."
    if e.periods and e.periods > 1:
        periods = counted(e.periods, e.parsed_goal.period or "period")
        yield f"Each of their {periods} had the whole budget."
    if e.groups:
        yield f"The intervals allow for {counted(e.groups, 'group')}."
    if e.prevalence is not None:
        restated = f"restated for a prevalence of {100 * e.prevalence:g}%"
        yield f"The figures are {restated}; the counts and probabilities are not."


def ranking(model: ModelResult) -> Iterator[Block]:
    deciles = model.evaluation.deciles
    if not deciles or math.isnan(deciles[0].gain.value):
        return
    yield f"The top tenth of the rows holds {percent(deciles[0].gain.value)} of the real cases."
    yield Charts(["gains", "lift"])
    rows = [
        (
            str(own.decile),
            f"{own.lowest_score:.4g}",
            figure(own.positive_rate, "positive_rate"),
            figure(own.lift, "lift"),
            figure(own.gain, "recall"),
            figure(own.cumulative_lift, "lift"),
        )
        for own in deciles
    ]
    edge = "Up to score" if model.low else "From score"
    header = ["Decile", edge, "Positive rate", "Lift", "Gain so far", "Lift so far"]
    yield Table("deciles", header, rows)
