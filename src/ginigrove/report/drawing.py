"""What all figures share: colours, layout, and users' text made safe for Plotly.

A figure is Plotly's plain JSON. Its Python classes are slow to import and to build, and the page
needs none of them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ginigrove.runtime.text import elided, printable

Json = dict[str, Any]

INK, MUTED, GRID = "#1c2530", "#5b6673", "#e6e9ed"
FOUND, ALARM, MISSED, QUIET, BLUE = "#0b7a6b", "#c77700", "#b8324b", "#8793a1", "#2b62c4"
SERIES = (FOUND, BLUE, ALARM, MISSED, "#7a4fb5", "#5c4033", "#0aa2c0", "#d457b0", "#7c9a00")
_GOLDEN_ANGLE = 137.508  # Hues so many degrees apart stay spread out, however many there are.
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"

# Plotly reads tags and entities, $...$ as TeX and %{...} as a template, and has no plain mode.
_ENTITIES = {ord(letter): f"&#{ord(letter)};" for letter in "&<>$%"}


class Chart(NamedTuple):
    title: str
    caption: str
    figure: Json
    widths: tuple[int, int] | None = None
    """The least and the best width in pixels, if the chart cannot take any width."""


def literal(value: object, most: int = 80) -> str:
    """Escape a user's text so that Plotly shows it unchanged, and cut it to `most` cells."""
    return elided(printable(str(value)), most, "…").translate(_ENTITIES)


def numbers(values: Any) -> list[float | None]:
    """Round values to six digits, which keeps the page small. NaN becomes a gap in a line."""
    listed = np.asarray(values, dtype=np.float64).ravel().tolist()
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in listed]


def axis(title: str = "", **settings: Any) -> Json:
    # A fixed range lets a finger scroll the page rather than zoom the figure.
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 12}},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
    } | settings


def share_axis(title: str = "", **settings: Any) -> Json:
    return axis(title, **{"tickformat": ".0%", "range": [-0.03, 1.03]} | settings)


def name_axis(names: Sequence[object], most: int, title: str = "", **settings: Any) -> Json:
    """Make an axis with names at 0, 1, 2 and on. As data, some would be taken for dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [literal(n, most) for n in names]}
    return axis(title, showgrid=False, **ticks, **settings)


def chart(title: str, caption: str, traces: list[Json], x: Json, y: Json, **layout: Any) -> Chart:
    shared = {
        "xaxis": x,
        "yaxis": y,
        "height": 280,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": sum("name" in trace for trace in traces) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"font": {"family": FONT}, "namelength": -1},
        "dragmode": False,
    }
    for trace in traces:
        trace["showlegend"] = "name" in trace
    return Chart(title, caption, {"data": traces, "layout": shared | layout})


def line(x: Any, y: Any, colour: str, hover: str, **settings: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": numbers(x),
        "y": numbers(y),
        "line": {"color": colour, "width": 2},
        "hovertemplate": hover and f"{hover}<extra></extra>",
    } | settings


def guide(x: Any, y: Any) -> Json:
    """Make a dotted line to compare a curve with."""
    dotted = {"color": QUIET, "width": 1.5, "dash": "dot"}
    return line(x, y, QUIET, "", line=dotted, hoverinfo="skip")


def error_bars(values: Any, low: Any, high: Any, colour: str) -> Json:
    reach = {"array": numbers(high - values), "arrayminus": numbers(values - low)}
    return {"type": "data", "color": colour, "thickness": 1.2, "width": 3} | reach


def series_colour(index: int) -> str:
    """Return a colour that no other index has."""
    if index < len(SERIES):
        return SERIES[index]
    return f"hsl({index * _GOLDEN_ANGLE % 360:.1f}, 55%, {28 + 14 * (index % 3)}%)"
