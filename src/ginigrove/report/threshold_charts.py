"""Figures of one class against the rest. report.js moves the traces that have a `uid`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ginigrove.evaluation.goals import FBeta
from ginigrove.evaluation.results import Performance
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, rate, ratio
from ginigrove.report import drawing
from ginigrove.report.content import ModelResult, ScoreHistogram, ThresholdCounts
from ginigrove.report.drawing import Chart, Json, axis, chart, line, literal, share_axis
from ginigrove.report.metrics import figure
from ginigrove.report.words import has_only_flags, other_label, tallies
from ginigrove.runtime.text import counted

_BETAS = np.linspace(0, 10, 101)
_RISKS = np.arange(100) / 100
_BENEFIT = "net benefit %{y:.3f} at %{x:.1%}"
_SHADING = {"type": "rect", "fillcolor": drawing.ALARM, "opacity": 0.09, "line": {"width": 0}}


def priorities(evaluation: Performance) -> tuple[float, float, float]:
    """Return the goal's beta and its costs of a false alarm and a miss, each 1 if not given."""
    goal = evaluation.parsed_goal
    costs = None if goal.columns else goal.costs
    fp, fn = (costs.fp, costs.fn) if costs else (1.0, 1.0)
    return goal.beta if isinstance(goal, FBeta) else 1.0, fp, fn


def threshold_charts(model: ModelResult) -> dict[str, Chart]:
    """Draw the charts that follow the slider, or those that suit a decision with no slider."""
    if model.evaluation.confusion is None or has_only_flags(model.evaluation):
        return {}
    beta, *costs = priorities(model.evaluation)
    lean = {"beta": _beta(_decided(model), beta)}
    if (histogram := model.scores.histogram) is None:
        return lean
    scores = {"scores": _scores(model, histogram)}
    curves = {"precision_recall": precision_recall([model]), "roc": roc([model])}
    if model.evaluation.threshold is None:
        return scores | curves
    table, x = _restated(model), axis("Threshold", range=histogram.edges[[0, -1]].tolist())
    trade_off, cost = _trade_off(table, x, beta), _cost(table, x, *costs)
    return scores | {"trade_off": trade_off} | curves | lean | {"cost": cost}


def decision_curve(models: Sequence[ModelResult]) -> Chart | None:
    """Draw the net benefit at each threshold probability (Vickers and Elkin, 2006)."""
    if models[0].evaluation.confusion is None:
        return None
    c = _decided(models[0])
    everyone = Counts(c.tp + c.fn, c.fp + c.tn, 0.0, 0.0)
    positive_rate, traces, reach = float(rate("precision", everyone)), [], 0.0
    for index, model in enumerate(models):
        if (curve := model.scores.by_risk) is None:
            risks, counts = _RISKS * min(1.0, 20 * positive_rate), _decided(model)
        else:
            risks, counts = curve.risks, curve.counts.restated(model.evaluation.prevalence)
        name = literal(model.name, 24) or ("This decision" if curve is None else "This model")
        benefit, reach = formulas.net_benefit(counts, risks), max(reach, risks[-1])
        traces.append(line(risks, benefit, drawing.series_colour(index), _BENEFIT, name=name))
    if not 0 < positive_rate < 1:
        return None
    risks = np.linspace(0, reach, len(_RISKS))
    traces += [
        drawing.guide(risks, formulas.net_benefit(everyone, risks)) | {"name": "Flag all"},
        line([0, reach], [0, 0], drawing.MUTED, "", name="Flag none", hoverinfo="skip"),
    ]
    return chart(
        "Is it worth acting on? (decision curve)",
        "Pick the risk at which you would act: the highest line there is the best policy. Net "
        "benefit is the real cases found a row, less false alarms weighted by that risk's odds.",
        traces,
        axis("Threshold probability", tickformat=".3~%", range=[0, reach]),
        axis("Net benefit", range=[-0.15 * positive_rate, 1.08 * positive_rate]),
    )


def precision_recall(models: Sequence[ModelResult]) -> Chart:
    traces = _curves(models, "recall", "precision", "finds %{x:.1%}; %{y:.1%} of flags are real")
    for model, curve in zip(models, traces[::2], strict=True):
        # A slope between two thresholds would flatter.
        curve["line"]["shape"] = "vh" if model.low else "hv"
    c = _decided(models[0])
    chance = ratio(c.tp + c.fn, c.total())
    return chart(
        _title("Precision against recall", models),
        "Each point of a curve is a threshold; the top right corner would be perfect, and the "
        "dotted line is flagging at random.",
        [drawing.guide([0, 1], [chance, chance]), *traces],
        share_axis("Real cases found (recall)"),
        share_axis("Flags that are real (precision)"),
    )


def roc(models: Sequence[ModelResult]) -> Chart:
    traces = _curves(models, "fpr", "recall", "finds %{y:.1%}; flags %{x:.1%} of the others")
    for model, curve in zip(models, traces[::2], strict=True):
        auc = figure(model.evaluation.metrics["roc_auc"], "roc_auc")
        own = f"AUC {auc.text}" if auc.interval else "No AUC"
        if len(models) == 1 and auc.interval:
            own += f" ({auc.interval})"
        curve["name"] = f"{literal(model.name, 18)}: {own}" if model.name else own
    return chart(
        _title("Cases found against false alarms (ROC)", models),
        "The nearer a curve comes to the top left corner, the better real cases rank above the "
        "rest; the dotted line is chance.",
        [drawing.guide([0, 1], [0, 1]), *traces],
        share_axis("Other rows flagged (1 - specificity)"),
        share_axis("Real cases found (sensitivity)"),
        showlegend=True,
        legend={"x": 1, "xanchor": "right", "y": 0.03, "bgcolor": "rgba(255,255,255,0.8)"},
    )


def _title(text: str, models: Sequence[ModelResult]) -> str:
    return text if len(models) == 1 else f"{text}, for each model"


def _curves(models: Sequence[ModelResult], across: str, up: str, hover: str) -> list[Json]:
    """Draw a curve and a dot for each model. Under costs by row, the dot may be off its curve."""

    def places(counts: Counts) -> tuple[Any, Any]:
        x = 1 - rate("specificity", counts) if across == "fpr" else rate(across, counts)
        return x, rate(up, counts)

    traces = []
    for index, model in enumerate(models):
        colour, decided = drawing.series_colour(index), places(_decided(model))
        curve = line(*places(_restated(model).counts), colour, hover)
        if len(models) == 1:
            return [curve, _dot(*decided)]
        dot = _dot(*decided, colour) | {"uid": f"dot{index}"}
        traces += [curve | {"name": literal(model.name, 24)}, dot]
    return traces


def _scores(model: ModelResult, histogram: ScoreHistogram) -> Chart:
    evaluation, edges = model.evaluation, histogram.edges
    unit = "weighted rows" if evaluation.weighted else "rows"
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
            "customdata": drawing.numbers(rows),
            "marker": {"color": colour},
            "hovertemplate": "%{customdata:,} " + unit + "<extra></extra>",
        }
        for label, rows, side, colour in classes
    ]
    caption, shapes = "Real cases point up and the other rows down.", []
    if (threshold := evaluation.threshold) is not None:
        side, end = ("left", edges[0]) if model.low else ("right", edges[-1])
        caption += f" Everything in the shaded part, {side} of the threshold, is flagged."
        flagged = _upright(threshold) | _SHADING | {"x1": float(end), "layer": "below"}
        shapes = [_upright(threshold), flagged]
    if histogram.outliers:
        beyond = "the rows" if evaluation.weighted else counted(round(histogram.outliers), "row")
        caption += f" The end bars also hold {beyond} beyond the axis."
    return chart(
        "How the two kinds of row score",
        caption,
        bars,
        axis(literal(model.column or model.score_name.capitalize()), range=edges[[0, -1]].tolist()),
        axis(f"{unit.capitalize()} (each to its own scale)", showticklabels=False, showgrid=False),
        shapes=shapes,
        barmode="relative",
        bargap=0.08,
    )


def _trade_off(table: ThresholdCounts, x: Json, beta: float) -> Chart:
    def curve(name: str, values: Any, colour: str) -> Json:
        return _against_threshold(table, values, colour, f"{name} %{{y:.1%}}") | {"name": name}

    return chart(
        "The trade-off",
        "A stricter threshold finds fewer real cases (recall) but makes the flags more often "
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
        axis("Cost of all mistakes, at face value", rangemode="tozero"),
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


def _decided(model: ModelResult) -> Counts:
    """The counts of the model's decision, at the prevalence in use."""
    c = tallies(model.evaluation).confusion
    assert c is not None
    return Counts(c.tp, c.fp, c.fn, c.tn).restated(model.evaluation.prevalence)


def _restated(model: ModelResult) -> ThresholdCounts:
    """The model's counts at each threshold, at the prevalence in use."""
    table = model.scores.by_threshold
    assert table is not None
    return table._replace(counts=table.counts.restated(model.evaluation.prevalence))


def _against_threshold(table: ThresholdCounts, values: Any, colour: str, hover: str) -> Json:
    """Draw a staircase. Each value holds up to the lowest score that its threshold flags."""
    is_last_of_cut = table.up_to < np.r_[table.thresholds[1:], -np.inf]
    trace = line([], values, colour, f"{hover} at %{{x}}")
    trace["line"]["shape"] = "vh"
    return trace | {"x": np.where(is_last_of_cut, table.up_to, table.thresholds).tolist()}


def _dot(x: Any, y: Any, colour: str = drawing.INK) -> Json:
    marker = {"color": colour, "size": 12, "line": {"color": "white", "width": 2}}
    look = {"mode": "markers", "marker": marker, "cliponaxis": False, "hoverinfo": "skip"}
    place = {"x": [float(x) if np.isfinite(x) else None], "y": drawing.numbers(y)}
    return {"type": "scatter", "uid": "dot"} | look | place


def _upright(x: float) -> Json:
    place = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "line": {"color": drawing.INK, "width": 2}} | place
