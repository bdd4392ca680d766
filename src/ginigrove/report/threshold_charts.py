"""Figures of one class against the rest. report.js moves the traces that have a `uid`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.goals import Cost, FBeta, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, rate, ratio
from ginigrove.report import drawing
from ginigrove.report.content import ModelResult, Spread, Stops
from ginigrove.report.drawing import (
    Chart,
    Json,
    axis,
    colour_of,
    figure,
    guide,
    line,
    literal,
    numbers,
    share_axis,
)
from ginigrove.report.words import other_label

_BETAS = np.linspace(0, 10, 101)


class Priorities(NamedTuple):
    """Where the page's controls start."""

    beta: float = 1.0
    fp: float = 1.0
    fn: float = 1.0


def priorities(evaluation: Performance) -> Priorities:
    goal = parse_goal(evaluation.goal) if evaluation.goal else None
    if isinstance(goal, Cost):
        return Priorities(fp=goal.fp, fn=goal.fn)
    return Priorities(goal.beta) if isinstance(goal, FBeta) else Priorities()


def threshold_charts(entry: ModelResult) -> dict[str, Chart]:
    """The figures that follow the slider. Predicted labels have only the one for beta."""
    stops, spread, evaluation = entry.scored.stops, entry.scored.spread, entry.evaluation
    if evaluation.confusion is None:
        return {}
    if stops is None or spread is None:
        return {"beta": _beta(evaluation)}
    return {
        "scores": _scores(entry, spread),
        "trade_off": _trade_off(entry, stops, spread),
        "precision_recall": precision_recall([entry]),
        "roc": roc([entry]),
        "beta": _beta(evaluation),
        "cost": _cost(entry, stops, spread),
    }


def precision_recall(entries: Sequence[ModelResult]) -> Chart:
    traces = _curves(entries, "recall", "precision", "finds %{x:.1%}; %{y:.1%} of flags are real")
    for curve in traces[::2]:
        curve["line"]["shape"] = "hv"  # a slope between two thresholds would flatter
    chance = _share_of_positives(_restated(entries[0]).at(0))
    return Chart(
        "Precision against recall",
        "Each point of a curve is a threshold; the top right corner would be perfect, and the "
        "dotted line is flagging at random.",
        figure(
            [guide([0, 1], [chance, chance]), *traces],
            share_axis("Real cases found (recall)"),
            share_axis("Flags that are real (precision)"),
        ),
    )


def roc(entries: Sequence[ModelResult]) -> Chart:
    traces = _curves(entries, "alarms", "recall", "finds %{y:.1%}; flags %{x:.1%} of the others")
    return Chart(
        "Cases found against false alarms (ROC)",
        "The nearer a curve comes to the top left corner, the better real cases rank above the "
        "rest; the dotted line is chance.",
        figure(
            [guide([0, 1], [0, 1]), *traces],
            share_axis("Other rows flagged by mistake"),
            share_axis("Real cases found (recall)"),
        ),
    )


def _curves(entries: Sequence[ModelResult], across: str, up: str, hover: str) -> list[Json]:
    """A curve for each model, with a dot at its threshold."""
    traces = []
    for index, entry in enumerate(entries):
        assert entry.scored.stops is not None
        counts, chosen = _restated(entry), entry.scored.stops.chosen
        rates = {name: rate(name, counts) for name in ("precision", "recall")}
        rates["alarms"] = 1 - rate("specificity", counts)
        x, y = rates[across], rates[up]
        if len(entries) == 1:
            return [line(x, y, drawing.FOUND, hover), _dot(x[chosen], y[chosen])]
        dot = _dot(x[chosen], y[chosen], colour_of(index)) | {"uid": f"dot{index}"}
        traces += [line(x, y, colour_of(index), hover, name=literal(entry.name, 24)), dot]
    return traces


def _scores(entry: ModelResult, spread: Spread) -> Chart:
    evaluation, edges = entry.evaluation, spread.edges
    classes = (
        (evaluation.positive, spread.positives, 1, drawing.FOUND),
        (other_label(evaluation), spread.negatives, -1, drawing.QUIET),
    )
    bars = [
        {
            "type": "bar",
            "name": literal(label, 24),
            "x": (edges[1:] / 2 + edges[:-1] / 2).tolist(),
            "y": numbers(side * ratio(rows, rows.max())),
            "customdata": rows.tolist(),
            "marker": {"color": colour},
            "hovertemplate": "%{customdata:,} rows<extra></extra>",
        }
        for label, rows, side, colour in classes
    ]
    shading = {"type": "rect", "fillcolor": drawing.ALARM, "opacity": 0.09, "line": {"width": 0}}
    flagged = _upright(evaluation.threshold) | shading | {"x1": float(edges[-1]), "layer": "below"}
    return Chart(
        "How the two kinds of row score",
        "Real cases point up and the other rows down; everything in the shaded part, right of "
        "the threshold, is flagged.",
        figure(
            bars,
            _score_axis(spread, entry.score_name.capitalize()),
            axis("Rows (each kind to its own scale)", showticklabels=False, showgrid=False),
            shapes=[_upright(evaluation.threshold), flagged],
            barmode="relative",
            bargap=0.08,
        ),
    )


def _trade_off(entry: ModelResult, stops: Stops, spread: Spread) -> Chart:
    counts, exact = _restated(entry), {"x": stops.thresholds.tolist()}
    fbeta = formulas.fbeta(counts, priorities(entry.evaluation).beta)
    curves = (
        ("Recall", rate("recall", counts), drawing.FOUND),
        ("Precision", rate("precision", counts), drawing.BLUE),
        ("F-beta", fbeta, drawing.ALARM),
    )
    traces = [
        line([], values, colour, f"{name} %{{y:.1%}} at %{{x}}", name=name) | exact
        for name, values, colour in curves
    ]
    traces[-1]["uid"] = "curve"
    return Chart(
        "The trade-off",
        "A higher threshold finds fewer real cases (recall) but makes the flags more often "
        "right (precision); F-beta peaks where they balance.",
        figure(
            traces,
            _score_axis(spread, "Threshold"),
            share_axis(),
            shapes=[_upright(entry.evaluation.threshold)],
        ),
    )


def _cost(entry: ModelResult, stops: Stops, spread: Spread) -> Chart:
    _, fp, fn = priorities(entry.evaluation)
    costs, x = formulas.cost(_restated(entry), fp, fn), stops.thresholds.tolist()
    return Chart(
        "What the mistakes cost",
        "At the two costs that you set, the lowest point of the curve is the cheapest threshold.",
        figure(
            [
                line([], costs, drawing.MISSED, "costs %{y:,} at %{x}", uid="curve") | {"x": x},
                _dot(x[stops.chosen], costs[stops.chosen]),
            ],
            _score_axis(spread, "Threshold"),
            axis("Cost of all mistakes", rangemode="tozero"),
        ),
    )


def _beta(evaluation: Performance) -> Chart:
    confusion, beta = evaluation.confusion, priorities(evaluation).beta
    assert confusion is not None
    if evaluation.prevalence is not None:
        confusion = confusion.at_prevalence(evaluation.prevalence)
    hover = "%{y:.1%} at beta %{x}"
    return Chart(
        "F-beta against beta",
        "At beta 0 the score is precision alone; as beta grows, missed cases count for more and "
        "it slides towards recall.",
        figure(
            [
                line(_BETAS, confusion.fbeta(_BETAS), drawing.ALARM, hover, uid="curve"),
                _dot(beta, confusion.fbeta(beta)),
            ],
            axis("Beta"),
            share_axis("F-beta"),
        ),
    )


def _restated(entry: ModelResult) -> Counts:
    assert entry.scored.stops is not None
    return entry.scored.stops.counts.restated(entry.evaluation.prevalence)


def _share_of_positives(counts: Counts) -> float:
    return float((counts.tp + counts.fn) / counts.total())


def _score_axis(spread: Spread, title: str) -> Json:
    return axis(title, range=spread.edges[[0, -1]].tolist())


def _dot(x: Any, y: Any, colour: str = drawing.INK) -> Json:
    look = {"color": colour, "size": 12, "line": {"color": "white", "width": 2}}
    place = {"x": [float(x)] if np.isfinite(x) else [None], "y": numbers(y), "cliponaxis": False}
    return {"type": "scatter", "mode": "markers", "uid": "dot", "marker": look, **place} | {
        "hoverinfo": "skip"
    }


def _upright(x: float | None) -> Json:
    place = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "line": {"color": drawing.INK, "width": 2}} | place
