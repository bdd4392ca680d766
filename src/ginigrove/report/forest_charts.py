"""Figures of the forest itself: enough trees, which columns matter, and in which direction."""

from collections.abc import Sequence

import numpy as np

from ginigrove.report import drawing
from ginigrove.report.drawing import (
    Chart,
    Json,
    axis,
    colour_of,
    error_bars,
    figure,
    line,
    literal,
    name_axis,
    numbers,
)
from ginigrove.report.words import metric_name

LEADING_COLUMNS = 12
_NAME_CELLS = 22
_BAR_PIXELS = 26
_IMPORTANCES = {
    "permutation": (
        "When it is shuffled",
        "The accuracy lost when a column is scrambled; a whisker that reaches 0 means that the "
        "column may not matter.",
        "Permutation importance",
        drawing.FOUND,
    ),
    "corrected_gini": (
        "On rows a tree never saw",
        "How much the column's splits still sort the classes on unseen rows; near or below 0 is "
        "noise.",
        "Corrected Gini importance",
        drawing.BLUE,
    ),
    "gini": (
        "On the training rows",
        "The usual measure, shown for comparison; it flatters columns with many different values.",
        "Plain Gini importance",
        drawing.QUIET,
    ),
}


def forest_charts(importance: Sequence[Json], diagnostics: Json | None) -> dict[str, Chart | None]:
    charts = {f"importance_{key}": _importance(importance, key) for key in _IMPORTANCES}
    if diagnostics is None:
        return charts
    charts["trees"] = _trees(diagnostics["oob_curve"])
    scale = _shared_range(diagnostics["dependence"])
    classes = sorted({name for each in diagnostics["dependence"] for name in each["classes"]})
    for place, dependence in enumerate(diagnostics["dependence"], 1):
        charts[f"dependence_{place}"] = _dependence(dependence, scale, classes)
    return charts


def _trees(curve: Json) -> Chart | None:
    if not curve["trees"]:
        return None
    trace = line(curve["trees"], curve["scores"], drawing.BLUE, "%{y:.3f} with %{x} trees")
    if len(curve["trees"]) == 1:
        trace["mode"] = "markers"
    return Chart(
        "Are there enough trees?",
        "This scores each row by the trees that never saw it (out of bag); once the curve is "
        "flat, more trees will not help.",
        figure([trace], axis("Trees", rangemode="tozero"), axis(metric_name(curve["metric"]))),
    )


def _importance(importance: Sequence[Json], key: str) -> Chart | None:
    title, reading, measure, colour = _IMPORTANCES[key]
    leading = importance[:LEADING_COLUMNS]

    def values(name: str) -> np.ndarray:
        return np.array([entry.get(name) for entry in leading], dtype=np.float64)

    if np.isnan(values(key)).all():
        return None
    names = [entry["column"] for entry in leading]
    bars = _bars(values(key), names, colour)
    if key == "permutation":
        bounds = values("permutation_low"), values("permutation_high")
        bars["error_x"] = error_bars(values(key), *bounds, drawing.INK)
    return Chart(title, reading, _bar_figure([bars], names, _percent_axis(measure)))


def _dependence(dependence: Json, scale: list[float], all_classes: list[str]) -> Chart:
    labels, classes = dependence["labels"], dependence["classes"]
    is_category = dependence["kind"] == "category"
    # A class keeps its colour from figure to figure, if there are colours enough.
    order = all_classes if len(all_classes) <= len(drawing.SERIES) else sorted(classes)
    traces = []
    for name, shares in sorted(zip(classes, dependence["probabilities"], strict=True)):
        index = order.index(name)
        if is_category:
            trace = _bars(shares, labels, colour_of(index))
        else:
            trace = line([], shares, colour_of(index), "%{y:.1%} at %{customdata}")
            trace |= {"mode": "lines+markers", "marker": {"size": 4}}
            trace["customdata"] = texts = list(map(literal, labels))
            trace["x"] = texts if dependence["kind"] == "date" else dependence["values"]
        traces.append(trace | ({"name": literal(name, 16)} if len(classes) > 1 else {}))
    whose = literal(classes[0], _NAME_CELLS) if len(classes) == 1 else "each class"
    chance = _percent_axis(f"Probability of {whose}", range=scale)
    if is_category:
        drawn = _bar_figure(traces, labels, chance)
        drawn["layout"]["height"] = max(drawn["layout"]["height"], 200)
    else:
        drawn = figure(traces, axis(literal(dependence["name"], 40)), chance, height=260)
    return Chart(dependence["name"], _dependence_reading(dependence), drawn)


def _dependence_reading(dependence: Json) -> str:
    reading = "The mean probability if every row had this value"
    if dependence["levels_left_out"]:
        reading += f" ({dependence['levels_left_out']:,} rarer ones are left out)"
    if dependence["missing"] is not None and len(dependence["classes"]) == 1:
        reading += f"; with the value missing it is {dependence['missing'][0]:.1%}"
    return f"{reading}."


def _shared_range(dependences: list[Json]) -> list[float]:
    """One scale for all columns, so that a flat curve looks flat."""
    highest = max((np.max(each["probabilities"]) for each in dependences), default=1.0)
    return [0.0, 1.08 * float(highest)]


def _bars(values: object, names: Sequence[object], colour: str) -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "x": numbers(values),
        "y": list(range(len(names))),
        "customdata": list(map(literal, names)),
        "marker": {"color": colour},
        "hovertemplate": "%{customdata}: %{x:.2%}<extra></extra>",
    }


def _bar_figure(traces: list[Json], names: Sequence[object], across: Json) -> Json:
    down = name_axis(names, _NAME_CELLS, range=[len(names) - 0.5, -0.5], ticklabelstandoff=4)
    height = 70 + len(names) * max(_BAR_PIXELS, 9 * len(traces)) + 40 * (len(traces) > 1)
    return figure(traces, across, down, height=height, bargap=0.3)


def _percent_axis(title: str, **settings: object) -> Json:
    return axis(title, tickformat=".3~%", zeroline=True, zerolinecolor=drawing.QUIET, **settings)
