"""Figures of one class against the rest. report.js moves the traces that have a `uid`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ginigrove.evaluation.goals import Cost, FBeta, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, rate, ratio
from ginigrove.report import drawing
from ginigrove.report.content import ModelResult, ScoreHistogram, ThresholdCounts
from ginigrove.report.drawing import Chart, Json, axis, chart, line, literal, share_axis
from ginigrove.report.words import other_label
from ginigrove.runtime.text import counted

_BETAS = np.linspace(0, 10, 101)


def priorities(evaluation: Performance) -> tuple[float, float, float]:
    """The goal's beta, cost of a false positive and cost of a false negative; 1 if it has none."""
    goal = parse_goal(evaluation.goal) if evaluation.goal else None
    fp, fn = (goal.fp, goal.fn) if isinstance(goal, Cost) else (1.0, 1.0)
    return goal.beta if isinstance(goal, FBeta) else 1.0, fp, fn


def threshold_charts(model: ModelResult) -> dict[str, Chart]:
    """The figures that follow the slider. Predicted labels have only the one for beta."""
    if (c := model.evaluation.confusion) is None:
        return {}
    at_threshold = Counts(c.tp, c.fp, c.fn, c.tn).restated(model.evaluation.prevalence)
    beta, *costs = priorities(model.evaluation)
    if (histogram := model.scores.histogram) is None:
        return {"beta": _beta(at_threshold, beta)}
    table, x = _restated(model), axis("Threshold", range=histogram.edges[[0, -1]].tolist())
    return {
        "scores": _scores(model, histogram),
        "trade_off": _trade_off(table, x, beta),
        "precision_recall": precision_recall([model]),
        "roc": roc([model]),
        "beta": _beta(at_threshold, beta),
        "cost": _cost(table, x, *costs),
    }


def precision_recall(models: Sequence[ModelResult]) -> Chart:
    traces = _curves(models, "recall", "precision", "finds %{x:.1%}; %{y:.1%} of flags are real")
    for curve in traces[::2]:
        curve["line"]["shape"] = "hv"  # a slope between two thresholds would flatter
    chance = rate("precision", _restated(models[0]).counts.at(0))  # with every row flagged
    return chart(
        "Precision against recall",
        "Each point of a curve is a threshold; the top right corner would be perfect, and the "
        "dotted line is flagging at random.",
        [drawing.guide([0, 1], [chance, chance]), *traces],
        share_axis("Real cases found (recall)"),
        share_axis("Flags that are real (precision)"),
    )


def roc(models: Sequence[ModelResult]) -> Chart:
    traces = _curves(models, "fpr", "recall", "finds %{y:.1%}; flags %{x:.1%} of the others")
    return chart(
        "Cases found against false alarms (ROC)",
        "The nearer a curve comes to the top left corner, the better real cases rank above the "
        "rest; the dotted line is chance.",
        [drawing.guide([0, 1], [0, 1]), *traces],
        share_axis("Other rows flagged by mistake"),
        share_axis("Real cases found (recall)"),
    )


def _curves(models: Sequence[ModelResult], across: str, up: str, hover: str) -> list[Json]:
    """A curve for each model, with a dot at its threshold."""
    traces = []
    for index, model in enumerate(models):
        _, counts, chosen, *_ = _restated(model)
        x = 1 - rate("specificity", counts) if across == "fpr" else rate(across, counts)
        y, colour = rate(up, counts), drawing.series_colour(index)
        if len(models) == 1:
            return [line(x, y, colour, hover), _dot(x[chosen], y[chosen])]
        dot = _dot(x[chosen], y[chosen], colour) | {"uid": f"dot{index}"}
        traces += [line(x, y, colour, hover, name=literal(model.name, 24)), dot]
    return traces


def _scores(model: ModelResult, histogram: ScoreHistogram) -> Chart:
    evaluation, edges = model.evaluation, histogram.edges
    classes = (
        (evaluation.positive, histogram.positives, 1, drawing.FOUND),
        (other_label(evaluation), histogram.negatives, -1, drawing.QUIET),
    )
    bars = [
        {
            "type": "bar",
            "name": literal(label, 24),
            "x": (edges[1:] / 2 + edges[:-1] / 2).tolist(),
            "y": drawing.numbers(side * ratio(rows, rows.max())),
            "customdata": rows.tolist(),
            "marker": {"color": colour},
            "hovertemplate": "%{customdata:,} rows<extra></extra>",
        }
        for label, rows, side, colour in classes
    ]
    shading = {"type": "rect", "fillcolor": drawing.ALARM, "opacity": 0.09, "line": {"width": 0}}
    flagged = _upright(evaluation.threshold) | shading | {"x1": float(edges[-1]), "layer": "below"}
    beyond = f" The end bars also hold {counted(histogram.outliers, 'row')} beyond the axis."
    return chart(
        "How the two kinds of row score",
        "Real cases point up and the other rows down; everything in the shaded part, right of "
        "the threshold, is flagged." + (beyond if histogram.outliers else ""),
        bars,
        axis(model.score_name.capitalize(), range=edges[[0, -1]].tolist()),
        axis("Rows (each kind to its own scale)", showticklabels=False, showgrid=False),
        shapes=[_upright(evaluation.threshold), flagged],
        barmode="relative",
        bargap=0.08,
    )


def _trade_off(table: ThresholdCounts, x: Json, beta: float) -> Chart:
    def curve(name: str, values: Any, colour: str) -> Json:
        return _against_threshold(table, values, colour, f"{name} %{{y:.1%}}") | {"name": name}

    return chart(
        "The trade-off",
        "A higher threshold finds fewer real cases (recall) but makes the flags more often "
        "right (precision); F-beta peaks where they balance.",
        [
            curve("Recall", rate("recall", table.counts), drawing.FOUND),
            curve("Precision", rate("precision", table.counts), drawing.BLUE),
            curve("F-beta", formulas.fbeta(table.counts, beta), drawing.ALARM) | {"uid": "curve"},
        ],
        x,
        share_axis(),
        shapes=[_upright(float(table.thresholds[table.chosen]))],
    )


def _cost(table: ThresholdCounts, x: Json, fp: float, fn: float) -> Chart:
    costs = formulas.cost(table.counts, fp, fn)
    curve = _against_threshold(table, costs, drawing.MISSED, "costs %{y:,}") | {"uid": "curve"}
    return chart(
        "What the mistakes cost",
        "At the two costs that you set, the lowest point of the curve is the cheapest threshold.",
        [curve, _dot(table.thresholds[table.chosen], costs[table.chosen])],
        x,
        axis("Cost of all mistakes", rangemode="tozero"),
    )


def _beta(counts: Counts, beta: float) -> Chart:
    curve = line(_BETAS, formulas.fbeta(counts, _BETAS), drawing.ALARM, "%{y:.1%} at beta %{x}")
    return chart(
        "F-beta against beta",
        "At beta 0 the score is precision alone; as beta grows, missed cases count for more and "
        "it slides towards recall.",
        [curve | {"uid": "curve"}, _dot(beta, formulas.fbeta(counts, beta))],
        axis("Beta"),
        share_axis("F-beta"),
    )


def _restated(model: ModelResult) -> ThresholdCounts:
    """The model's counts at each threshold, at the prevalence in use."""
    table = model.scores.by_threshold
    assert table is not None
    return table._replace(counts=table.counts.restated(model.evaluation.prevalence))


def _against_threshold(table: ThresholdCounts, values: Any, colour: str, hover: str) -> Json:
    """A staircase: each value holds up to the lowest score that its threshold flags."""
    is_last_of_cut = table.up_to < np.r_[table.thresholds[1:], -np.inf]
    trace = line([], values, colour, f"{hover} at %{{x}}")
    trace["line"]["shape"] = "vh"
    return trace | {"x": np.where(is_last_of_cut, table.up_to, table.thresholds).tolist()}


def _dot(x: Any, y: Any, colour: str = drawing.INK) -> Json:
    marker = {"color": colour, "size": 12, "line": {"color": "white", "width": 2}}
    look = {"mode": "markers", "marker": marker, "cliponaxis": False, "hoverinfo": "skip"}
    place = {"x": [float(x) if np.isfinite(x) else None], "y": drawing.numbers(y)}
    return {"type": "scatter", "uid": "dot"} | look | place


def _upright(x: float | None) -> Json:
    place = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "line": {"color": drawing.INK, "width": 2}} | place
