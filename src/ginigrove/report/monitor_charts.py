"""The charts of `monitor`: each column against training, and the share flagged by period."""

from typing import Any

import numpy as np

from ginigrove.report import drawing
from ginigrove.report.drawing import Chart, Json, axis, chart, literal, numbers
from ginigrove.report.sections.monitoring import checked_part, shown_by


def monitor_charts(m: Json, spreads: Json) -> dict[str, Chart]:
    """Draw the charts of `monitor`. `spreads` is as a `Monitoring` keeps it."""
    shifts, charts = {each["column"]: each for each in m["columns"]}, {}
    for place, (column, (labels, expected, found, *where)) in enumerate(spreads.items()):
        shift, level = shifts[column], None
        if any(where):
            cut_by, level = where[0]
            period = next(each for each in m["by"][cut_by] if each["level"] == level)
            shift = next(each for each in period["columns"] if each["column"] == column)
        charts[f"column_{place}"] = _spread(shift, labels, expected, found, level)
    for place, (column, shown) in enumerate(shown_by(m).items()):
        if m["flagged"] and shown:
            charts[f"by_{place}"] = _periods(column, shown)
    return charts


def _spread(shift: Json, labels: list[str], expected: Any, found: Any, level: str | None) -> Chart:
    shown = np.flatnonzero(np.maximum(expected, found) >= 0.0005)
    names, colour = [labels[n] for n in shown], drawing.MISSED if shift["shifted"] else drawing.BLUE
    now = "These rows" if level is None else literal(level, 24)
    sides = [("In training", expected, drawing.QUIET), (now, found, colour)]
    bars = [
        {"type": "bar", "orientation": "h", "name": name, "x": numbers(shares[shown])}
        | {"marker": {"color": tone}, "hovertemplate": "%{x:.1%}"}
        for name, shares, tone in sides
    ]
    state = "Shifted in some rare levels" if shift["periods"] else "Not shifted"
    if shift["shifted"]:
        where = "" if level is None else f" in {level}"
        state = f"Shifted{where}: {'; '.join(filter(None, [shift['change'], shift['detail']]))}"
    x = axis("Share of rows", tickformat=".0%", nticks=6)
    y = drawing.name_axis(names, 20, range=[len(names) - 0.5, -0.5], ticklabelstandoff=4)
    return chart(checked_part(shift), f"{state}. PSI {shift['psi']:.3f}.", bars, x, y, height=380)


def _periods(column: str, periods: list[Json]) -> Chart:
    counts, names = [each["flagged"] for each in periods], [each["level"] for each in periods]
    along, colours = range(len(names)), (drawing.BLUE, drawing.MISSED)
    shares, hover = [count["share"] for count in counts], "%{y:.1%} in %{customdata}"
    alarms = [each["alarm"] for each in periods]
    marker = {
        "size": [14 if alarm else 8 for alarm in alarms],
        "symbol": ["diamond" if alarm else "circle" for alarm in alarms],
        "color": [colours[alarm] for alarm in alarms],
        "opacity": 1,
    }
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
    bands = [
        {"type": "rect", "yref": "paper", "x0": place - 0.5, "x1": place + 0.5, "y0": 0, "y1": 1}
        | {"fillcolor": drawing.MISSED, "opacity": 0.1, "layer": "below", "line": {"width": 0}}
        for place in np.flatnonzero(alarms).tolist()
    ]
    if bands:
        caption += " A shaded band with a diamond marks an alarm, which the table explains."
    return chart(f"The share of rows flagged, by {column}", caption, traces, x, y, shapes=bands)
