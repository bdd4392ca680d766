"""The charts of `monitor`: each column against training, and the share flagged by period."""

from typing import Any

import numpy as np

from ginigrove.report import drawing
from ginigrove.report.drawing import Chart, Json, axis, chart, literal, numbers
from ginigrove.report.sections.monitoring import checked_part, periods_of


def monitor_charts(m: Json, spreads: Json) -> dict[str, Chart]:
    """Draw the charts of `monitor`. `spreads` has each bin's name, expected and found share."""
    shifts, charts = {each["column"]: each for each in m["columns"]}, {}
    for place, (column, bins) in enumerate(spreads.items()):
        charts[f"column_{place}"] = _spread(shifts[column], *bins)
    for place, column in enumerate(m["by"] or {}):
        if m["flagged"] and (shown := periods_of(m, column)):
            charts[f"by_{place}"] = _periods(column, shown)
    return charts


def _spread(shift: Json, labels: list[str], expected: Any, found: Any) -> Chart:
    shown = np.flatnonzero(np.maximum(expected, found) >= 0.0005)
    names, colour = [labels[n] for n in shown], drawing.MISSED if shift["shifted"] else drawing.BLUE
    sides = {"In training": (expected, drawing.QUIET), "These rows": (found, colour)}
    bars = [
        {"type": "bar", "orientation": "h", "name": name, "x": numbers(shares[shown])}
        | {"marker": {"color": tone}, "hovertemplate": "%{x:.1%}"}
        for name, (shares, tone) in sides.items()
    ]
    state = f"Shifted: {shift['change']}" if shift["shifted"] else "Not shifted"
    x = axis("Share of rows", tickformat=".0%", nticks=6)
    y = drawing.name_axis(names, 20, range=[len(names) - 0.5, -0.5], ticklabelstandoff=4)
    return chart(checked_part(shift), f"{state}. PSI {shift['psi']:.3f}.", bars, x, y, height=380)


def _periods(column: str, periods: list[Json]) -> Chart:
    counts, names = [each["flagged"] for each in periods], [each["level"] for each in periods]
    along, colours = range(len(names)), (drawing.BLUE, drawing.MISSED)
    shares, hover = [count["share"] for count in counts], "%{y:.1%} in %{customdata}"
    marker = {"size": 8, "color": [colours[count["shifted"]] for count in counts]}
    traces = [drawing.line(along, shares, drawing.BLUE, hover, mode="lines+markers", marker=marker)]
    traces[0]["customdata"] = list(map(literal, names))
    for end in ("low", "high"):
        limits = np.array([count[end] for count in counts], float)  # None is NaN, a gap
        traces.append(drawing.guide(along, limits / [each["rows"] for each in periods]))
    x = drawing.name_axis(names, 16)
    x |= {key: x[key][:: len(names) // 13 + 1] for key in ("tickvals", "ticktext")}
    caption = "Dotted lines bound the usual range, which is wider where there are few rows."
    caption = caption if any(count["high"] for count in counts) else "No range is usual here."
    y = axis("Flagged", tickformat=".3~%", rangemode="tozero")
    return chart(f"The share of rows flagged, by {column}", caption, traces, x, y)
