"""Figures of the model itself: enough trees, which columns matter, and in which direction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ginigrove.report import drawing
from ginigrove.report.content import Content
from ginigrove.report.drawing import Chart, Json, axis, chart, line, literal
from ginigrove.report.group_charts import estimate_points
from ginigrove.report.metrics import metric
from ginigrove.report.words import in_calendar_order
from ginigrove.runtime.spelling import label_text

_LEADING_COLUMNS = 12
_MOST_EFFECTS, _MOST_LEVELS, _MOST_CLASSES = 30, 12, 5
_NAME_CELLS = 22
_BAR_PIXELS, _LEGEND_PIXELS = 26, 22
_IMPORTANCES = {
    "permutation": (
        "What is lost when a column is shuffled",
        "The balanced accuracy that is lost when the column is scrambled; a whisker that "
        "reaches 0 means that the column may not matter.",
        "Permutation importance",
        drawing.FOUND,
    ),
    "corrected_gini": (
        "Importance on rows that a tree never saw",
        "How much the column's splits still sort the classes on unseen rows; near or below 0 is "
        "noise.",
        "Corrected Gini importance",
        drawing.BLUE,
    ),
    "gini": (
        "Importance on the training rows",
        "The usual measure, shown for comparison; it flatters columns with many different values.",
        "Plain Gini importance",
        drawing.QUIET,
    ),
}


def forest_charts(content: Content) -> dict[str, Chart | None]:
    importance, diagnostics = content.importance, content.diagnostics
    charts = {f"importance_{key}": _importance(importance, key) for key in _IMPORTANCES}
    if diagnostics is None:
        return charts
    charts["trees"] = _trees(diagnostics["oob_curve"])
    dependences = diagnostics["dependence"]
    # One scale for all columns, so that a flat curve looks flat.
    top = 1.08 * max((float(np.max(each["probabilities"])) for each in dependences), default=1.0)
    effects = _effects(content.equation, content.evaluation.positive)
    charts["selection"] = _selection(getattr(content.evaluation, "selection", None))
    classes = sorted({name for each in (*dependences, *effects) for name in each["classes"]})
    for place, dependence in enumerate(dependences, 1):
        charts[f"dependence_{place}"] = _dependence(dependence, [0.0, top], classes)
    reach = 1.08 * max((float(np.abs(each["log_odds"]).max()) for each in effects), default=1.0)
    for place, effect in enumerate(effects, 1):
        charts[f"effect_{place}"] = _effect(effect, [-reach, reach], classes)
    return charts


def _effects(equation: Any, positive: Any) -> list[Json]:
    """Return the leading terms as curves, of the positive class or of those that they move most."""
    effects = []
    for term in (
        [term for term in equation.terms if term.labels][:_MOST_EFFECTS] if equation else ()
    ):
        shown = np.argsort(-np.ptp(term.log_odds, axis=1), kind="stable")[:_MOST_CLASSES].tolist()
        if positive is not None:
            shown = [equation.classes.index(label_text(positive))]
        by_class = {"classes": equation.classes, "log_odds": term.log_odds, "missing": term.missing}
        own = {key: [values[place] for place in shown] for key, values in by_class.items()}
        effects.append(vars(term) | own | {"levels_left_out": 0})
    return effects


def _selection(selection: Any) -> Chart | None:
    if selection is None:
        return None
    sizes = [step.columns for step in selection.steps]
    areas = [step.metrics["roc_auc"] for step in selection.steps]
    trace = estimate_points(sizes, areas, drawing.BLUE, "%{y:.3f} with %{x} columns")
    is_kept = [size == len(selection.kept) for size in sizes]
    trace["marker"] = {
        "symbol": ["diamond" if own else "circle" for own in is_kept],
        "size": [14 if own else 7 for own in is_kept],
        "opacity": 1,
    }
    return chart(
        "ROC AUC by the number of columns",
        "Each fold chose its own columns. Whiskers are 95% intervals, and the diamond is the "
        "number that was kept.",
        [trace],
        axis("Columns", type="log", tickvals=sizes, showgrid=False),
        axis(metric("roc_auc").name),
    )


def _trees(curve: Json | None) -> Chart | None:
    if not (curve and curve["trees"]):
        return None
    mode = "lines" if len(curve["trees"]) > 1 else "markers"
    hover = "%{y:.3f} with %{x} trees"
    return chart(
        "Are there enough trees?",
        "This scores each row by the trees that never saw it (out of bag); once the curve is "
        "flat, more trees will not help.",
        [line(curve["trees"], curve["scores"], drawing.BLUE, hover, mode=mode)],
        axis("Trees", rangemode="tozero"),
        axis(metric(curve["metric"]).name),
    )


def _importance(importance: Sequence[Json], key: str) -> Chart | None:
    title, caption, measure, colour = _IMPORTANCES[key]
    leading = importance[:_LEADING_COLUMNS]
    values, low, high = (
        np.array([record.get(key + end) for record in leading], dtype=np.float64)
        for end in ("", "_low", "_high")
    )
    if np.isnan(values).all():
        return None
    names = [record["column"] for record in leading]
    bars = _bars(values, names, colour)
    if key == "permutation":
        bars["error_x"] = drawing.error_bars(values, low, high, drawing.INK)
    return _bar_chart(title, caption, [bars], names, _percent_axis(measure))


def _dependence(dependence: Json, y_range: list[float], all_classes: list[str]) -> Chart:
    scale = _percent_axis(f"Probability of {_whose(dependence)}", range=y_range)
    caption = "The mean probability if every row had this value"
    drawn = _column_chart(dependence, "probabilities", ".1%", caption, scale, all_classes)
    return drawn._replace(title=f"Probability by {drawn.title}")


def _effect(effect: Json, y_range: list[float], all_classes: list[str]) -> Chart:
    title = f"Log odds of {_whose(effect)}"
    scale = axis(title, range=y_range, zeroline=True, zerolinecolor=drawing.QUIET)
    caption = "What this value adds, beside an average row"
    if effect["kind"] == "category" and len(effect["labels"]) > _MOST_LEVELS:
        values = np.array(effect["log_odds"])
        kept = np.sort(np.abs(values).max(axis=0).argsort()[-_MOST_LEVELS:])
        effect = effect | {
            "log_odds": values[:, kept],
            "labels": [effect["labels"][k] for k in kept],
        }
        caption += f", for the {_MOST_LEVELS} strongest levels"
    drawn = _column_chart(effect, "log_odds", "+.2f", caption, scale, all_classes)
    return drawn._replace(title=f"Log odds by {drawn.title}")


def _whose(curve: Json) -> str:
    return literal(curve["classes"][0], _NAME_CELLS) if len(curve["classes"]) == 1 else "each class"


def _column_chart(
    curve: Json, key: str, spec: str, caption: str, scale: Json, all_classes: list[str]
) -> Chart:
    """Draw `curve[key]` against a column's values, by class. `spec` is its number format."""
    column, kind, labels, classes = (curve[k] for k in ("name", "kind", "labels", "classes"))
    places = in_calendar_order(range(len(labels)), labels.__getitem__)
    labels = [labels[place] for place in places]
    # A class keeps its colour from figure to figure, if there are colours enough.
    order = all_classes if len(all_classes) <= len(drawing.SERIES) else sorted(classes)
    traces = []
    for name, values in sorted(zip(classes, curve[key], strict=True), key=lambda pair: pair[0]):
        colour = drawing.series_colour(order.index(name))
        if kind == "category":
            trace = _bars(np.take(values, places), labels, colour, spec)
        else:
            trace = line([], values, colour, f"%{{y:{spec}}} at %{{customdata}}")
            trace |= {"mode": "lines+markers", "marker": {"size": 4}}
            trace["customdata"] = texts = list(map(literal, labels))
            trace["x"] = texts if kind == "date" else curve["values"]
        traces.append(trace | ({"name": literal(name, 16)} if len(classes) > 1 else {}))
    if curve["levels_left_out"]:
        caption += f" ({curve['levels_left_out']:,} rarer ones are left out)"
    if curve["missing"] is not None and len(classes) == 1:
        caption += f"; with the value missing it is {curve['missing'][0]:{spec}}"
    if kind == "category":
        return _bar_chart(column, f"{caption}.", traces, labels, scale, least_height=200)
    height = 260 + _LEGEND_PIXELS * (len(traces) - 1)
    return chart(column, f"{caption}.", traces, axis(literal(column, 40)), scale, height=height)


def _bars(values: object, names: Sequence[object], colour: str, spec: str = ".2%") -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "x": drawing.numbers(values),
        "y": list(range(len(names))),
        "customdata": list(map(literal, names)),
        "marker": {"color": colour},
        "hovertemplate": f"%{{customdata}}: %{{x:{spec}}}<extra></extra>",
    }


def _bar_chart(
    title: str, caption: str, bars: list[Json], names: list[str], x: Json, least_height: int = 0
) -> Chart:
    y = drawing.name_axis(names, _NAME_CELLS, range=[len(names) - 0.5, -0.5], ticklabelstandoff=4)
    height = 70 + len(names) * max(_BAR_PIXELS, 9 * len(bars))
    if len(bars) > 1:
        height += _LEGEND_PIXELS * len(bars)
    return chart(title, caption, bars, x, y, height=max(height, least_height), bargap=0.3)


def _percent_axis(title: str, **settings: object) -> Json:
    return axis(title, tickformat=".3~%", zeroline=True, zerolinecolor=drawing.QUIET, **settings)
